"""`message.contents`: results that lack a promised part, and results that hold it in another server's way."""

import pytest

from alticheck_simulator.defects import defect


def returning(shapes):
    """By tool, a function from the simulator's result to another. No tool of them declares its result."""

    def modify(cloud):
        for tool, shape in shapes.items():
            run = cloud.tools[f"altifigence.{tool}"].run
            cloud.replace_tool(
                tool, run=lambda call, run=run, shape=shape: shape(run(call)), output_schema={"type": "object"}
            )

    return modify


def judged(server, tools, *options):
    ran = server.check(*(f"--tool=altifigence.{each}" for each in tools), *options)
    checks = [each for each in ran.report["checks"] if "message.contents" in each["clauses"]]
    return ran, {each["tool"].removeprefix("altifigence."): each["verdict"] for each in checks}


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("only-ok@workspace.jobs.result", "workspace.jobs.result"),
        ("only-ok@git.connections.list", "git.connections.list"),
        ("only-ok@ai.credentials.remove", "ai.credentials.remove"),
        ("iam-get-without-roles", "organization.iam.get"),
        ("jobs-get-without-publication", "workspace.jobs.get"),
        ("ai-chat-without-answer", "ai.chat"),
    ],
)
def test_a_result_without_a_promised_part_fails(serve, name, tool):
    ran, verdicts = judged(serve(modifiers=[defect(f"contents/{name}")]), [tool], "--clause=message.contents")

    assert (ran.code, verdicts) == (1, {tool: "fail"})


def test_checks_that_miss_the_field_are_explained_by_the_failure(serve):
    server = serve(modifiers=[defect("contents/search-without-matches")])

    ran, _ = judged(server, ["workspace.search"], "--clause=message.contents", "--clause=search.literal")

    assert {each["blockedBy"] for each in ran.checks("blocked")} == {"contents/matches[workspace.search]"}


OTHER_SHAPES = {
    "cloud.identity": lambda r: {"connection": {"user": {"id": r["accountId"]}, "tenant": r["organizationId"]}},
    "git.connections.list": lambda r: {"links": {each["provider"]: "linked" for each in r["connections"]}},
    "organization.iam.get": lambda r: {
        "people": [{"id": each["userId"], "grants": [f"org:{each['role']}"]} for each in r["users"]]
    },
    "project.source.delete": lambda r: {"ok": r["removed"]},
    "workspace.git.status": lambda r: {
        "changes": [{"file": each["path"], "staged": flag} for each in r["entries"] for flag in (True, False)]
    },
    "workspace.source.hierarchy": lambda r: r | {"limits": {"maxNodeCount": 2000}},
    "ai.chat": lambda r: {"result": "ok"},
}
DOUBTFUL_SHAPES = {
    "workspace.git.refs": lambda r: {"tips": {each["name"]: each["hash"] for each in r["refs"]}},
    "workspace.jobs.get": lambda r: {"state": r["state"], "delivery": "complete"},
    "organization.devices.list": lambda r: {},
}


def test_other_names_pass_and_doubt_is_untested(serve):
    shapes = OTHER_SHAPES | DOUBTFUL_SHAPES

    _, verdicts = judged(serve(modifiers=[returning(shapes)]), shapes, "--clause=message.contents")

    assert verdicts == dict.fromkeys(OTHER_SHAPES, "pass") | dict.fromkeys(DOUBTFUL_SHAPES, "untested")


def test_a_line_in_the_settings_locates_a_part(serve, tmp_path):
    tool = "workspace.jobs.get"
    server = serve(modifiers=[returning({tool: DOUBTFUL_SHAPES[tool]})])
    (tmp_path / "alticheck.toml").write_text(f'format = 1\n[dialect]\n"{tool}:publication" = "delivery"\n')

    assert judged(server, [tool], "--clause=message.contents")[1] == {tool: "pass"}
