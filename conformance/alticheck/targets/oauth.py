"""OAuth sign-in and refresh, through the SDK's client. The SDK is slow to import, so only its users load it."""

import asyncio
import hashlib
import json
import os
import sys
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from alticheck.targets.base import ConnectFailed
from alticheck.targets.endpoint import Address, tls_context
from alticheck.targets.negotiation import one_line

if TYPE_CHECKING:
    from mcp.client.oauth import UserAuth

T = TypeVar("T")
OpenBrowser = Callable[[str], object]

FORMAT = 1

_RECORD = "sign-in.json"
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")


def default_store() -> Path:
    """A directory of the user's own, outside any repository."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "alticheck" / "oauth"


def show_and_open(url: str) -> None:
    print(f"To sign in, open {url} in a browser on this machine.", file=sys.stderr)
    webbrowser.open(url)


def sign_in(
    url: str, *, store: Path, ca_file: str | Path | None = None, open_browser: OpenBrowser = show_and_open
) -> None:
    """Let the user consent in a browser, and save the tokens under the directory `store`. Raises `ConnectFailed`."""
    account = _Account(url, store, ca_file)
    account.run("sign in to", lambda auth: auth.authorize(), open_browser)
    record = account.directory / _RECORD
    record.touch(mode=0o600)
    record.write_text(json.dumps({"format": FORMAT}))


def saved_sign_in(
    url: str, *, store: Path, ca_file: str | Path | None = None, on_token: Callable[[str], object] | None = None
) -> "SavedSignIn | None":
    """The token source for a URL, or None if nobody has signed in to it. `on_token` sees each token, to redact it."""
    account = _Account(url, store, ca_file)
    try:
        version = json.loads((account.directory / _RECORD).read_bytes())["format"]
    except FileNotFoundError:
        return None
    except (OSError, ValueError, LookupError, TypeError):
        raise ConnectFailed(f"the saved sign-in in {account.directory} cannot be read: sign in again") from None
    if version != FORMAT:
        raise ConnectFailed(f"the sign-in in {account.directory} was saved by a newer alticheck: upgrade, or remove it")
    return SavedSignIn(account, on_token)


class SavedSignIn:
    """A `TokenSource`. Processes may share a store: the SDK lets one refresh, and the others take its token."""

    def __init__(self, account: "_Account", on_token: Callable[[str], object] | None) -> None:
        self._account = account
        self._on_token = on_token
        self._lock = threading.Lock()
        self._token: str | None = None

    def current(self) -> str:
        """Raises `ConnectFailed` if the sign-in has lapsed."""
        with self._lock:
            return self._token or self._fetch(None)

    def refresh(self, rejected: str) -> str | None:
        with self._lock:
            try:
                token = self._fetch(rejected)
            except ConnectFailed:
                return None
        return None if token == rejected else token

    def _fetch(self, rejected: str | None) -> str:
        token = self._account.run("use the sign-in to", lambda auth: auth.get_access_token(rejected_token=rejected))
        if self._on_token:
            self._on_token(token)
        if not (token.isascii() and token.isprintable()):
            raise ConnectFailed("the authorization server issued a token that an HTTP header cannot carry")
        self._token = token
        return token


class _Account:
    """One server's tokens."""

    def __init__(self, url: str, store: Path, ca_file: str | Path | None) -> None:
        address = Address.parse(url)
        self._url = address.origin + address.path
        self._label = address.label
        self._ca_file = ca_file
        self.directory = store / hashlib.sha256(self._url.encode()).hexdigest()[:32]

    def run(
        self, purpose: str, step: Callable[["UserAuth"], Awaitable[T]], open_browser: OpenBrowser = show_and_open
    ) -> T:
        from mcp.client.oauth import AuthorizationRequiredError, OAuthError

        async def take_step() -> T:
            return await step(self._auth(open_browser))

        try:
            return asyncio.run(take_step())
        except AuthorizationRequiredError:
            raise ConnectFailed(f"the sign-in to {self._label} has lapsed: sign in again") from None
        except (OAuthError, ValueError) as error:
            cause = f"{error} ({error.__cause__})" if error.__cause__ else str(error)
            raise ConnectFailed(f"cannot {purpose} {self._label}: {one_line(cause, 400)}") from None

    def _auth(self, open_browser: OpenBrowser) -> "UserAuth":
        import httpx2
        from mcp.client.oauth import BrowserAuth, FileOAuthStore

        async def open_url(url: str) -> None:
            # Some browsers return only when they are closed.
            threading.Thread(target=open_browser, args=(url,), daemon=True).start()

        tls = tls_context(self._ca_file)
        unproxied = {f"all://{host}": None for host in _LOOPBACK_HOSTS}
        return BrowserAuth(
            "alticheck",
            store=FileOAuthStore(self.directory, encryption_key=None),
            http_client_factory=lambda: httpx2.AsyncClient(verify=tls, mounts=unproxied),
            open_url=open_url,
        ).for_server(self._url)
