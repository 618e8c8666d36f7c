"""Estimates, and the arguments of a submit that come from one. Their names and nesting are open."""

import re
import uuid
from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import Any

from alticheck.calls.reply import Reply
from alticheck.dialect import Field, Node, kinds
from alticheck.dialect.fields import Path, is_named
from alticheck.outcomes import Blocked, Untested, Violation
from alticheck.resources.files import Project
from alticheck.resources.runtime import ensure_running, ensure_stopped
from alticheck.resources.runtime_states import places
from alticheck.resources.session import Session
from alticheck.topics.jobs.offers import ABOUT_OFFERS, cheapest_offer
from alticheck_contract import tool_named

ESTIMATE, SUBMIT = "workspace.jobs.estimate", "workspace.jobs.submit"

_NO_IDS = ("projectid", "generation", "*manifest*", "*at", "currency", "unit", "operation", "description", "path*")
_id = kinds.matching(r"\S+")
MANIFEST = Field("manifest", kinds.sha256, ("manifestversion", "*manifest*", "manifest.*"))
IDS = {
    "estimateId": Field("estimate", _id, ("estimateid", "estimate.id", "quoteid", "quote.id"), _NO_IDS),
    "offerId": Field("offer", _id, ("offerid", "*offer*.id", "*offerid*"), _NO_IDS),
    "expectedPolicyId": Field("policy", _id, ("*policyid", "*policy.id"), _NO_IDS),
    "expectedPolicyVersion": Field(
        "policy-version", kinds.scalar, ("*policyversion", "*policy.version", "*policy.rev*", "*policyrev*"), _NO_IDS
    ),
}
_HINTS = {
    "estimateId": ("*estimate*", "*quote*", "id", "*id", "*ref*", "*token"),
    "offerId": ("*offer*.*", "*option*.*id", "*option*.*", "*id", "*ref*", "key"),
    "expectedPolicyId": ("*policy*", "*policy*.*id", "*policy*.*", "*terms*.*", "*id"),
    "expectedPolicyVersion": ("*ver*", "*rev*", "*policy*.*", "*policy*", "*terms*.*"),
}
_ABOUT_POLICY = re.compile(r"polic|terms|usage|agree|condition|rule", re.I)
_ABOUT_COST = ("*cost*", "*price*", "*credit*", "*amount*", "*charge*", "*fee*", "*total*")
_MOST_CANDIDATES = 5
_MOST_TRIALS = 60
_NO_CREDIT = re.compile(r"insufficient.?(?:credit|balance|fund)|(?:no|out.?of).?credit|payment.?required", re.I)

Posture = Callable[[Project], None]


class Terms:
    """What this worker has learnt about the server's jobs."""

    def __init__(self, session: Session) -> None:
        self.posture: Posture | None = ensure_running
        """Brings the runtime into the phase in which jobs are taken. None if they are taken where none can start."""
        self.failed_starts: dict[str, Exception] = {}
        """By project id, why its runtime could not be brought there. No second start is sent."""
        self.has_run_beside_a_runtime = False
        self.result_is_all = False
        """Whether a job's result has come, and no artifact or end of publication has followed it."""
        self.proven: set[str] = set()
        self.manifests: dict[str, str] = {}
        """By the id of each job that may have been submitted."""


def arrange(project: Project) -> None:
    """The lifecycles of jobs and of the runtime are separate: where no runtime can be started, jobs may work."""
    terms = project.session.kept(Terms)
    if terms.posture and project.id not in terms.failed_starts:
        try:
            terms.posture(project)
        except (Untested, Blocked, Violation) as cause:
            terms.failed_starts[project.id] = cause


def has_no_runtime(project: Project) -> bool:
    terms = project.session.kept(Terms)
    return terms.posture is None or project.id in terms.failed_starts


def blame_a_failed_start(project: Project) -> None:
    """Before a job tool fails in a project whose runtime did not start: this server's jobs may need one."""
    if cause := project.session.kept(Terms).failed_starts.get(project.id):
        raise cause


def note_ended_job(project: Project) -> None:
    """If jobs run where the runtime would not start, no further project is sent a start."""
    terms = project.session.kept(Terms)
    if isinstance(terms.failed_starts.get(project.id), Blocked) and not terms.has_run_beside_a_runtime:
        terms.posture = None
        terms.failed_starts.clear()
    terms.has_run_beside_a_runtime |= not has_no_runtime(project)


def _takes_a_stop(project: Project) -> bool:
    try:
        ensure_stopped(project)
    except (Untested, Blocked):
        return False
    return True


def _in_either_posture(project: Project, tool: str, attempt: Callable[[], Reply]) -> Reply:
    """Jobs may need a running runtime, or not tolerate one."""
    terms = project.session.kept(Terms)
    reply = attempt()
    if reply.refused:
        blame_a_failed_start(project)
    if reply.refused and tool not in terms.proven and terms.posture is ensure_running:
        if _takes_a_stop(project) and project.call(ESTIMATE).succeeded and (again := attempt()).succeeded:
            terms.posture, reply = ensure_stopped, again
        arrange(project)
    if reply.succeeded:
        terms.proven.add(tool)
    return reply


def try_estimate(project: Project) -> Reply:
    return _in_either_posture(project, ESTIMATE, lambda: project.call(ESTIMATE))


def _has_a_number(data: Any) -> bool:
    others = (value for path, value in places(data) if not is_named(path, ("generation", "*version", "*id")))
    return any(type(each) in (int, float) or kinds.matching(r"\D{0,4}\d[\d.,]*\D{0,12}")(each) for each in others)


