"""A refusal in a dialect's words."""

from dataclasses import dataclass

from alticheck_contract import codes
from alticheck_simulator.dialects.style import Style, pick
from alticheck_simulator.dialects.synonyms import CODE_WORDS, DETAILS
from alticheck_simulator.state.refusals import Refusal

_KEPT_CODES = {*codes.NAMED, "invalid_token", "insufficient_scope"}


@dataclass(frozen=True)
class Kind:
    signs: tuple[str, ...]
    code: str
    status: int
    message: str


# No 404: with a session id, MCP takes it for the end of the session.
_KINDS = (
    Kind(("rate_limited",), "THROTTLED", 429, "Slow down."),
    Kind(("FORBIDDEN", "NDA_", "UNAVAILABLE", "NOT_A", "NOT_ENTITLED"), "DENIED", 403, "Not allowed."),
    Kind(("NOT_FOUND", "UNKNOWN"), "NOT_FOUND", 400, "No such resource."),
    Kind(("INVALID", "TOO_L", "TOO_DEEP"), "BAD_REQUEST", 422, "The request is not acceptable."),
    Kind(("CONFLICT", "EXISTS", "STALE", "MISMATCH"), "CONFLICT", 409, "The request conflicts with the current state."),
    Kind(("",), "FAILED_PRECONDITION", 409, "This cannot be done now."),
)


def kind_of(refusal: Refusal) -> Kind:
    return next(kind for kind in _KINDS if any(sign in refusal.code for sign in kind.signs))


def reworded(style: Style, refusal: Refusal) -> Refusal:
    details = {
        style.name(name, DETAILS[name]) if name in DETAILS else name: value for name, value in refusal.details.items()
    }
    if refusal.code in _KEPT_CODES or refusal.status >= 500:
        return Refusal(_storage_spelling(style, refusal.code), refusal.message, status=refusal.status, **details)
    message = kind_of(refusal).message if style.terse_messages else refusal.message
    return Refusal(_code(style, refusal), message, status=refusal.status, **details)


def _storage_spelling(style: Style, code: str) -> str:
    return pick(style.seed, "storage code", codes.STORAGE_LIMIT) if code in codes.STORAGE_LIMIT else code


def _code(style: Style, refusal: Refusal) -> str:
    if style.codes == "coarse":
        return kind_of(refusal).code
    code = refusal.code
    for word, others in CODE_WORDS.items():
        code = code.replace(word, pick(style.seed, word, others))
    return {
        "UPPER_SNAKE": code,
        "lower_snake": code.lower(),
        "cloud_prefixed": f"cloud_{code.lower()}",
        "PascalCase": code.title().replace("_", ""),
    }[style.codes]
