"""A journal's entries, as the judge reads them."""

import re
from typing import Any

import msgspec

from alticheck.client.brief import Json
from alticheck.dialect.fields import leaves
from alticheck_contract import PREFIX, TOOLS
from alticheck_reports.text import clip

TOKEN = re.compile(r"\bsim(?:refresh)?_[0-9a-f]{40}")
PROVIDER_KEY = re.compile(r"\bsk-(?=[\w-]*\d)[\w-]{32,}")
QUOTED_CHARACTERS = 500

_UNQUOTED = ("projectId", "generation")
_HASH = re.compile(r"\b([0-9a-f]{10})[0-9a-f]{54}\b")
_LONG_WORD = re.compile(r"([A-Za-z0-9+/]{20})[A-Za-z0-9+/=]{60,}")


class Entry(msgspec.Struct, rename="camel", gc=False):
    """A tool call, mostly. Other kinds of entry use the fields that they have."""

    kind: str
    sequence: int = 0
    time: float = 0.0
    connection_id: str | None = None
    user_id: str | None = None
    tool: str | Json = ""
    arguments: Json = {}
    result: Any = None
    error: Json | None = None
    applied: bool = False
    delivery: str = "delivered"
    faults: list[Json] = []
    tools: list[str] = []
    next_cursor: str | None = None

    # The rest follows from those, in `settle`.
    name: str = ""
    """The tool's short name."""
    code: str = ""
    """The code of the refusal that the client got."""
    answer: Json = {}
    """The result that the client got, or nothing."""
    place: tuple[str | None, str] = (None, "")
    """The user and the project."""

    def settle(self) -> None:
        self.name = str(self.tool).removeprefix(PREFIX)
        self.place = self.user_id, self.text("projectId").lower()
        if self.error and self.delivery != "dropped":
            self.code = self.error["code"]
        elif self.delivery == "delivered":
            self.answer = self.result or {}

    @property
    def status(self) -> int:
        return int(self.error.get("status", 200)) if self.error and self.code else 200

    @property
    def uncertain(self) -> bool:
        """Whether the client cannot know if the tool ran."""
        return self.delivery == "dropped" or (self.delivery == "failed" and self.status != 501)

    @property
    def changes(self) -> bool:
        tool = TOOLS.get(PREFIX + self.name)
        return tool is not None and tool.changes

    @property
    def complaint(self) -> str:
        return str(self.error.get("message", "")) if self.error else ""

    def text(self, argument: str) -> str:
        """An argument as text, whatever the client sent; empty if it is missing or null."""
        value = self.arguments.get(argument)
        return value if isinstance(value, str) else "" if value is None else as_json(value)

    def number(self, argument: str) -> float:
        value = self.arguments.get(argument)
        return value if isinstance(value, int | float) else 0

    def items(self, field: str) -> list[Json]:
        found: list[Json] = self.answer.get(field, [])
        return found

    def repeats(self, other: "Entry") -> bool:
        return self.name == other.name and self.arguments == other.arguments

    @property
    def sent(self) -> str:
        return _quote({name: value for name, value in self.arguments.items() if name not in _UNQUOTED})

    @property
    def got(self) -> str:
        if self.answer:
            brief_first = sorted(self.answer.items(), key=lambda field: len(as_json(field[1])) > 100)
            return _quote({name: value for name, value in brief_first if name not in _UNQUOTED})
        effect = "applied" if self.applied else "not applied"
        if self.delivery == "dropped":
            return f"no reply ({effect})" if self.changes else "no reply"
        said = _masked(f"{self.code} {self.complaint}".strip())
        status = "" if self.status == 200 else f"HTTP {self.status} "
        return status + said + ("" if self.delivery == "delivered" else f" ({self.delivery}, {effect})")

    def __str__(self) -> str:
        if self.kind != "call":
            return f"#{self.sequence} {self.kind}"
        return f"#{self.sequence} {clip(self.name, 100)} {self.sent}\n→ {self.got}"


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def texts(value: object) -> list[str]:
    return [each for each in leaves(value) if isinstance(each, str)]


def _quote(value: object) -> str:
    return _masked(_LONG_WORD.sub(r"\1…", _HASH.sub(r"\1…", without_secrets(as_json(value)))))


def _masked(text: str) -> str:
    return clip(without_secrets(text), QUOTED_CHARACTERS)


def without_secrets(text: str) -> str:
    return PROVIDER_KEY.sub("[key]", TOKEN.sub("[token]", text))
