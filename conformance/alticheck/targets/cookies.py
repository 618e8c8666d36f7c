"""The cookies of one connection, by which a server or its load balancer may keep the session."""

import re
from collections.abc import Iterable, Mapping
from email.message import Message
from http.client import HTTPResponse
from http.cookiejar import Cookie, CookieJar
from io import BytesIO
from typing import cast
from urllib.request import Request
from urllib.response import addinfourl

from alticheck.redaction import SECRETS

_BETWEEN_COOKIES = re.compile(r", (?=[^\s;,=]+=)")  # a date has a comma too
_SHORTEST_SECRET = 8


class Cookies:
    def __init__(self, url: str, kept: Iterable[Cookie] = ()) -> None:
        self._url = url
        self._jar = CookieJar()
        for cookie in kept:
            self._jar.set_cookie(cookie)

    def without(self, token: str | None) -> "Cookies":
        return Cookies(self._url, (each for each in self._jar if not (token and token in (each.value or ""))))

    def take(self, headers: Mapping[str, str]) -> None:
        if "set-cookie" not in headers:
            return
        message = Message()
        for line in filter(str.isprintable, _BETWEEN_COOKIES.split(headers["set-cookie"])):
            message["Set-Cookie"] = line
        self._jar.extract_cookies(cast(HTTPResponse, addinfourl(BytesIO(), message, self._url)), Request(self._url))
        values = ((each.value or "").strip('"') for each in self._jar)
        SECRETS.add_all(value for value in values if len(value) >= _SHORTEST_SECRET)

    def add_to(self, headers: dict[str, str]) -> None:
        """A configured cookie stays, unless the server has set one of its name."""
        self._jar.clear_expired_cookies()
        if pairs := {each.name: f"{each.name}={each.value or ''}" for each in self._jar}:
            name = next((each for each in headers if each.lower() == "cookie"), "Cookie")
            configured = {each.partition("=")[0]: each for each in re.split(r";\s*", headers.get(name, "")) if each}
            headers[name] = "; ".join((configured | pairs).values())
