"""Runs that only read: they find what an existing project can show, and credit nothing else."""

from itertools import count

import pytest

from alticheck_simulator.defects import defect
from alticheck_simulator.git.repository import Repository
from alticheck_simulator.state.store import File

SEARCH, HIERARCHY = "workspace.search", "workspace.source.hierarchy"


def read(server, *tools):
    selection = [word for each in tools for word in ("--tool", f"altifigence.{each}")]
    return server.run("check", "--allow", "none", *selection)


def credited(ran):
    return {clause for check in ran.checks("pass") for clause in check["clauses"]}


def main_project(server):
    return server.cloud.world.named_projects["main"]


@pytest.mark.parametrize("every", [2, 7])
def test_colleague_who_saves_files_fails_neither_search_nor_hierarchy(serve, every):
    calls = count(1)

    def save(server, request):
        if request.tool in (SEARCH, HIERARCHY) and (number := next(calls)) % every == 0:
            main_project(server).files.put("notes/colleague.md", File(b"%d" % number))

    ran = read(serve(save), SEARCH, HIERARCHY)

    assert (ran.checks("fail"), ran.checks("blocked")) == ([], [])
    assert ran.tools("pass") == {SEARCH, HIERARCHY}


def test_search_that_refuses_a_small_project_gives_no_verdict(serve):
    ran = read(serve(modifiers=[defect("search/invalid-utf8-refuses-the-search")]), SEARCH, "cloud.identity")

    assert ran.code == 2


@pytest.mark.parametrize(
    "name",
    [
        "git/history-limit-ignored",
        "git/history-path-ignored",
        "git/history-ends-early",
        "git/commit-get-hash-per-page",
        "git/commit-file-hash-per-chunk",
        "git/commit-file-offsets-count-code-points",
        "search/cursor-ignored",
        "search/ends-early",
        "diagnostics/cursor-ignored",
    ],
)
def test_defect_shows_on_an_existing_project(serve, name):
    planted = defect(name)
    selection = ["--tool", f"altifigence.{planted.tool}", "--clause", planted.clauses[0]]

    ran = serve(modifiers=[planted]).run("check", "--allow", "none", *selection)

    assert ran.tools("fail") == {planted.tool}
    assert ran.failed_clauses & set(planted.clauses)


def test_sixty_existing_commits_are_opened(serve):
    opened = set()

    def note(server, request):
        if request.tool == "workspace.git.commit.get":
            opened.add(request.arguments["hash"])

    server = serve(note)
    server.run("check", "--allow", "none", "--check", "git-history/existing-commits-are-consistent")

    assert len(opened) == min(60, len(main_project(server).state(Repository).commits))


@pytest.mark.parametrize(
    ("tool", "check_id", "emptied", "clause"),
    [
        (SEARCH, "search/existing-project-keeps-to-its-page-sizes", "matches", "search.page"),
        (HIERARCHY, "hierarchy/existing-project-keeps-to-its-page-sizes", "entries", "hierarchy.page"),
        (
            "workspace.diagnostics.list",
            "diagnostics-pages/existing-history-keeps-to-its-page-sizes",
            "records",
            "diagnostics.page",
        ),
        (
            "workspace.git.status",
            "git-pages/existing-repositories-come-in-pages[workspace.git.status]",
            "entries",
            "git.snapshot-hash",
        ),
        ("organization.devices.list", "member-pages/devices-are-of-one-user", "devices", "org.own-devices"),
        ("git.connections.list", "providers/connections-hold-no-token", "connections", "provider.no-tokens"),
    ],
)
def test_empty_list_tests_no_clause(serve, tool, check_id, emptied, clause):
    def empty(result):
        result.update({emptied: []}, **{name: None for name in ("nextCursor", "nextOffset") if name in result})

    server = serve(lambda server, request: request.tool == tool and server.rewrite(request, empty))

    ran = server.run("check", "--allow", "none", "--check", check_id)

    assert ran.verdicts[check_id] == "pass"
    assert clause not in credited(ran)


def test_commits_with_short_subjects_and_no_body_test_only_their_file_lists(serve):
    ran = serve().run("check", "--allow", "none", "--check", "git-history/existing-commits-are-consistent")

    assert credited(ran) == {"git.metadata-page", "git.snapshot-hash"}


def test_status_whose_hash_differs_by_page_is_not_put_down_to_a_colleague(serve):
    server = serve(modifiers=[defect("git/status-hash-per-page")])
    for name in "abc":
        main_project(server).files.put(f"{name}.md", File(b"new"))

    assert read(server, "workspace.git.status").tools("fail") == {"workspace.git.status"}
