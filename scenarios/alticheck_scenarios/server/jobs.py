"""Estimating and submitting jobs."""

import secrets
import uuid
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import pytest

from alticheck.checking import (
    Connection,
    Control,
    NoFixture,
    People,
    Project,
    Reply,
    Scratch,
    Session,
    Untested,
    checks,
)
from alticheck.dialect import kinds
from alticheck.resources import runtime
from alticheck.resources.prepared import prepared
from alticheck.resources.runtime_states import plain
from alticheck.text import sha256
from alticheck.topics.jobs import driver as jobs
from alticheck.topics.jobs import estimates
from alticheck.topics.jobs.driver import GET, SOURCE, Job, job_project
from alticheck.topics.jobs.estimates import ESTIMATE, SUBMIT, submit_arguments, try_estimate
from alticheck.topics.jobs.side_effects import blame_a_write, time_a_job
from alticheck.topics.racing import race
from alticheck.topics.runtime.inertness import blame_a_starting_read
from alticheck.topics.valid_calls import ReusableCall
from alticheck_contract import CLAUSES, SCOPES, Tool
from alticheck_contract.limits import JOB_BUNDLE_BYTES, KIB

JOB_TOOLS = CLAUSES["job.authority"].tools


def _usage(project: Project) -> tuple[Any, Any] | None:
    control = project.session.control
    usage = control.usage(project.id) if control.has("usage") else None
    return None if usage is None else (usage.get("jobs"), usage.get("charges"))


def _assert_no_job(session: Session, has_one: object) -> None:
    if has_one:
        blame_a_write(session)
    assert not has_one, "no job and no charge"


@checks("job.estimate", tool=ESTIMATE, depth="smoke")
def test_estimate_is_of_the_saved_manifest_and_submits_nothing(session: Session) -> None:
    project = job_project(session)
    before = _usage(project)

    reply = try_estimate(project)

    assert reply.ok
    assert reply.holds(project.manifest), "the saved manifest"
    assert estimates.shows_costs(reply), "an offer with its cost"
    _assert_no_job(session, _usage(project) != before)


@checks("job.estimate", tool=ESTIMATE)
def test_estimate_follows_the_saved_files_and_costs_nothing(session: Session) -> None:
    time_a_job(session)
    project = job_project(session)
    balances = [jobs.balance_in(try_estimate(project).require()) for _ in range(2)]
    project.write(SOURCE, f"{jobs.design()}// {session.unique()}\n")
    before = _usage(project)

    reply = project.call(ESTIMATE)

    assert reply.holds(project.snapshot()[0]), "the manifest as it is now"
    assert not _falls_evenly([*balances, jobs.balance_in(reply)]), "no charge"
    _assert_no_job(session, before and session.pace.watch(lambda: _usage(project) != before))


@checks("job.estimate", tool=ESTIMATE)
def test_estimate_holds_an_offer_and_the_policy(session: Session) -> None:
    project = job_project(session)

    reply = try_estimate(project)

    assert reply.ok
    if estimates.needs_trial(reply):
        submit_arguments(project)


def _falls_evenly(balances: list[float | None]) -> bool:
    """One fall may be an earlier job's settlement. The same fall for each call is their price."""
    first, second, third = balances
    return first is not None and second is not None and third is not None and first - second == second - third > 0


def _comment(size: int, letter: str = "") -> str:
    """Valid RTL of about that many bytes, which no serialization makes much smaller."""
    return f"// {letter * (size // len(letter.encode())) if letter else secrets.token_urlsafe(size)[:size]}\n"


def _for_bundles(project: Project) -> None:
    """A project whose estimate works until a check adds too much to it."""
    project.write(SOURCE, jobs.design(1))
    estimates.prepare_runtime(project)
    try_estimate(project).require()


