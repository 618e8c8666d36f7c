"""A server's own prose, with whatever could be a name or a secret masked. What is left still tells the cause."""

import re
from functools import cache
from itertools import pairwise

from alticheck_contract import CLAUSES, TOOLS

MASK = "▒"

_WORD = re.compile(r"\w+(?:[-.@/]\w+)*")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_QUOTED = re.compile(r"""(?<!\w)(["'`“‘«]).+?["'`”’»](?!\w)""")
_LEADS_TO_A_NAME = re.compile(
    r"(?:project|workspace|organi[sz]ation|user|repository|slug|named?|called|by"
    r"|pass\w*|secret|token|key|credentials?|bearer|basic)s?(?: is| was)?\W{1,3}$|=\W?$|://\S*$",
    re.IGNORECASE,
)
_TECHNICAL = re.compile(r"\d{1,5}|[A-Z][A-Za-z]+(?:Error|Exception)|E[A-Z]{4,12}")
_USUAL_WORDS = """
acceptable already api array attribute bad being boolean busy cannot connect connection constraint could database denied
disabled duplicate error exceeded exception executing exist exists expected expired failed failure false fatal field
forbidden format found function handler http incorrect input internal invalid json length locked long malformed mcp
mismatch missing module none null number object out please precondition properties property provided received rejected
retry running server short string such taken throttled too traceback true try type unable unauthorized unavailable
undefined unexpected unrecognized unsupported use used validation value wrong secret
"""


def without_names(line: str, own: str = "") -> str:
    """Plain prose stays, and so do the contract's words and those in `own`. A name is told by its look."""
    words = list(_WORD.finditer(line))
    quoted = [each.span() for each in _QUOTED.finditer(line)]
    titles = {first.start() for first, second in pairwise(words) if first[0].istitle() and second[0].istitle()}

    def shown(found: re.Match[str]) -> str:
        word, before = found[0], line[max(0, found.start() - 80) : found.start()]
        if word in own or _is_known(word):
            return word
        is_set_off = len(words) == 1 or any(start < found.start() < end for start, end in quoted)
        if is_set_off or _LEADS_TO_A_NAME.search(before):
            return MASK
        opens_a_sentence = before.rstrip()[-1:] in ("", ".") and found.start() not in titles
        is_prose = word.isalpha() and len(word) < 16 and (word.islower() or (word.istitle() and opens_a_sentence))
        return word if is_prose else MASK

    return _WORD.sub(shown, line)


def _is_known(word: str) -> bool:
    known = [part.lower() in _vocabulary() for part in _PART.findall(word)]
    is_code = re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", word) is not None
    return bool(_TECHNICAL.fullmatch(word)) or (2 * sum(known) >= len(known) if is_code else all(known))


@cache
def _vocabulary() -> frozenset[str]:
    tools = (f"{each.name} {each.description} {each.input_schema}" for each in TOOLS.values())
    text = " ".join([_USUAL_WORDS, *tools, *(each.text for each in CLAUSES.values())])
    return frozenset(part.lower() for part in _PART.findall(text))
