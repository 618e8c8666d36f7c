import pytest

from alticheck_reports.model import Tool
from reports.samples import READ, WRITE, check, run_of


@pytest.mark.parametrize(
    ("verdicts", "tool", "code"),
    [
        (["pass"], "pass", 0),
        (["pass", "untested"], "pass", 0),
        (["pass", "blocked"], "blocked", 2),
        (["pass", "blocked", "fail"], "fail", 1),
        (["untested"], "untested", 2),
    ],
)
def test_verdict_table(verdicts, tool, code):
    report = run_of(*(check(each, each) for each in verdicts))
    assert (report.tools[READ].verdict, report.summary.exit_code) == (tool, code)
    assert bool(report.summary.reasons) == bool(code)


def test_a_server_that_only_refuses_passes_nothing():
    report = run_of(check("refusal", verified=False))
    assert report.tools[READ].verdict == "untested"
    assert (report.summary.exit_code, report.summary.reasons) == (2, ["no tool passed"])


@pytest.mark.parametrize("run", [{"selection": ["--check=a"]}, {"selection": ["--clause=x"]}, {"shard": (1, 3)}])
def test_a_narrow_run_needs_one_passed_check_of_its_own(run):
    assert run_of(check("a", verified=False, clauses=["x"]), strict=True, **run).summary.exit_code == 0
    assert run_of(check("a", "untested"), check("replies/form"), **run).summary.reasons == ["no check passed"]


@pytest.mark.parametrize("selection", ["--check=replies/form[x]", "--clause=read.continuation"])
def test_a_check_on_every_reply_counts_when_it_was_asked_for(selection):
    assert run_of(check("replies/form[x]"), selection=[selection]).summary.exit_code == 0


def test_a_tool_used_only_for_set_up_does_not_pass_the_selection():
    tools = {READ: Tool(selected=False), WRITE: Tool()}
    report = run_of(check("replies/form"), check("w", "untested", WRITE), tools=tools, selection=["--tool=*.write"])
    assert report.summary.reasons == ["no tool passed"]


def test_a_finding_about_the_whole_server_gates():
    report = run_of(check("a"), check("stdout", "fail", tool=""))
    assert (report.summary.exit_code, list(report.tools)) == (1, [READ])


def test_problems_leave_no_verdict():
    summary = run_of(check("a"), problems=["interrupted"]).summary
    assert (summary.exit_code, summary.reasons) == (2, ["interrupted"])


@pytest.mark.parametrize(("permissions", "offered", "code"), [(None, True, 2), ([], True, 0), (None, False, 0)])
def test_a_forgotten_allow_is_not_green(permissions, offered, code):
    withheld = check("w", "untested", WRITE, withheld_permission="write")
    tools = {READ: Tool(), WRITE: Tool(offered=offered)}
    summary = run_of(check("a"), withheld, tools=tools, permissions=permissions).summary
    assert summary.exit_code == code
    assert any("--allow write" in reason for reason in summary.reasons) == bool(code)


@pytest.mark.parametrize(
    ("subject", "selected", "code"), [("server", True, 2), ("server", False, 0), ("client", True, 0)]
)
def test_a_tool_without_checks_under_strict(subject, selected, code):
    report = run_of(check("a"), tools={READ: Tool(), WRITE: Tool(selected=selected)}, strict=True, subject=subject)
    assert (report.tools[WRITE].verdict, report.summary.exit_code) == ("untested", code)


@pytest.mark.parametrize("subject", ["server", "client"])
def test_an_untested_check_under_strict(subject):
    assert run_of(check("a"), check("b", "untested"), strict=True, subject=subject).summary.exit_code == 2


def test_coverage_tells_tested_from_partly_tested():
    tool = run_of(
        check("1", clauses=["whole"]),
        check("2", "fail", clauses=["part"]),
        check("3", "untested", clauses=["part", "skipped"]),
        tools={READ: Tool(clauses=["whole", "part", "skipped", "uncited"])},
    ).tools[READ]
    assert (tool.clauses_tested, tool.clauses_partial) == (["whole", "part"], ["part"])


def test_a_blocked_check_is_linked_to_the_first_failure_of_the_tool_it_needed():
    linked, named = check("b", "blocked", needs=WRITE), check("c", "blocked", needs=WRITE, blocked_by="second")
    run_of(linked, named, check("first", "fail", WRITE), check("second", "fail", WRITE))
    assert (linked.blocked_by, named.blocked_by) == ("first", "second")


def test_a_failure_needs_no_note_that_nothing_passed():
    assert run_of(check("a", "fail")).summary.reasons == ["1 check failed: workspace.file.read"]


@pytest.mark.parametrize(
    ("causes", "code"),
    [
        ([{"lacks": "fixture"}], 0),
        ([{"lacks": "fixture"}, {"withheld_permission": "push"}], 0),
        ([{"lacks": "fixture"}, {"lacks": "fixture"}, {}], 2),
        ([{"lacks": "fixture"}, {"incidental": True}], 0),
        ([{"incidental": True}], 2),
        ([], 2),
    ],
)
def test_a_fixture_excuses_a_tool_only_if_nothing_else_kept_it_untested(causes, code):
    untested = [check(str(number), "untested", WRITE, **cause) for number, cause in enumerate(causes)]
    report = run_of(check("a"), *untested, tools={READ: Tool(), WRITE: Tool()}, scope="contract")
    assert report.summary.exit_code == code


@pytest.mark.parametrize(("depth", "code"), [("smoke", 2), ("standard", 2), ("deep", 0)])
def test_only_a_deep_run_may_meet_a_bound(depth, code):
    assert run_of(check("a"), check("b", "untested", lacks="bound"), depth=depth).summary.exit_code == code


@pytest.mark.parametrize("other", [check("b", "untested", clauses=["y"]), check("b", clauses=[])])
def test_each_selected_clause_must_be_judged(other):
    selection = ["--clause=x", "--clause=y"]
    assert run_of(check("a", clauses=["x"]), other, selection=selection, scope="contract").summary.exit_code == 2