def shows_costs(estimate: Reply) -> bool:
    """Whether anything could be a cost: in each offer, where they are plainly listed and no cost stands apart."""
    found = list(places(estimate.data))
    lists = [value for path, value in found if kinds.array(value) and is_named(path, ("offers",))]
    if not lists or any(is_named(path, _ABOUT_COST) for path, _ in found):
        return _has_a_number(estimate.data)
    return all(map(_has_a_number, lists[0]))


def _lacking(estimate: Reply) -> Violation | None:
    """For an estimate none of whose values a submit takes: what it plainly does not hold."""
    found, doubts = list(places(estimate.data)), _in_doubt(_with_first_offer(estimate))
    if IDS["offerId"] in doubts and any(value == [] and is_named(path, ABOUT_OFFERS) for path, value in found):
        return Violation(tool_named(ESTIMATE), "job.estimate", expected="offers", got="an empty list")
    policy = [IDS["expectedPolicyId"], IDS["expectedPolicyVersion"]]
    if doubts == policy and not any(value and _ABOUT_POLICY.search(".".join(path)) for path, value in found):
        return Violation(tool_named(ESTIMATE), "job.estimate", expected="the usage policy", got="none")
    return None


def needs_trial(estimate: Reply) -> bool:
    """Whether only a submit can tell that the estimate holds all the ids."""
    return bool(_in_doubt(_with_first_offer(estimate)))


def _first_items(data: Any) -> Any:
    if isinstance(data, list):
        return _first_items(data[0]) if data else None
    return {key: _first_items(each) for key, each in data.items()} if isinstance(data, dict) else data


def _with_first_offer(estimate: Reply) -> Node:
    """The estimate with each list cut to its first item, so that a path leads into an offer too."""
    return Node(_first_items(estimate.data), estimate.tool, estimate.dialect, estimate.sent)


def _candidates(estimate: Node, argument: str) -> list[tuple[Path, Any]]:
    field, hints = IDS[argument], _HINTS[argument]
    if estimate.knows(field):
        return [((), estimate[field])]
    found = estimate.candidates(field)
    if named := [each for each in found if is_named(each[0], field.names)]:
        return named[:2]
    found.sort(key=lambda each: next((n for n, hint in enumerate(hints) if is_named(each[0], (hint,))), len(hints)))
    return found[:_MOST_CANDIDATES]


def _readings(estimate: Node) -> Iterator[dict[str, tuple[Path, Any]]]:
    """The ways to take a submit's ids from an estimate, likeliest first."""
    ranked = product(*(list(enumerate(_candidates(estimate, argument))) for argument in IDS))
    for choice in sorted(ranked, key=lambda each: sum(rank for rank, _ in each)):
        paths = [path for _, (path, _) in choice if path]
        if len(paths) == len(set(paths)):
            yield dict(zip(IDS, (place for _, place in choice), strict=True))


def _in_doubt(estimate: Node) -> list[Field]:
    return [
        field
        for field in IDS.values()
        if not estimate.knows(field) and not any(is_named(path, field.names) for path, _ in estimate.candidates(field))
    ]


def _arguments(project: Project, estimate: Reply, reading: dict[str, tuple[Path, Any]]) -> dict[str, Any]:
    manifest = estimate.get(MANIFEST) if estimate.knows(MANIFEST) else None
    if manifest is None:
        manifest = project.manifest if estimate.learn(MANIFEST, project.manifest) else estimate.get(MANIFEST)
    ids = {argument: value for argument, (_, value) in reading.items()}
    ids["offerId"] = cheapest_offer(project.session, estimate, ids["offerId"])
    job_id = str(uuid.uuid4())
    manifest = project.session.kept(Terms).manifests[job_id] = manifest or project.manifest
    return {"manifestVersion": manifest, "jobId": job_id, **ids}


def try_submit(project: Project) -> Reply:
    """Estimate, and submit the cheapest offer. The first time, this finds out which values are the ids."""

    def attempt() -> Reply:
        estimate = try_estimate(project).require()
        offer, refusals = _with_first_offer(estimate), []
        for reading in islice(_readings(offer), _MOST_TRIALS):
            reply = project.call(SUBMIT, _arguments(project, estimate, reading))
            if reply.succeeded:
                for argument, (path, _) in reading.items():
                    if path:
                        offer.remember(IDS[argument], path)
            if not reply.refused:
                return reply
            if reply.error and _NO_CREDIT.search(reply.error.text):
                raise Untested("the account has no credit for a job", remedy="use an account with credit")
            refusals.append(reply)
        lacking = _lacking(estimate)
        doubts[:] = [lacking] if lacking else [offer.not_found(field) for field in _in_doubt(offer)]
        if not refusals:
            raise doubts[0] if doubts else offer.not_found(IDS["offerId"])
        return refusals[0]

    doubts: list[Blocked | Violation] = []
    reply = _in_either_posture(project, SUBMIT, attempt)
    if reply.refused and doubts:
        raise doubts[0]
    return reply


def submit_arguments(project: Project, estimate: Reply | None = None) -> dict[str, Any]:
    """For a new job, from a new estimate unless one is given."""
    if SUBMIT not in project.session.kept(Terms).proven:
        try_submit(project).require()
    estimate = estimate or project.do(ESTIMATE)
    offer = _with_first_offer(estimate)
    return _arguments(project, estimate, {argument: ((), offer[field]) for argument, field in IDS.items()})
