"""What may appear in output. A broken server can echo a token or leak another project's content in any reply."""

import json
import re
from collections.abc import Iterable
from typing import Any

from alticheck.dialect import kinds
from alticheck.dialect.fields import leaves
from alticheck.redaction import SECRETS

_SHOWN_CHARACTERS = 120
_SHOWN_ITEMS = 6
_SHOWN_LEVELS = 5
_WORD = re.compile(r"\w{3,}")
_PLAIN_VALUE = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}|utf-8|base64|[a-z]{1,12}(?:_[a-z]{1,12})?")


class Disclosure:
    """Renders values for one check. Of a server's text it shows only the words that the check itself sent."""

    def __init__(self, own_arguments: Iterable[object]) -> None:
        self._own = "\n".join(_ends(each) for each in leaves(list(own_arguments)) if isinstance(each, str))

    def line(self, text: str, limit: int = 400) -> str:
        text = SECRETS.redact(text)
        return text if len(text) <= limit else text[:limit] + "…"

    def ours(self, value: object) -> str:
        return self._render(value, masked=False)

    def theirs(self, value: object) -> str:
        return self._render(value, masked=True)

    def _render(self, value: object, masked: bool) -> str:
        return self.line(json.dumps(self._shorten(value, masked, 0), ensure_ascii=False), 900)

    def _shorten(self, value: object, masked: bool, level: int) -> Any:
        if isinstance(value, bytes):
            value = value[:4096].decode("utf-8", "backslashreplace")
        if isinstance(value, str):
            return self._text(value, masked)
        if value is None or isinstance(value, int | float):
            return value
        if level >= _SHOWN_LEVELS:
            return "…"
        if isinstance(value, dict):
            pairs = list(value.items())[: 4 * _SHOWN_ITEMS]
            return {self._key(key, masked): self._shorten(each, masked, level + 1) for key, each in pairs}
        if isinstance(value, list | tuple | set | frozenset):
            items = list(value)
            shown = [self._shorten(each, masked, level + 1) for each in items[:_SHOWN_ITEMS]]
            return shown + ([f"… {len(items)} in all"] if len(items) > _SHOWN_ITEMS else [])
        return self._text(repr(value), masked)

    def _key(self, key: object, masked: bool) -> str:
        return self._text(str(key), masked and not re.fullmatch(r"[A-Za-z_]{1,30}\d{0,3}", str(key)))

    def _text(self, text: str, masked: bool) -> str:
        shown = SECRETS.redact(text[:8192])[:_SHOWN_CHARACTERS]
        if masked and not (kinds.uuid(shown) or kinds.timestamp(shown) or _PLAIN_VALUE.fullmatch(shown)):
            shown = _WORD.sub(lambda word: word[0] if word[0] == "secret" or word[0] in self._own else "▒", shown)
        return shown + (f"… ({len(text):,} characters)" if len(text) > _SHOWN_CHARACTERS else "")


def _ends(text: str) -> str:
    return text if len(text) <= 65_536 else text[:32_768] + text[-32_768:]
