"""Awkward text, drawn in pieces so that a failure shrinks to the piece that matters."""

from collections.abc import Sequence

from alticheck.text import numbered_text, utf16_length
from alticheck.topics.modelling.rules import Several

NUL = "\0"
PIECES = (
    *("a", "aa", "aaa", "aba", "ababa", "A", " ", "\t", "\n", "\r\n", "\n\n", "-\ufeff"),
    *("😀", "😀😀", "𝒳", "é", "e\u0301", "\u212b", "İ", "ß", "日本"),
    *(".", ".*", "a+", "[a]", "(a)", "a|b", "^", "$", "\\", "\\d", "$&", "$$", "$1", "\\1", "%s", '"', "<b>&amp;"),
)
"""No piece starts with U+FEFF, which a decoder may drop at the start of a file."""
TEXTS = Several(PIECES, 0, 8)
OPENINGS = ("", "-\ufeff", f"a{NUL}b", "e\u0301\r\n", " ")
EDGES = ("😀", "😀😀", "a😀", "e\u0301", "\r\n", "\ufeff\ufeff")
"""Sequences that a careless chunk boundary would split."""
QUERIES = (
    *("a", "aa", "aba", "A", "😀", "😀😀", "é", "e\u0301", "ß", "日本"),
    *(".", ".*", "a+", "[a]", "(a)", "a|b", "^", "$", "\\", "\\d", "$&"),
)
REPLACEMENTS = ("b", "$&", "$$", "$1", "$`", "$'", "${0}", "\\1", "\\g<0>", "\\", "\\n", "aa", "😀", "e\u0301")


def across_edge(chunk_units: int, edge: str, short_by: int, tail: Sequence[str]) -> str:
    """A text in which `edge` begins `short_by` UTF-16 units before the first chunk ends, after an astral character."""
    opening = "😀"
    return opening + numbered_text(chunk_units - short_by - utf16_length(opening)) + edge + "".join(tail)


def difference(got: str | bytes, expected: str | bytes) -> str:
    """Where two contents first differ, without showing the server's."""
    at = next((n for n, pair in enumerate(zip(got, expected, strict=False)) if pair[0] != pair[1]), None)
    unit = "bytes" if isinstance(got, bytes) else "characters"
    place = min(len(got), len(expected)) if at is None else at
    return f"{len(got):,} {unit} where {len(expected):,} were expected, differing from position {place:,}"
