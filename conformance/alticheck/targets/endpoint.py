"""Where an HTTP server is, and how it is reached: directly or through a proxy, with or without TLS."""

import base64
import ipaddress
import ssl
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, quote, unquote, urlsplit

from alticheck.targets.base import ConnectFailed

_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, slots=True)
class Address:
    scheme: str
    host: str
    port: int
    path: str
    """With the query, which may hold secrets."""
    basic_credentials: str | None

    @classmethod
    def parse(cls, url: str, role: str = "URL") -> "Address":
        """Raises `ConnectFailed`, which never quotes the URL."""
        try:
            parts = urlsplit(url.strip())
            if parts.scheme not in _DEFAULT_PORTS:
                raise ConnectFailed(f"bad {role}: it must start with http:// or https://")
            host = (parts.hostname or "").encode("idna").decode()
            if not host or not host.isprintable() or " " in host:
                raise ValueError
            path = quote((parts.path or "/") + (f"?{parts.query}" if parts.query else ""), safe="%/?:@!$&'()*+,;=[]")
            port = _DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
        except ValueError:
            raise ConnectFailed(f"bad {role}: its host or port is missing or invalid") from None
        return cls(parts.scheme, host, port, path, _basic_credentials(parts))

    @property
    def host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def authority(self) -> str:
        return self.host_and_port.removesuffix(f":{_DEFAULT_PORTS[self.scheme]}")

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def label(self) -> str:
        return self.origin + self.path.partition("?")[0]

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost" or self.host.endswith(".localhost")


class Endpoint:
    """What all connections to one server share, including what they learn of its behaviour."""

    def __init__(self, address: Address, ca_file: str | Path | None) -> None:
        self.address = address
        self.path = address.path
        self.proxy = proxy_for(address)
        self.tls = tls_context(ca_file) if address.scheme == "https" else None
        self.keeps_alive: bool | None = None
        """Whether a connection stays open after a reply that does not say otherwise."""
        self.streams_left_open = 0
        """How many event streams in a row did not end promptly after their response."""


def proxy_for(address: Address) -> Address | None:
    """The proxy that the environment names. Loopback never has one: it would mean the proxy's own machine."""
    if address.is_loopback:
        return None
    proxies = urllib.request.getproxies()
    url = proxies.get(address.scheme) or proxies.get("all")
    if not url or urllib.request.proxy_bypass(address.host_and_port) or _in_networks(address, proxies.get("no", "")):
        return None
    if "://" in url and not url.lower().startswith("http://"):
        raise ConnectFailed(f"only http:// proxies are supported: change {address.scheme.upper()}_PROXY or NO_PROXY")
    return Address.parse(url if "://" in url else f"http://{url}", "proxy URL")


def tls_context(ca_file: str | Path | None) -> ssl.SSLContext:
    """Trust the system's authorities, and those in `ca_file` as well."""
    context = ssl.create_default_context()
    if ca_file is not None:
        try:
            text = Path(ca_file).read_text(encoding="ascii", errors="ignore")
            context.load_verify_locations(cadata=text)
        except (ssl.SSLError, ValueError):
            raise ConnectFailed(f"the CA file {ca_file} holds no PEM certificate") from None
        except OSError as error:
            raise ConnectFailed(f"cannot read the CA file {ca_file}: {error.strerror}") from None
    return context


def _in_networks(address: Address, no_proxy: str) -> bool:
    for entry in no_proxy.split(","):
        try:
            if ipaddress.ip_address(address.host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
        except ValueError:
            continue
    return False


def _basic_credentials(parts: SplitResult) -> str | None:
    if parts.username is None:
        return None
    pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return f"Basic {base64.b64encode(pair.encode()).decode()}"
