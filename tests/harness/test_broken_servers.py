"""A server that misbehaves on the wire gets a finding that names the cause, and the reports are still written."""

import re

import pytest

OUTPUTS = {"report.json", "junit.xml", "report.html", "summary.md"}


def hang(request):
    request.wait_for_hang_up()


def stream_without_end(request):
    request.stream(end=False)
    for _ in range(100_000):
        request.events(*[{"jsonrpc": "2.0", "method": "notifications/progress", "params": {}}] * 100)


def gigabyte(request):
    request.head(200, {"Content-Type": "application/json", "Transfer-Encoding": "chunked"})
    for _ in range(1024):
        request.events(b" " * 2**20)


def bad_json(request):
    request.send(200, b'{"jsonrpc": ')


def wrong_id(request):
    request.send(200, {"jsonrpc": "2.0", "id": "other", "result": {}})


def error_page(request):
    request.send(502, b"<html><h1>Bad Gateway</h1></html>", {"Content-Type": "text/html"})


@pytest.mark.parametrize(
    ("misbehave", "cause"),
    [
        (hang, "within"),
        (stream_without_end, "MiB|within"),
        (gigabyte, "MiB"),
        (bad_json, "JSON"),
        (wrong_id, "id"),
        (error_page, "502"),
    ],
)
def test_broken_reply_fails_its_tool_alone(serve, misbehave, cause):
    def hook(server, request):
        if request.tool == "project.source.get":
            misbehave(request)
            return True
        return None

    tools = ["--tool", "project.source.get", "--tool", "cloud.identity"]
    ran = serve(hook).run("check", "--allow", "none", "--depth", "smoke", "--timeout", "3", *tools)

    assert (ran.code, ran.tools("fail"), ran.tools("pass")) == (1, {"project.source.get"}, {"cloud.identity"})
    assert all(re.search(cause, check["got"]) for check in ran.checks("fail")), ran.stdout
    assert {path.name for path in ran.out.iterdir()} == OUTPUTS


def test_server_that_dies_in_mid_run_gives_no_green(serve):
    def die(server, request):
        if len(server.calls) == 30:
            server.stop()
        if len(server.calls) >= 30:
            request.hang_up()
            return True
        return None

    ran = serve(die).check()

    assert ran.code != 0
    assert "the server stopped answering" in ran.stdout
    assert len(ran.tools("fail")) <= 1
    assert {path.name for path in ran.out.iterdir()} == OUTPUTS


def test_remote_reference_in_a_schema_is_named_and_never_fetched(serve):
    bystander = serve()

    def refer_away(server, request):
        if request.method != "tools/list":
            return None
        page = server.ask(request)[1]["result"]
        page["tools"][0]["outputSchema"] = {"type": "object", "$ref": bystander.url}
        request.answer(page)
        return True

    ran = serve(refer_away).check("--tool", "cloud.identity")

    assert ran.tools("fail") == {"cloud.identity"}
    assert "$ref" in ran.stdout
    assert bystander.calls == []
