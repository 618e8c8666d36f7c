"""A colleague that the settings name does for one that the control API would make."""

import pytest

from alticheck_simulator.defects import defect

TOOLS = {"workspace.file.read", "workspace.file.write"}
CHECKS = [
    "--check=access/colleague-without-access-gets-nothing",
    "--check=access/colleague-without-access-changes-nothing",
]


def run_with_colleagues(server, *selection):
    (server.folder / "alticheck.toml").write_text(
        'identities.editor.token_env = "EDITOR_TOKEN"\nidentities.viewer.token_env = "VIEWER_TOKEN"\n'
    )
    tokens = server.cloud.tokens
    return server.check(*selection, EDITOR_TOKEN=tokens["editor"], VIEWER_TOKEN=tokens["viewer"])


def test_correct_server_passes_on_every_project_tool(serve):
    ran = run_with_colleagues(serve(), *CHECKS)

    assert (ran.checks("fail"), ran.checks("blocked")) == ([], []), ran.stdout
    assert len(ran.checks("pass")) > 40


@pytest.mark.parametrize("tool", sorted(TOOLS))
def test_tool_that_is_open_to_the_whole_organization_fails(serve, tool):
    server = serve(modifiers=[defect(f"access/any-colleague-admitted@{tool}")])

    ran = run_with_colleagues(server, *CHECKS, "--tool", tool)

    assert ran.failed_clauses == {"access.project"}, ran.stdout
