"""No request makes the simulator hold much memory, least of all one with no token."""

import http.client
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx2
import pytest

from alticheck_contract.limits import MIB, REQUEST_BYTES
from alticheck_simulator import Cloud
from alticheck_simulator.engine import messages
from alticheck_simulator.serving import bodies
from alticheck_simulator.serving.http import serve_http


@pytest.fixture(scope="module")
def info():
    with serve_http(Cloud()) as served:
        yield served


def begin_upload(info, path, token="", sent=0):
    connection = socket.create_connection(("127.0.0.1", urlsplit(info.url).port), timeout=20)
    head = f"POST {path} HTTP/1.1\r\nHost: {urlsplit(info.url).netloc}\r\nAuthorization: Bearer {token}\r\n"
    connection.sendall(f"{head}Content-Length: {3 * MIB}\r\n\r\n".encode() + b" " * sent)
    return connection


def status_on(connection):
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return response.status


@pytest.mark.parametrize(
    ("path", "status"),
    [("/mcp", 401), ("/control/clock", 401), ("/token", 413), ("/register", 413), ("/consent/a", 413)],
)
def test_an_upload_with_no_token_is_refused_before_its_body(info, path, status):
    with begin_upload(info, path) as connection:
        assert status_on(connection) == status


def test_stalled_uploads_end_and_hold_up_no_small_request(info, monkeypatch):
    monkeypatch.setattr(bodies, "UPLOAD_SECONDS", 1.0)
    with ExitStack() as stack:
        stalled = [stack.enter_context(begin_upload(info, "/mcp", info.tokens["owner"], 300_000)) for _ in range(4)]
        headers = {"authorization": f"Bearer {info.control_token}"}

        assert httpx2.get(info.control_url + "/capabilities", headers=headers, trust_env=False).status_code == 200
        assert [status_on(each) for each in stalled] == [408] * 4


def test_millions_of_values_are_refused_unparsed(info):
    body = b'{"id":1,"params":[' + b"{}," * (REQUEST_BYTES // 3 - 10) + b"{}]}"

    for url, token in ((info.url, info.tokens["owner"]), (info.control_url + "/faults", info.control_token)):
        response = httpx2.post(
            url, content=body, headers={"authorization": f"Bearer {token}"}, timeout=60, trust_env=False
        )
        assert (response.status_code, b"JSON values" in response.content) == (413, True)


def test_text_is_not_counted_as_values():
    assert messages.screen(b'{"text":"' + b'{\\"},[' * MIB + b'"}', REQUEST_BYTES) is None


def test_a_head_that_never_ends_is_cut_off(info):
    with socket.create_connection(("127.0.0.1", urlsplit(info.url).port), timeout=20) as connection:
        connection.sendall(b"POST /mcp HTTP/1.1\r\n")
        with pytest.raises(ConnectionError):
            for _ in range(32):
                connection.sendall(b"a: b\r\n" * (MIB // 6))
