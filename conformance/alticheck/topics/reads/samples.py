"""Files of the kinds that have limits of their own."""

from alticheck.text import noise, numbered_text, sha256

ANALYSIS_FOLDER = "evolve/analysis/results"

_GDS_HEADER = bytes.fromhex("000600020258")


def gds(size: int) -> bytes:
    return (_GDS_HEADER + noise(size))[:size]


def analysis_result(size: int) -> tuple[str, bytes]:
    """The path and content of a saved analysis result: JSON of exactly `size` bytes, named by its hash."""
    content = b'{"note":"' + numbered_text(size - 11).encode() + b'"}'
    return f"{ANALYSIS_FOLDER}/{sha256(content)}.json", content
