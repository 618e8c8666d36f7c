"""What a request presents when it must not be served: no token, or one that the server did not issue."""

import base64
import re
import secrets
import string
from collections.abc import Callable
from functools import partial

from alticheck.outcomes import NoFixture
from alticheck.resources.session import Session
from alticheck.targets.base import BearerChannel, Channel, Exchange, StandIn
from alticheck.targets.jsonrpc import encode
from alticheck.topics.access.other_requests import is_served, list_tools, settled

NONE, ALTERED = "no token", "a token with other last characters"
EMPTY, BASIC = "an empty token", "made-up Basic credentials"

_JWT = re.compile(r"eyJ[\w-]+\.([\w-]+)\.[\w-]+")
_ALPHABETS = (string.digits, "abcdef", "ABCDEF", string.ascii_lowercase[6:], string.ascii_uppercase[6:])
_ALTERED_CHARACTERS = 4
_LONG_TOKEN = 24


class FalseTokens:
    """Raises `NoFixture` where the run itself has no token."""

    def __init__(self, session: Session) -> None:
        session.need_http("a request's token")
        self._session = session
        self._own = (session.connection_named("owner") or session.owner).channel
        if not bearing(self._own).token:
            raise NoFixture("the run has no token", remedy="set ALTICHECK_TOKEN")
        self._bare = self._settings_hold_a_credential()

    def of(self, channel: Channel, tool: str | None = None) -> dict[str, StandIn]:
        """The false tokens, by their description."""
        tokens = {NONE: None, **made_up_like(bearing(channel).token or ""), EMPTY: ""}
        for token in filter(None, tokens.values()):
            self._session.secrets.add(token)  # most of it is the real one
        basic = StandIn(
            base64.b64encode(f"alticheck:{secrets.token_hex()}".encode()).decode(), self._bare, tool, "Basic"
        )
        return {name: StandIn(token, self._bare, tool) for name, token in tokens.items()} | {BASIC: basic}

    def answer(self, channel: Channel, stand_in: StandIn, send: Callable[[], Exchange]) -> Exchange:
        """Send a request that changes nothing with the false token, and again if the session had expired."""

        def attempt() -> Exchange:
            with bearing(channel).presenting(stand_in):
                return send()

        exchange = settled(self._session, attempt)
        expired = exchange.broken is not None and exchange.broken.kind == "session"
        return settled(self._session, attempt) if expired else exchange

    def _settings_hold_a_credential(self) -> bool:
        """Whether `[headers]` or the URL's query authenticates too. If not, they are sent: a gateway may need them."""
        settings, channel = self._session.plan.settings, bearing(self._own)

        def serves(stand_in: StandIn) -> bool:
            return is_served(self.answer(channel, stand_in, partial(list_tools, channel)))

        has_more = bool(settings.headers) or "?" in (settings.url or "")
        return has_more and serves(StandIn(None)) and serves(StandIn(channel.token, bare=True))


def bearing(channel: Channel) -> BearerChannel:
    if not isinstance(channel, BearerChannel):
        raise TypeError("this transport carries no token")
    return channel


def made_up_like(token: str) -> dict[str, str]:
    """Several characters are altered at once: base64 ignores some bits of the last, and test tokens may be numbered."""
    middle = len(token) // 2
    tokens = {"a made-up token": secrets.token_urlsafe(32), ALTERED: _with_another_end(token)}
    if len(token) >= _LONG_TOKEN:
        tokens["a token with other middle characters"] = _with_another_end(token[:middle]) + token[middle:]
        tokens["a token that is cut short"] = token.rstrip("=")[:-_ALTERED_CHARACTERS]
    if jwt := _JWT.fullmatch(token):
        unsigned = base64.urlsafe_b64encode(encode({"alg": "none", "typ": "JWT"})).decode().rstrip("=")
        tokens["a JWT with the algorithm `none`"] = f"{unsigned}.{jwt[1]}."
        tokens["a JWT with no signature"] = token.rpartition(".")[0] + "."
    return {name: each if each != token else secrets.token_urlsafe(32) for name, each in tokens.items()}


def _with_another_end(text: str) -> str:
    """Each altered character stays in its class, so that hexadecimal stays hexadecimal."""
    letters, left = list(text), _ALTERED_CHARACTERS
    for at in reversed(range(len(letters))):
        if left and (alphabet := next((each for each in _ALPHABETS if letters[at] in each), None)):
            letters[at] = secrets.choice(alphabet.replace(letters[at], ""))
            left -= 1
    return "".join(letters)
