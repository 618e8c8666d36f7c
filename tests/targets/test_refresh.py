"""The request that refreshes an authorization which the control API made."""

from urllib.parse import parse_qsl

import pytest

from alticheck.outcomes import Blocked
from alticheck.plan import Plan
from alticheck.settings import Settings
from alticheck.topics.access.refresh import request_refresh


@pytest.fixture
def token_endpoint(serve):
    def start(body=b'{"access_token": "new"}', status=200, headers=None, **options):
        seen = []

        def answer(request):
            seen.append((request.headers, dict(parse_qsl(request._file.read(request.length).decode()))))
            request.send(status, body, headers)
            return True

        return serve(None, before_body=answer, **options).url.replace("/mcp", "/token"), seen

    return start


def refresh(token_url, **settings):
    return request_refresh(
        Plan(settings=Settings(**settings)), {"refreshToken": "r", "clientId": "c", "tokenUrl": token_url}
    )


def test_the_servers_own_origin_gets_the_resource_and_the_headers(token_endpoint, private_ca, monkeypatch):
    monkeypatch.setenv("GATEWAY_KEY", "key")
    token_url, seen = token_endpoint(tls=private_ca.context)
    url = token_url.replace("/token", "/mcp")

    answer = refresh(token_url, url=f"{url}?key=secret", headers={"X-Key": "GATEWAY_KEY"}, ca_file=str(private_ca.file))

    [(headers, form)] = seen
    assert answer == (200, {"access_token": "new"})
    assert form == {"grant_type": "refresh_token", "refresh_token": "r", "client_id": "c", "resource": url}
    assert headers["X-Key"] == "key"


def test_another_origin_gets_no_configured_header(token_endpoint, serve, monkeypatch):
    monkeypatch.setenv("GATEWAY_KEY", "key")
    token_url, seen = token_endpoint()

    refresh(token_url, url=serve(None).url, headers={"X-Key": "GATEWAY_KEY"})

    assert [headers["X-Key"] for headers, _ in seen] == [None]


def test_a_redirect_is_not_followed(token_endpoint):
    elsewhere, seen = token_endpoint()
    token_url, _ = token_endpoint(b"{}", 307, {"Location": elsewhere})

    assert (refresh(token_url), seen) == ((307, {}), [])


@pytest.mark.parametrize("body", [b"<html>", b"[]"])
def test_an_answer_that_is_no_object_blocks(token_endpoint, body):
    with pytest.raises(Blocked, match="no usable answer"):
        refresh(token_endpoint(body)[0])
