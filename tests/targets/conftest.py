import ssl
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import trustme

from alticheck.targets.http import HttpTarget
from support.raw_http import MODERN, RawServer, mcp


@pytest.fixture(autouse=True)
def no_ambient_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(cleanup):
    def start(handle, **options):
        server = RawServer(handle, **options)
        cleanup.callback(server.stop)
        return server

    return start


@pytest.fixture
def target(cleanup):
    def make(url, timeout=20, **options):
        made = HttpTarget(url, timeout=timeout, run_id="run-1", **options)
        cleanup.callback(made.close)
        return made

    return make


@pytest.fixture
def connect(serve, target):
    """Give a channel to a server that answers calls with `on_call`, and that server."""

    def start(on_call, revision=MODERN, token="token", timeout=None):
        server = serve(mcp(on_call, revision))
        channel = target(server.url).connect(token)
        if timeout:  # only now, so that a busy machine cannot fail the handshake
            channel._timeout = timeout
        return channel, server

    return start


@pytest.fixture(scope="session")
def private_ca(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ca")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1", "mcp.test").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    return SimpleNamespace(file=folder / "ca.pem", certificate=folder / "server.pem", context=context)
