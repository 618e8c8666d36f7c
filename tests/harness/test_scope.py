"""A run that did not test what it answers for is not green."""

import shlex

import pytest

from alticheck_simulator.profiles import PROFILES
from alticheck_simulator.state.refusals import Refusal
from support.command import alticheck

SMOKE = ("--depth", "smoke")
READS = ("cloud.identity", "workspaces.list", "workspaces.get", "workspace.files.list", "workspace.file.read")
FILES = ("--tool", "cloud.identity", "--tool", "workspace.file.*")


def offering(wanted):
    def modify(cloud):
        cloud.tools = {name: tool for name, tool in cloud.tools.items() if wanted(tool.contract.short)}

    return modify


def refusing(hit, *refusal, **details):
    def refuse(call):
        if hit(call.tool.contract):
            raise Refusal(*refusal, **details)

    return lambda cloud: cloud.pipeline.insert("refusing", refuse, before="arguments")


ONE_TOOL = offering(lambda tool: tool == "cloud.identity")
NO_STORAGE = refusing(lambda tool: tool.short == "workspace.file.write", "STORAGE_LIMIT_EXCEEDED")


def advice(ran, start):
    [line] = [each for each in ran.report["summary"]["reasons"] if each.startswith("to answer only for")]
    return line[line.index(start) :]


def test_one_tool_of_65_has_no_verdict_until_the_advised_line_narrows_the_scope(serve):
    server = serve(modifiers=[ONE_TOOL])
    ran = server.check(*SMOKE)
    assert (ran.code, "no verdict on 64 tools in scope" in ran.stdout) == (2, True)

    (server.folder / "alticheck.toml").write_text(advice(ran, "tools ="))
    ran = server.check(*SMOKE, "--strict")

    assert (ran.code, ran.report["summary"]["tools"]) == (0, {"pass": 1, "fail": 0, "blocked": 0, "untested": 0})


def test_all_but_projects_delete_has_no_verdict_until_the_advised_options_narrow_the_scope(serve):
    server = serve(modifiers=[offering(lambda tool: tool != "projects.delete")])
    ran = server.check(*SMOKE)
    assert ran.code == 2

    assert server.check(*SMOKE, *shlex.split(advice(ran, "--tool"))).code == 0


def test_tools_that_are_not_implemented_leave_no_verdict(serve):
    unbuilt = refusing(lambda tool: tool.topic not in ("reads", "projects"), "NOT_IMPLEMENTED", "Not implemented.")

    ran = serve(modifiers=[unbuilt]).check(*SMOKE, *FILES)

    assert (ran.code, ran.checks("fail")) == (2, [])


@pytest.mark.parametrize(
    "selection",
    [
        (*SMOKE, *FILES),
        (*SMOKE, *FILES, "--shard", "1/1"),
        ("--check", "lists/identity-names-account-and-organization", "--check", "files"),
        (*SMOKE, "--tool", "workspace.runtime.get", "--tool", "workspace.file.delete", "--clause", "generation.echo"),
    ],
)
def test_a_server_that_refuses_every_write_for_storage_has_no_verdict(serve, selection):
    ran = serve(modifiers=[NO_STORAGE]).check(*selection)

    assert (ran.code, "out of storage" in ran.stdout) == (2, True)
    assert ran.checks("pass")


def test_a_read_only_token_has_a_verdict_only_if_no_more_was_allowed(serve):
    server = serve()
    token = {"ALTICHECK_TOKEN": server.cloud.tokens["readOnly"]}

    assert server.check(*SMOKE, *FILES, **token).code == 2
    assert (
        server.run("check", "--allow", "none", *SMOKE, "--tool", "cloud.*", "--tool", "workspaces.*", **token).code == 0
    )


def test_a_run_that_its_time_cut_short_has_no_verdict(tmp_path):
    (tmp_path / "house.py").write_text(
        "from alticheck.checking import checks\n"
        "@checks('access.identity', tool='cloud.identity', depth='smoke')\n"
        "def test_uses_up_the_time(session):\n"
        "    assert session.owner.call('cloud.identity').ok\n"
        "    session.plan.max_time = 0.001\n"
    )

    ran = alticheck(tmp_path, "check", "--tool", "cloud.identity", "--checks", "house.py", "--max-time", "600")

    assert (ran.code, ran.tools("pass"), "raise --max-time" in ran.stdout) == (2, {"cloud.identity"}, True)


