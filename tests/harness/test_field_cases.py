"""Faults that people have met in other MCP servers, and what the gate makes of each."""

import json
import re
import shlex
import sys

import pytest

from alticheck_contract import TOOLS
from support.command import alticheck

READ_TOOLS = {"cloud.identity", "workspaces.list", "workspaces.get", "workspace.files.list", "workspace.file.read"}


def tool_error(request, text, **more):
    request.answer({"resultType": "complete", "isError": True, "content": [{"type": "text", "text": text}], **more})
    return True


def only_read_tools(cloud):
    cloud.tools = {name: tool for name, tool in cloud.tools.items() if TOOLS[name].short in READ_TOOLS}


def test_server_with_five_read_tools_passes(serve):
    ran = serve(modifiers=[only_read_tools]).run("check")

    assert ran.code == 0, ran.stdout
    assert ran.tools("pass") == READ_TOOLS
    untested = [tool for tool in ran.report["tools"].values() if tool["verdict"] == "untested"]
    assert len(untested) == 60
    assert all("not offered" in tool["message"] for tool in untested)


def test_tools_that_are_listed_but_unavailable_are_untested(serve):
    def refuse_the_rest(server, request):
        if request.tool and request.tool not in READ_TOOLS:
            return tool_error(request, "TOOL_NOT_ALLOWED: the organization has not approved it")
        return None

    ran = serve(refuse_the_rest).check()

    assert ran.code == 2, ran.stdout
    assert ran.tools("pass") == READ_TOOLS


def test_server_that_refuses_everything_passes_nothing(serve):
    ran = serve(lambda server, request: request.tool and tool_error(request, "NO")).check()

    assert ran.code != 0
    assert ran.tools("pass") == set()


@pytest.mark.parametrize(
    ("arguments", "token", "cause"),
    [
        (["--url", "STOPPED"], "x", "refused"),
        (["--url", "URL"], "wrong-token", "ALTICHECK_TOKEN"),
        (["--url", "ftp://127.0.0.1/mcp"], "x", "URL"),
        (["--stdio", "no-such-program"], "x", "no-such-program"),
        (["--allow", "everything"], "x", "--allow"),
        (["--depht", "smoke"], "x", "--depht"),
        (["--shard", "3/2"], "x", "--shard"),
        (["--tool", "workspace.nothing"], "x", "no tool matches"),
        (["--clause", "file.nothing"], "x", "no server clause"),
        (["--check", "files/nothing"], "x", "no check is named"),
        (["--config", "missing.toml"], "x", "missing.toml"),
    ],
)
def test_unusable_target_or_option_gets_one_line(serve, tmp_path, arguments, token, cause):
    running, stopped = serve(), serve()
    stopped.stop()
    words = [{"URL": running.url, "STOPPED": stopped.url}.get(each, each) for each in arguments]

    ran = alticheck(tmp_path, "check", *words, ALTICHECK_TOKEN=token)

    assert (ran.code, ran.stdout) == (2, "")
    assert len(ran.stderr.splitlines()) == 1
    assert cause in ran.stderr


def test_banner_on_stdout_is_one_finding_that_blocks_the_rest(tmp_path):
    script = "print('Server ready', flush=True); from alticheck.cli import main; main()"

    ran = alticheck(tmp_path, "check", "--stdio", shlex.join([sys.executable, "-c", script, "serve", "--stdio"]))

    assert ran.code == 1
    [finding] = ran.checks("fail")
    assert finding["clauses"] == ["protocol.stdout"]
    assert "Server ready" in finding["got"]
    assert len(ran.tools("blocked")) == len(TOOLS)


def test_extra_header_goes_with_every_request_and_into_no_output(serve, tmp_path):
    def demand_header(server, request):
        if request.headers.get("X-Tenant") != "tenant-secret-7" or not request.headers.get("X-Alticheck-Run"):
            request.send(403, {"error": "no tenant"})
            return True
        return None

    (tmp_path / "alticheck.toml").write_text('[headers]\nX-Tenant = "TENANT"\n')

    ran = serve(demand_header).check("--tool", "workspaces.get", TENANT="tenant-secret-7")

    assert ran.code == 0, ran.stdout
    assert "tenant-secret-7" not in ran.all_output


def test_cursor_that_repeats_for_ever_fails_within_a_bound(serve):
    def repeat(server, request):
        if request.tool == "workspaces.list":
            return server.rewrite(
                request, lambda page: page.update(nextCursor=page["nextCursor"] or request.arguments["after"])
            )
        return None

    server = serve(repeat)
    ran = server.run("check", "--allow", "none", "--tool", "workspaces.list")

    assert ran.tools("fail") == {"workspaces.list"}
    assert "list.cursor" in ran.failed_clauses
    assert len(server.calls) < 200


def test_paged_tool_list_with_an_empty_cursor_is_read_whole(serve):
    def in_three_pages(server, request):
        if request.method != "tools/list":
            return None
        start, following = {None: (0, ""), "": (25, "last"), "last": (50, None)}[
            request.message["params"].pop("cursor", None)
        ]
        page = server.ask(request)[1]["result"]
        request.answer(
            page
            | {"tools": page["tools"][start : start + 25]}
            | ({} if following is None else {"nextCursor": following})
        )
        return True

    ran = serve(in_three_pages).check("--clause", "access.catalogue")

    assert sum(tool["offered"] for tool in ran.report["tools"].values()) == len(TOOLS)
    assert ran.code == 0


