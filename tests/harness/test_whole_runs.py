"""The whole suite on correct servers, through each kind of target."""

import json
import shlex

import pytest

from alticheck_contract import CLAUSES, TOOLS
from support.command import ALTICHECK, alticheck
from support.servers import ROOT, simulator, typescript_server

FOUR_FAULTS = {
    "reads/change-in-mid-read-shows[utf-8]": "pass",
    "arguments/other-generation-is-refused[workspace.file.write]": "pass",
    "files/change-with-a-lost-reply-cannot-apply-twice[workspace.file.write]": "pass",
    "nda/result-is-withheld-if-protection-begins-in-mid-call[workspace.file.read]": "untested",
}


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    return alticheck(tmp_path_factory.mktemp("embedded"), "check", "--strict")


def assert_clean(ran):
    assert (ran.code, ran.checks("fail"), ran.checks("blocked")) == (0, [], []), ran.stdout


def test_simulator_passes_strictly(embedded):
    assert_clean(embedded)
    assert len(embedded.tools("pass")) == len(TOOLS)
    assert [path.name for path in embedded.out.parent.iterdir()] == ["alticheck-out"]


def test_every_server_clause_passes_on_every_tool_that_it_binds(embedded):
    passed = {(check["tool"], clause) for check in embedded.checks("pass") for clause in check["clauses"]}
    bound = {(tool.name, clause.id) for clause in CLAUSES.values() for tool in clause.tools}

    assert {clause for _, clause in bound - passed} == {
        "protocol.stdout",
        "protocol.transport",
    }


def test_released_check_ids_still_exist(embedded):
    """Baselines name checks by id."""
    released = (ROOT / "tests/harness/released_check_ids.txt").read_text().split()
    known = [*embedded.verdicts, *embedded.report["run"]["knownChecks"]]

    assert set(released) - {each.partition("[")[0] for each in known} == set()


def test_http_with_the_control_api_and_four_workers_gives_the_same_verdicts(embedded, tmp_path):
    with simulator(tmp_path) as server:
        ran = server.check("--strict", "-n", "4", control=True)

    assert_clean(ran)
    assert ran.verdicts == embedded.verdicts | {
        f"replies/content-type[{each.short}]": "pass" for each in TOOLS.values()
    }


def test_three_shards_merge_to_the_whole_run(embedded, tmp_path):
    for shard in "123":
        alticheck(tmp_path, "check", "--strict", "--shard", f"{shard}/3", "--out", shard)

    merged = alticheck(tmp_path, "report", *(f"{shard}/report.json" for shard in "123"))

    assert merged.code == 0, merged.stderr
    assert merged.verdicts == embedded.verdicts


def test_one_token_tests_all_but_what_needs_a_control(tmp_path):
    with simulator(tmp_path, "--dialect", "8") as server:
        ran = server.check("-n", "4")

    assert_clean(ran)
    assert ran.tools("untested") == {"workspace.git.transfer"}
    assert {name: ran.verdicts[name] for name in FOUR_FAULTS} == FOUR_FAULTS
    assert all(check["remedy"] for check in ran.checks("untested") if check["id"].startswith("nda/"))


def test_state_of_a_waiting_workspace_is_not_taken_for_the_runtimes(tmp_path):
    with simulator(tmp_path, "--dialect", "38") as server:
        ran = server.check("--check", "runtime/read-starts-no-runtime[workspace.runtime.get-unprovisioned]")

    assert_clean(ran)


def test_stdio_passes_as_far_as_it_reaches(tmp_path):
    ran = alticheck(
        tmp_path, "check", "--stdio", shlex.join([*ALTICHECK, "serve", "--stdio"]), "--allow", "all", "-n", "2"
    )

    assert_clean(ran)
    assert ran.tools("untested") == {"workspace.git.transfer"}
    assert "protocol.stdout" in {clause for check in ran.checks("pass") for clause in check["clauses"]}


def test_smoke_knows_the_checks_that_it_leaves_out(embedded, tmp_path):
    def known(ran):
        return {*ran.verdicts, *ran.report["run"]["knownChecks"]}

    assert known(alticheck(tmp_path, "check", "--depth", "smoke")) == known(embedded)


def test_smoke_passes_every_tool_in_600_calls(tmp_path):
    ran = alticheck(tmp_path, "check", "--depth", "smoke")

    assert len(ran.tools("pass")) == len(TOOLS)
    assert ran.report["summary"]["calls"] <= 600


@pytest.mark.parametrize("revision", ["2025-06-18", "2025-11-25"])
def test_earlier_revisions_with_event_streams_pass(tmp_path, revision):
    with simulator(tmp_path, "--event-stream") as server:
        ran = server.check("--depth", "smoke", "--revision", revision, control=True)

    assert_clean(ran)
    assert (ran.report["run"]["revision"], len(ran.tools("pass"))) == (revision, len(TOOLS))


@pytest.mark.parametrize("dialect", ["6", "14", "23"])
def test_foreign_dialect_passes(tmp_path, dialect):
    with simulator(tmp_path, "--dialect", dialect) as server:
        ran = server.check("-n", "3", control=True)

    assert_clean(ran)
    assert len(ran.tools("pass")) == len(TOOLS)


@pytest.mark.node
@pytest.mark.parametrize("control", [False, True])
def test_typescript_server_passes(tmp_path, control):
    with typescript_server(tmp_path) as server:
        ran = server.check("-n", "4", control=control)

    assert_clean(ran)
    assert len(ran.tools("pass")) >= (len(TOOLS) if control else 60), json.dumps(sorted(ran.tools("untested")))