def test_no_baseline_excuses_what_the_billable_cap_cut(serve):
    options = (*SMOKE, "--tool", "cloud.identity", "--tool", "workspace.runtime.stop", "--max-billable", "0")

    assert serve().check(*options).code == 2
    assert serve().check(*options, "--strict", "--write-baseline", "known.toml").code == 2
    assert serve().check(*options, "--baseline", "known.toml").code == 2


@pytest.mark.parametrize("options", [(), ("--shard", "1/2"), ("--tool", "workspace.file*")])
def test_the_plugins_five_tools_are_a_whole_scope(serve, options):
    ran = serve(modifiers=[PROFILES["plugin"]]).run("check", "--allow", "none", *SMOKE, *options)

    assert (ran.code, "plugin's five tools" in ran.stdout, "workspace.git" in ran.stdout) == (0, True, False)


def test_a_tool_that_is_named_outright_is_in_scope(serve):
    ran = serve(modifiers=[PROFILES["plugin"]]).check(*SMOKE, "--tool", "cloud.*", "--tool", "workspace.file.write")

    assert (ran.code, "workspace.file.write (not offered)" in ran.stdout) == (2, True)


def test_the_settings_take_globs_and_leave_no_offered_tool_out(serve):
    some = offering(lambda tool: tool in (*READS, "workspace.settings.get"))
    unbuilt = refusing(lambda tool: tool.short == "workspace.settings.get", "NOT_IMPLEMENTED", "Not implemented.")
    server = serve(modifiers=[some])
    (server.folder / "alticheck.toml").write_text('tools = ["workspaces.*"]')

    assert (server.check(*SMOKE).code, serve(modifiers=[some, unbuilt]).check(*SMOKE).code) == (0, 2)


def test_shards_merge_to_the_same_scope(serve):
    server = serve(modifiers=[ONE_TOOL])
    whole = server.check(*SMOKE).report["summary"]
    for shard in "12":
        server.check(*SMOKE, "--shard", f"{shard}/2", "--out", shard)

    merged = alticheck(server.folder, "report", "1", "2").report["summary"]

    assert [merged[key] for key in ("exitCode", "tools", "reasons")] == [2, whole["tools"], whole["reasons"]]


def test_recording_a_baseline_gives_untested_tools_no_green_run(serve):
    server = serve(modifiers=[ONE_TOOL])
    assert server.check(*SMOKE, "--write-baseline", "known.toml").code == 2
    assert server.check(*SMOKE, "--baseline", "known.toml").code == 2

    recorded = server.check(*SMOKE, "--strict", "--write-baseline", "known.toml")
    gated = server.check(*SMOKE, "--baseline", "known.toml")

    assert (recorded.code, "excuses 64 tools with no verdict" in recorded.stdout) == (2, True)
    assert (gated.code, "no verdict on 64 tools, which the baseline excuses" in gated.stdout) == (0, True)


def test_the_headline_names_the_selected_clause_that_was_not_judged(serve):
    selection = ("--clause", "access.scope", "--clause", "protocol.replies", "--tool", "workspaces.list")

    ran = serve().run("check", "--allow", "none", *selection)

    assert "PASSED (exit 0); access.scope not judged; only" in ran.stdout


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("GIT_ERROR: fatal: bad object HEAD", 2),
        ("FEATURE_DISABLED: This feature is coming soon.", 2),
        ("GIT_ERROR: fatal: not a git repository", 0),
        ("GIT_ERROR: your current branch does not have any commits yet", 0),
        ("CONFLICT: The runtime is stopped.", 0),
    ],
)
def test_a_refusal_to_read_a_repository_is_no_missing_permission(serve, text, code):
    def refuse(server, request):
        if request.tool.startswith("workspace.git."):
            result = {"resultType": "complete", "isError": True, "content": [{"type": "text", "text": text}]}
            request.send(200, {"jsonrpc": "2.0", "id": request.message["id"], "result": result})
            return True
        return None

    selection = ("--tool", "workspace.git.refs", "--tool", "cloud.identity")
    ran = serve(refuse).run("check", "--allow", "none", "--depth", "smoke", *selection)

    assert (ran.code, text.partition(":")[0] in ran.stdout) == (code, code == 2)