def test_stream_that_ends_with_no_reply_is_reported_at_once(serve):
    def end_early(server, request):
        if request.tool == "cloud.identity":
            request.stream(b": nothing\n\n")
            return True
        return None

    ran = serve(end_early).check("--tool", "cloud.identity", "--timeout", "3000")

    assert ran.tools("fail") == {"cloud.identity"}
    assert "protocol.replies" in ran.failed_clauses


def test_unknown_argument_that_is_silently_dropped_fails(serve):
    def drop_unknown(server, request):
        if request.tool == "workspaces.get":
            request.message["params"]["arguments"] = {k: v for k, v in request.arguments.items() if k == "projectId"}

    ran = serve(drop_unknown).check("--tool", "workspaces.*")

    assert (ran.tools("fail"), ran.failed_clauses) == ({"workspaces.get"}, {"access.unknown-arguments"})


@pytest.mark.parametrize(("limit", "clause"), [(100_000, "file.size-ordinary"), (4_000_000, "file.size-gds")])
def test_body_limit_of_a_framework_is_pointed_at(serve, limit, clause):
    def limit_body(server, request):
        if request.length > limit:
            request.send(413, b"Payload Too Large", {"Content-Type": "text/plain"})
            return True
        return None

    ran = serve(limit_body).check("--clause", clause)

    assert ran.failed_clauses == {clause}
    assert all("body limit" in check["expected"] for check in ran.checks("fail"))


def test_chunk_that_ends_inside_an_emoji_is_joined_with_advice(serve):
    def cut_anywhere(server, request):
        if request.tool != "workspace.file.read" or request.arguments.get("encoding") != "utf-8":
            return None
        offset = request.arguments.pop("offset", 0)
        saved = b"".join(_all_bytes(server, request.arguments))
        units = saved.decode().encode("utf-16-le")
        end = 2 * (offset + 16_384)
        chunk = units[2 * offset : end].decode("utf-16-le", "surrogatepass")
        following = end // 2 if end < len(units) else None
        return server.rewrite(request, lambda result: result.update(content=chunk, nextOffset=following))

    ran = serve(cut_anywhere).check("--check", "reads/text-chunks-join-to-the-file[pair-on-the-edge]")

    assert ran.code == 0, ran.stdout
    assert "common clients cannot parse" in ran.stdout


def _all_bytes(server, arguments, offset=0):
    from base64 import b64decode

    while offset is not None:
        chunk = server.cloud.call("workspace.file.read", arguments | {"encoding": "base64", "offset": offset})
        offset = chunk["nextOffset"]
        yield b64decode(chunk["content"])


@pytest.mark.parametrize("pattern", [r"\$&", r"\$\$", r"\\1"])
def test_replacement_that_is_expanded_fails(serve, pattern):
    def expand(server, request):
        if request.tool == "workspace.search.replace" and isinstance(request.arguments.get("replacement"), str):
            request.arguments["replacement"] = re.sub(pattern, "$", request.arguments["replacement"])

    ran = serve(expand).check("--clause", "replace.literal")

    assert ran.tools("fail") == {"workspace.search.replace"}
    assert "replace.literal" in ran.failed_clauses


def test_legacy_authorization_answered_with_200_fails(serve):
    def soften(server, request):
        if request.tool != "workspace.files.list":
            return None
        status, message = server.ask(request)
        if status == 401:
            return tool_error(request, json.dumps(message["error"]))
        request.send(status, message)
        return True

    server = serve(soften)
    ran = server.check(
        "--control-url", server.control_url, "--clause", "access.legacy-authorization", "--tool", "*.files.*"
    )

    assert (ran.code, ran.failed_clauses) == (1, {"access.legacy-authorization"})


def test_error_that_breaks_the_output_schema_is_advice(serve):
    def structured_error(server, request):
        if request.tool == "cloud.identity" and request.arguments:
            return tool_error(request, "INVALID", structuredContent={"error": "INVALID"})
        return None

    ran = serve(structured_error).check("--tool", "cloud.identity")

    assert ran.code == 0
    assert "SDK clients may raise on it" in ran.stdout


@pytest.mark.parametrize("options", [["--config", "alticheck.toml"], []])
def test_settings_that_name_no_server_do_not_judge_the_simulator(tmp_path, options):
    (tmp_path / "alticheck.toml").write_text("format = 1\n")

    ran = alticheck(tmp_path, "check", "--tool", "cloud.identity", *options)

    assert ran.code == 2 and "names no server" in ran.stderr


def test_init_offers_the_nda_project_after_one_listing(serve, tmp_path):
    aimed_at = []
    server = serve(lambda server, request: aimed_at.append((request.tool, request.arguments.get("projectId"))))
    protected = server.cloud.world.named_projects["nda"].id

    server.run("init")

    assert f'# [fixtures.nda_project]\n# id = "{protected}"' in (tmp_path / "alticheck.toml").read_text()
    assert [tool for tool, project in aimed_at if project == protected and tool.startswith("workspace.")] == [
        "workspace.files.list"
    ]
