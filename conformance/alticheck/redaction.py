"""The one filter that text passes on its way to any output, and the places where a user's secrets are looked for."""

import base64
import html
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, pairwise
from typing import Any
from urllib.parse import quote, quote_plus, unquote

REDACTED = "[secret]"

_SHORTEST = 4
_SECRET_NAME = re.compile(
    r"secret|token|passw|passphrase|credential|cookie|bearer"
    r"|(?<![a-z])(?:(?:api|access|private)?keys?|pass|pwd?|pat|auth|authorization|sig|signature|dsn)(?![a-z])",
    re.IGNORECASE,
)
_SECRET_OPTIONS = ("-p", "-k", "-t", "-u", "-H", "--header", "--user")
_URL = re.compile(r"[A-Za-z][\w+.-]{0,30}://(?:([^/\s]*)@)?[^/?#\s]*([^?#\s]*)(\S*)")
_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_COMMON_WORD = re.compile(r"(?:base|sha|utf|python|node|oauth|ipv|http)\d{1,3}|v\d+(?:alpha|beta)\d*")


class Secrets:
    def __init__(self) -> None:
        self._values: set[str] = set()
        self._random_runs = ""

    def add(self, secret: str) -> str:
        """Remember a secret, in each form in which a server may repeat it."""
        for part in (secret, *secret.split()[1:]):  # also the credential of "Basic …"
            if len(part) >= _SHORTEST and part not in self._values:
                raw = part.encode(errors="replace")
                encoded = base64.b64encode(raw).decode().rstrip("=")
                self._values |= {part, json.dumps(part)[1:-1], html.escape(part), quote(raw), quote_plus(raw), encoded}
                self._random_runs += "".join(f" {run}" for run in _RUN.findall(part) if _looks_random(run))
        return secret

    def add_all(self, *found: Iterable[str]) -> None:
        for secret in chain(*found):
            self.add(secret)

    def redact(self, text: str) -> str:
        for secret in sorted((each for each in self._values if each in text), key=len, reverse=True):
            text = text.replace(secret, REDACTED)
        # What is left of a secret that someone has cut short.
        return _RUN.sub(lambda run: REDACTED if run[0] in self._random_runs else run[0], text)

    def redact_all(self, data: Any) -> Any:
        """Redact every string in JSON data."""
        if self.redact(text := json.dumps(data)) == text:
            return data
        if isinstance(data, dict):
            return {self.redact(key): self.redact_all(each) for key, each in data.items()}
        if isinstance(data, list):
            return [self.redact_all(each) for each in data]
        return self.redact(data) if isinstance(data, str) else data


SECRETS = Secrets()
"""All that this process has met."""


def in_url(text: str) -> Iterator[str]:
    """The credentials of each URL in the text, and what may be one in its path, query or fragment."""
    for userinfo, path, rest in _URL.findall(text):
        found = [userinfo, userinfo.partition(":")[2]]
        segments = path.split("/")
        found += (each for name, each in pairwise(segments) if _is_secret(each, name))
        pairs = (each.rpartition("=") for each in re.split("[?&#]", rest))
        found += (value for name, _, value in pairs if len(value) >= 8 or _is_secret(value, name))
        yield from (form for each in found if each for form in (each, unquote(each)))


def in_command(command: str) -> Iterator[str]:
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    try:
        yield from in_arguments(list(words))
    except ValueError:  # it cannot run, but a message may quote it
        yield from in_arguments(command.split())


def in_arguments(words: list[str]) -> Iterator[str]:
    """The values that their option or variable calls a secret, or that look like one."""
    for before, word in pairwise(["", *words]):
        if " " in word and re.fullmatch(r"-\w*c", before):  # a script for a shell
            yield from in_command(word)
        name, is_pair, value = word.partition("=")
        if not (is_pair and re.fullmatch(r"[\w.-]+", name)):
            name, value = (before if before.startswith("-") else ""), word
        if value.startswith("--") or os.path.lexists(value) or shutil.which(value):
            continue
        if "://" in value and not _SECRET_NAME.search(name):
            yield from in_url(value)
        elif name in _SECRET_OPTIONS or _SECRET_NAME.search(name):
            yield from [] if value.isdecimal() and name == "-p" else [value]
        elif "/" in value or " " in value:
            yield from filter(_looks_random, _RUN.findall(value))
        elif _is_secret(value):
            yield value


def in_environment(variables: Mapping[str, str]) -> Iterator[str]:
    """A child process inherits them, and may print them."""
    for name, value in variables.items():
        if _SECRET_NAME.search(name) and len(value) >= 8 and not os.path.lexists(value):
            yield value.strip()
        yield from (userinfo.partition(":")[2] for userinfo, _, _ in _URL.findall(value))


def _is_secret(value: str, name: str = "") -> bool:
    if _SECRET_NAME.search(name) and len(value) >= _SHORTEST:
        return True
    calls_itself_one = _SECRET_NAME.search(value) and not _SECRET_NAME.fullmatch(value) and "." not in value
    return bool(calls_itself_one) or any(map(_looks_random, re.findall(r"[A-Za-z0-9]+", value)))


def _looks_random(run: str) -> bool:
    has_both = not run.isalpha() and not run.isdigit() and not _COMMON_WORD.fullmatch(run)
    changes_case = len(re.findall(r"[a-z][A-Z]", run)) > 2
    return len(run) >= 16 or (len(run) >= 6 and (has_both or changes_case))
