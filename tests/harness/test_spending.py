"""Whatever may have been billed counts, and a run stays within its bounds."""

import uuid
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import pytest

from alticheck.calls.spending import Spending
from alticheck.outcomes import CutShort
from alticheck.plan import Plan
from alticheck.settings import Settings
from alticheck_contract import tool_named
from alticheck_simulator.topics.runtime import Runtime
from support.stopping import at_once, scratch

SUBMIT = "workspace.jobs.submit"
PAGING = ("--check", "lists/more-than-a-page-of-projects-is-listed-whole")


def tool_error(text):
    return lambda request: request.answer(
        {"resultType": "complete", "isError": True, "content": [{"type": "text", "text": text}]}
    )


@pytest.mark.parametrize(
    "answer",
    [
        tool_error("AI_REQUEST_UNCERTAIN: check the status before you try again"),
        tool_error("The provider's answer was withheld"),
        tool_error("AI_FAILED"),
        lambda request: request.send(502, b"<html>Bad Gateway</html>"),
    ],
    ids=["uncertain", "withheld", "unexplained", "gateway"],
)
def test_chat_that_may_have_been_billed_counts(serve, answer):
    billed = []

    def spoil(server, request):
        if request.tool != "ai.chat":
            return None
        status, message = server.ask(request)
        if "structuredContent" not in message.get("result", {}) or message["result"].get("isError"):
            request.send(status, message)
        else:
            billed.append(request)
            answer(request)
        return True

    ran = serve(spoil).check("--max-billable", "1", "--tool", "ai.chat")

    assert len(billed) == 1
    assert ran.report["summary"]["billableCalls"] == 1


def test_clean_refusals_leave_the_bound_untouched(serve):
    server = serve(modifiers=[at_once])

    ran = server.check("--max-billable", "6", "--tool", "ai.chat", "--clause", "access.required-arguments")

    assert ran.code == 0, ran.stdout
    assert server.calls.count("ai.chat") > ran.report["summary"]["billableCalls"]


def _charge_to_the_bound(plan):
    spending, charged = Spending(plan), 0
    with suppress(CutShort):
        while spending.charge(tool_named("ai.chat"), {}):
            charged += 1
    return charged


def test_workers_that_race_never_pass_the_bound_together(tmp_path):
    plan = Plan(settings=Settings(url="http://127.0.0.1/mcp"), workers=4, max_billable=400, state_dir=str(tmp_path))

    with ProcessPoolExecutor(4) as pool:
        assert sum(pool.map(_charge_to_the_bound, [plan] * 4)) == 400


def test_repeat_of_a_job_is_charged_once():
    spending = Spending(Plan(settings=Settings(url="http://127.0.0.1/mcp"), max_credits=10))
    spending.quote("offer", 6)
    for _ in range(2):
        spending.charge(tool_named(SUBMIT), {"jobId": "first", "offerId": "offer"})

    with pytest.raises(CutShort):
        spending.charge(tool_named(SUBMIT), {"jobId": "second", "offerId": "offer"})
    assert spending.totals() == (2, 6)


def priced(serve, change):
    jobs = set()

    def hook(server, request):
        if request.tool == SUBMIT:
            return server.rewrite(request, lambda result: "error" in result or jobs.add(request.arguments["jobId"]))
        if request.tool == "workspace.jobs.estimate":
            return server.rewrite(request, lambda result: [change(each) for each in _offers(result)])
        return None

    def any_estimate(cloud):
        cloud.replace_tool("workspace.jobs.estimate", output_schema={"type": "object"})

    return serve(hook, [at_once, any_estimate]), jobs


def _offers(result):
    return result.get("offers") or result.get("estimate", {}).get("offers", [])


@pytest.mark.parametrize("workers", [("-n", "1"), ("-n", "2"), ("--gateway", "2*popen")], ids=" ".join)
def test_jobs_stay_within_the_default_credits(serve, workers):
    server, jobs = priced(serve, lambda offer: offer.update(cost=400))

    ran = server.check("--clause", "job.idempotent", "--clause", "job.submit-exact", "--clause", "job.result", *workers)

    assert 1 <= len(jobs) <= 2
    assert ran.report["summary"]["credits"] == 400 * len(jobs)
    assert any("--max-credits" in check["remedy"] for check in ran.checks("untested"))
    assert ran.code == 2


def test_job_whose_price_cannot_be_read_needs_the_bound_lifted(serve):
    server, jobs = priced(serve, lambda offer: offer.update(cost="on request"))

    ran = server.check("--clause", "job.idempotent")
    assert not jobs
    assert "--max-credits inf" in ran.stdout

    server.check("--clause", "job.idempotent", "--max-credits", "inf", "-n", "2")
    assert jobs


def test_dry_run_gives_the_spend(serve):
    ran = serve().check("--dry-run", "--clause", "job.idempotent", "--max-billable", "1")

    assert "credits at the simulator's prices" in ran.stdout
    assert "would be cut short" in ran.stdout


def crowded(serve, projects, *, come_running):
    made = []

    def start(result):
        if project := result.get("project"):
            made.append(server.cloud.world.projects[project["id"]])
            if come_running:
                made[-1].state(Runtime).enter("running")

    server = serve(lambda server, request: request.tool == "projects.create" and server.rewrite(request, start))
    for project in list(server.cloud.world.projects.values()):
        server.cloud.world.remove_project(project)
    for _ in range(projects):
        server.cloud.call("projects.create", name=uuid.uuid4().hex)
    return server, made


@pytest.mark.parametrize(("present", "come_running", "needed"), [(45, False, 7), (95, False, 6), (60, True, 1)])
def test_paging_makes_only_the_projects_that_it_needs(serve, present, come_running, needed):
    server, made = crowded(serve, present, come_running=come_running)

    ran = server.check(*PAGING)

    assert ran.code == 0, ran.stdout
    assert len(made) == needed
    assert ran.report["summary"]["billableCalls"] == come_running


@pytest.mark.parametrize(("bound", "most"), [(0, 1), (3, 3)])
def test_project_that_comes_running_is_billable_and_is_stopped(serve, bound, most):
    server, made = crowded(serve, 10, come_running=True)

    ran = server.check(*PAGING, "--max-billable", bound)

    assert len(made) == ran.report["summary"]["billableCalls"] == most
    assert server.calls.count("workspace.runtime.stop") == most
    assert "new projects come running" in ran.stdout
    assert scratch(server) == []
