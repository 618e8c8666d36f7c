"""A project under NDA is probed only when the settings name it."""

from contextlib import closing

import pytest

from alticheck.plan import Plan
from alticheck.resources.existing import find_nda_project
from alticheck.resources.session import Session
from alticheck.settings import Settings
from alticheck_contract import tool_named
from alticheck_simulator.defects import defect

TOPICS = ["--check=nda", "--check=existing", "--check=git-history", "--check=git-pages"]


def watched(serve, hint=None, modifiers=()):
    """The server, its protected project, and the guarded calls that this project gets."""
    calls = []

    def hook(server, request):
        if request.arguments.get("projectId") == project.id and tool_named(request.tool).guarded:
            calls.append(request.tool)
        if hint and request.tool == "workspaces.list":
            return server.rewrite(request, mark)
        return False

    def mark(page):
        for entry in page["projects"]:
            entry.update(hint[entry["id"] == project.id])

    server = serve(hook, modifiers)
    project = server.cloud.world.named_projects["nda"]
    return server, project, calls


HINTS = [({"ndaProtected": False}, {"ndaProtected": True}), ({"nda": {"state": "none"}}, {"nda": {"state": "active"}})]


@pytest.mark.parametrize("hint", HINTS)
def test_project_that_hints_at_an_nda_gets_no_guarded_call(serve, hint):
    server, _, calls = watched(serve, hint)

    ran = server.run("check", "--allow", "none", *TOPICS)

    assert calls == []
    assert ran.verdicts["nda/protected-project-is-refused[workspace.file.read]"] == "untested"


def test_project_with_no_hint_is_left_alone_after_its_first_refusal(serve):
    server, _, calls = watched(serve)

    server.run("check", "--allow", "none", *TOPICS)

    assert calls in ([], ["workspace.git.history"])


def test_named_project_is_probed(serve, tmp_path):
    server, project, _ = watched(serve, modifiers=[defect("nda/unguarded@workspace.files.list")])
    (tmp_path / "alticheck.toml").write_text(f'fixtures.nda_project.id = "{project.id}"\n')

    ran = server.run("check", "--allow", "none", "--check", "nda/protected-project-is-refused")

    assert ran.tools("fail") == {"workspace.files.list"}


def test_candidates_come_from_the_list_alone(serve, monkeypatch):
    server, project, calls = watched(serve, HINTS[0])
    monkeypatch.setenv("ALTICHECK_TOKEN", server.token)

    with closing(Session(Plan(settings=Settings(url=server.url)))) as session:
        assert find_nda_project(session) == project.id
    assert calls == []