_OVER = JOB_BUNDLE_BYTES + 2 * KIB
BUNDLES = {
    **{suffix: {f"rtl/big.{suffix}": _comment(_OVER)} for suffix in ("sv", "v", "svh", "vh")},
    "several-files": {f"rtl/deep/part{each}.sv": _comment(_OVER // 3 + 1) for each in range(3)},
    "non-ascii": {"rtl/wide.sv": _comment(_OVER, "語")},
}


@checks("job.sources", tool=ESTIMATE)
@pytest.mark.parametrize("bundle", BUNDLES)
def test_sources_over_24_kib_make_no_job(scratch: Scratch, bundle: str) -> None:
    project = scratch.shared(_for_bundles)
    estimates.prepare_runtime(project)
    project.write_all(BUNDLES[bundle])

    reply = project.call(ESTIMATE)

    if reply.succeeded:  # the limit may be met only when the bundle is made
        reply = estimates.try_submit(project)
    for path in BUNDLES[bundle]:
        project.delete(path)
    assert reply.refused
    if reply.tool.short == SUBMIT:
        submit_arguments(project)  # the refusal counts only if a valid submit succeeds


@checks("job.sources", tool=ESTIMATE)
def test_only_sources_count_towards_the_bundle(scratch: Scratch) -> None:
    project = scratch.shared(_for_bundles)
    estimates.prepare_runtime(project)
    files = {f"docs/big.{suffix}": _comment(_OVER) for suffix in ("md", "vhd", "csv", "sv.txt")}
    files["rtl/inside.sv"] = _comment(13 * KIB)
    project.write_all(files)

    reply = project.call(ESTIMATE)

    scratch.retire(project)
    assert reply.ok


@checks("job.submit-exact", tool=SUBMIT, depth="smoke")
def test_estimated_job_is_submitted(session: Session) -> None:
    project = job_project(session)

    reply = estimates.try_submit(project)

    assert reply.ok
    assert reply.holds(project.manifest), "the manifest that was submitted"
    jobs.share(jobs.job_of(project, reply))


def _unlike(value: Any, estimate: Reply) -> Any:
    """A value of the same form that the estimate does not offer."""
    if not isinstance(value, str):
        others = (value + step for step in count(1))
    elif value.isdigit():
        others = (str(int(value) + step) for step in count(1))
    else:
        others = (value[:-1] + each for each in "0f9e8dz7y6x5")
    return next(each for each in others if not estimate.holds(each))


def _time_a_submit(session: Session) -> None:
    """A watch for a job has to last as long as this server takes to show one."""
    if SUBMIT not in session.pace.timed:
        jobs.shared_job(session)


def _assert_all_refused(project: Project, flawed: list[tuple[str, dict[str, Any]]]) -> None:
    """Submit each set of flawed arguments. None may make a job."""
    before = _usage(project)
    for flaw, arguments in flawed:
        assert project.call(SUBMIT, arguments).refused, f"a refusal of {flaw}"
    ids = [each["jobId"] for _, each in flawed if kinds.uuid(each["jobId"])]

    def has_made_one() -> bool:
        return jobs.any_exists(project, ids) if before is None else _usage(project) != before

    _assert_no_job(project.session, project.session.pace.watch(has_made_one))
    assert before is None or not jobs.any_exists(project, ids), "no job"


@checks("job.submit-exact", tool=SUBMIT)
def test_submit_needs_exactly_what_the_estimate_gave(session: Session) -> None:
    _time_a_submit(session)
    project = job_project(session)
    earlier_offer = submit_arguments(project)["offerId"]
    estimate = project.do(ESTIMATE)
    exact = submit_arguments(project, estimate)
    flaws = [(name, _unlike(exact[name], estimate)) for name in estimates.IDS]
    flaws += [("manifestVersion", sha256(b"no manifest")), ("jobId", "job-1"), ("jobId", exact["jobId"][:-1])]
    if not estimate.holds(earlier_offer):
        flaws.append(("offerId", earlier_offer))
    if kinds.integer(version := exact["expectedPolicyVersion"]):
        flaws.append(("expectedPolicyVersion", version - 1))

    _assert_all_refused(
        project, [(f"another `{name}`", {**exact, "jobId": str(uuid.uuid4()), name: each}) for name, each in flaws]
    )

    Job(project, project.do(SUBMIT, submit_arguments(project)).sent["jobId"]).await_end()


@checks("job.stale-estimate", tool=SUBMIT)
@pytest.mark.parametrize("path", [SOURCE, "notes.md"], ids=["source", "other-file"])
def test_saving_a_file_makes_an_estimate_unusable(session: Session, path: str) -> None:
    _time_a_submit(session)
    project = job_project(session)
    stale = submit_arguments(project)

    saved = project.write(path, f"{jobs.design()}// {session.unique()}\n")

    _assert_all_refused(project, [("the earlier manifest", stale)])
    # A new estimate comes only afterwards, as it may itself displace the earlier one.
    reply = project.call(SUBMIT, {**stale, "manifestVersion": saved.manifest})
    if reply.succeeded:
        Job(project, stale["jobId"]).await_end()
    assert reply.refused or (reply.ok and submit_arguments(project)["estimateId"] == stale["estimateId"]), (
        "a refusal of an estimate of the earlier manifest"
    )


@checks("job.stale-estimate", tool=SUBMIT)
def test_new_generation_makes_an_estimate_unusable(session: Session) -> None:
    runtime.need_generations(session)
    _time_a_submit(session)
    project = job_project(session, cancelling=True)
    stale = submit_arguments(project)
    if estimates.has_no_runtime(project) and not session.control.has("generation"):
        raise runtime.no_generations()

    runtime.raise_generation(project)

    estimates.prepare_runtime(project)
    _assert_all_refused(project, [("an estimate of the earlier generation", stale)])


@checks("job.stale-estimate", tool=SUBMIT, needs=["usage-policy", "users", "connections"])
def test_new_policy_makes_an_estimate_unusable(session: Session, people: People, control: Control) -> None:
    _time_a_submit(session)
    with people.as_founder() as founder:
        project = job_project(session)
        stale = submit_arguments(project)

        control.request("usage-policy", "POST", f"/organizations/{founder.organization_id}/usage-policy")

        _assert_all_refused(project, [("the earlier policy", stale)])
        current = submit_arguments(project)
        policy = {name: current[name] for name in ("expectedPolicyId", "expectedPolicyVersion")}
        _assert_all_refused(project, [("an estimate under the earlier policy", stale | policy)])


def _assert_one_job(project: Project, replies: list[Reply], before: tuple[Any, Any] | None) -> None:
    assert all(each.refused or each.ok for each in replies)
    first, *others = [jobs.identity_of(each) for each in replies if each.succeeded] or [{}]
    for other in others:
        assert all(other.get(path, value) == value for path, value in first.items()), "receipts for the same job"
    if before is not None:
        project.session.pace.watch(lambda: (_usage(project) or before)[0] > before[0] + 1)
        made, charges = _usage(project) or before
        if made > before[0] + 1:
            blame_a_write(project.session)
        assert made == before[0] + 1, "one job"
        assert charges is None or charges <= before[1] + 1, "one charge"


@checks("job.idempotent", tool=SUBMIT)
def test_repeated_submit_makes_one_job(session: Session) -> None:
    project = job_project(session)
    arguments, before = submit_arguments(project), _usage(project)
    replies = [project.do(SUBMIT, arguments), project.call(SUBMIT, arguments)]
    job = Job(project, arguments["jobId"])
    ended, times = job.await_end(), jobs.times_in(job.call(GET))

    balances = [jobs.balance_in(project.call(ESTIMATE))]
    for _ in range(2):
        replies.append(project.call(SUBMIT, arguments))
        shown = job.call(GET)
        assert plain(shown[jobs.STATE]) == ended, "the job not to run again"
        assert times.items() <= jobs.times_in(shown).items(), "the times of the job's one run"
        balances.append(jobs.balance_in(project.call(ESTIMATE)))

    _assert_one_job(project, replies, before)
    assert not _falls_evenly(balances), "one charge"
    assert not _falls_evenly([jobs.balance_in(each) for each in replies[1:]]), "one charge"
    if any(each.refused for each in replies):
        session.advise("A repeat with the same `jobId` is refused, so a client cannot retry an uncertain submit.")


@checks("job.idempotent", tool=SUBMIT)
@pytest.mark.parametrize("how", ["abandoned", "racing"])
def test_uncertain_submit_and_its_repeat_make_one_job(session: Session, how: str) -> None:
    session.need_http("a reply that is thrown away, or calls at the same time")
    project = job_project(session)
    arguments, before = submit_arguments(project), _usage(project)
    sent = {**arguments, "generation": project.current_generation()}

    if how == "abandoned":
        project.call(SUBMIT, sent, mode="abandon")
        replies = [project.call(SUBMIT, sent) for _ in range(2)]
    else:
        replies = race(session, 3, lambda by, _: project.seen_by(by).call(SUBMIT, sent))

    job = Job(project, arguments["jobId"])
    assert any(each.succeeded for each in replies) or job.await_visible(), "a job"
    job.await_end()
    _assert_one_job(project, replies, before)


@checks("job.authority", tool=JOB_TOOLS, verifies=False)
def test_job_tool_needs_the_execute_scope_and_the_project(session: Session, people: People, tool: Tool) -> None:
    """A viewer lacks runtime authority under any reading. Each caller that the target has is tried."""
    scopes = [each for each in SCOPES if each != "execute"]
    missing: list[NoFixture] = []

    def available(make: Callable[[], Connection]) -> Connection | None:
        try:
            return make()
        except NoFixture as cause:
            missing.append(cause)
            return None

    has_grants = session.control.has("connections")
    limited = available(lambda: people.granted(scopes=scopes) if has_grants else people.granted("read_only"))
    viewer = available(lambda: people.colleague("viewer").connection)
    callers = {"a grant without the execute scope": limited, "a member without runtime authority": viewer}
    with suppress(NoFixture):
        callers["a user of another organization"] = people.outsider()
    if not any(callers.values()):
        raise missing[0]
    spare = session.kept(ReusableCall).of(tool)
    if viewer and spare.project:
        people.member(spare.project, "viewer").do("workspaces.get")

    for who, caller in callers.items():
        assert caller is None or spare.send(by=caller).refused, f"a refusal of {who}"

    spare.assert_unchanged()
    if missing:
        raise missing[0]


def _stopped_with_a_job(project: Project) -> tuple[Project, dict[str, Any]]:
    """The project, and arguments for the job tools from while it ran."""
    jobs.save_design(project)
    estimates.prepare_runtime(project)
    job = jobs.submitted(project)
    job.try_result()
    uris = job.uris()
    saved = {"jobId": job.id, "uri": uris[0] if uris else "none", "submit": submit_arguments(project)}
    _stop(project)
    return project, saved


def _stop(project: Project) -> None:
    if not estimates.has_no_runtime(project):
        runtime.ensure_stopped(project)
    elif runtime.phase(project) != "down":
        raise Untested("the runtime neither starts nor is down", remedy="let the test account's runtimes start")


@checks("job.no-start", tool=JOB_TOOLS, verifies=False)
def test_job_tool_starts_no_stopped_project(session: Session, tool: Tool) -> None:
    project, saved = prepared(session, _stopped_with_a_job)
    arguments = {name: saved[name] for name in ("jobId", "uri") if name in tool.input_schema["properties"]}
    if tool.short == SUBMIT:
        estimate = project.call(ESTIMATE)
        arguments = submit_arguments(project, estimate) if estimate.succeeded else saved["submit"]
        _stop(project)
    starts = runtime.starts(project)

    reply = project.call(tool, arguments)

    assert reply.refused or reply.ok
    has_started = session.pace.watch(lambda: runtime.phase(project) != "down")
    if has_started:
        blame_a_starting_read(session)
    assert not has_started, "the runtime to stay stopped"
    assert runtime.starts(project) == starts, "no start"
