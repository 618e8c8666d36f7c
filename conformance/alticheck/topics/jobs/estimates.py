"""Estimating and submitting a job.

The contract does not say where an estimate holds the ids that a submit needs, nor whether jobs need a running runtime.
The first submit finds out both by trial.
"""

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

IdChoice = dict[str, tuple[Path, object]]
"""For each id argument of a submit, a value from the estimate and its path. The path is empty once it is known."""


class ObservedJobs:
    """What this worker has learnt about the server's jobs."""

    def __init__(self, session: Session) -> None:
        self.prepare_runtime: Callable[[Project], None] | None = ensure_running
        """Starts or stops the runtime, whichever jobs need. None if jobs run although no runtime can be started."""
        self.failed_starts: dict[str, Exception] = {}
        """By project id, why `prepare_runtime` failed. It is not tried again there."""
        self.ran_with_a_runtime = False
        self.publishes_nothing = False
        """Whether a job had a result, but never showed an artifact or a finished publication."""
        self.working_tools: set[str] = set()
        self.manifests: dict[str, str] = {}
        """By job id, for each job that may have been submitted."""
        self.shared: dict[tuple[str, int], str] = {}
        """By project id and generation, the id of the job that checks share."""
        self.finished: set[str] = set()
        """The shared jobs whose result has been waited for."""


def prepare_runtime(project: Project) -> None:
    """A failure is only noted: jobs may work on a server whose runtimes do not start."""
    observed = project.session.kept(ObservedJobs)
    if observed.prepare_runtime and project.id not in observed.failed_starts:
        try:
            observed.prepare_runtime(project)
        except (Untested, Blocked, Violation) as cause:
            observed.failed_starts[project.id] = cause


def has_no_runtime(project: Project) -> bool:
    observed = project.session.kept(ObservedJobs)
    return observed.prepare_runtime is None or project.id in observed.failed_starts


def blame_a_failed_start(project: Project) -> None:
    """Raise the reason why the runtime did not start, if it did not: this server's jobs may need one."""
    if cause := project.session.kept(ObservedJobs).failed_starts.get(project.id):
        raise cause


def note_completed_job(project: Project) -> None:
    """If a job completed although the runtime did not start, stop trying to start runtimes for jobs."""
    observed = project.session.kept(ObservedJobs)
    if isinstance(observed.failed_starts.get(project.id), Blocked) and not observed.ran_with_a_runtime:
        observed.prepare_runtime = None
        observed.failed_starts.clear()
    observed.ran_with_a_runtime |= not has_no_runtime(project)


def _try_stopping(project: Project) -> bool:
    try:
        ensure_stopped(project)
    except (Untested, Blocked):
        return False
    return True


def _try_running_or_stopped(project: Project, tool: str, attempt: Callable[[], Reply]) -> Reply:
    """If a tool that has never worked is refused, try it with the runtime stopped: some servers need that."""
    observed = project.session.kept(ObservedJobs)
    reply = attempt()
    if reply.refused:
        blame_a_failed_start(project)
    if reply.refused and tool not in observed.working_tools and observed.prepare_runtime is ensure_running:
        if _try_stopping(project) and project.call(ESTIMATE).succeeded and (again := attempt()).succeeded:
            observed.prepare_runtime, reply = ensure_stopped, again
        prepare_runtime(project)
    if reply.succeeded:
        observed.working_tools.add(tool)
    return reply


def try_estimate(project: Project) -> Reply:
    return _try_running_or_stopped(project, ESTIMATE, lambda: project.call(ESTIMATE))


def _has_a_number(data: object) -> bool:
    others = (value for path, value in places(data) if not is_named(path, ("generation", "*version", "*id")))
    return any(type(each) in (int, float) or kinds.matching(r"\D{0,4}\d[\d.,]*\D{0,12}")(each) for each in others)


def shows_costs(estimate: Reply) -> bool:
    """Whether some number could be a cost. If no field is named like one, each listed offer needs a number."""
    found = list(places(estimate.data))
    lists = [value for path, value in found if kinds.array(value) and is_named(path, ("offers",))]
    if not lists or any(is_named(path, _ABOUT_COST) for path, _ in found):
        return _has_a_number(estimate.data)
    return all(map(_has_a_number, lists[0]))


def _missing_part(estimate: Reply) -> Violation | None:
    """What the estimate clearly lacks, which would explain why every submit was refused."""
    found, unlocated = list(places(estimate.data)), _unlocated_ids(_with_first_offer(estimate))
    if IDS["offerId"] in unlocated and any(value == [] and is_named(path, ABOUT_OFFERS) for path, value in found):
        return Violation(tool_named(ESTIMATE), "job.estimate", expected="offers", got="an empty list")
    policy = [IDS["expectedPolicyId"], IDS["expectedPolicyVersion"]]
    if unlocated == policy and not any(value and _ABOUT_POLICY.search(".".join(path)) for path, value in found):
        return Violation(tool_named(ESTIMATE), "job.estimate", expected="the usage policy", got="none")
    return None


def needs_trial(estimate: Reply) -> bool:
    """Whether only a submit can tell that the estimate holds all the ids."""
    return bool(_unlocated_ids(_with_first_offer(estimate)))


def _first_items(data: object) -> object:
    if isinstance(data, list):
        return _first_items(data[0]) if data else None
    return {key: _first_items(each) for key, each in data.items()} if isinstance(data, dict) else data


def _with_first_offer(estimate: Reply) -> Node:
    """The estimate with each list cut to its first item, so that a path leads into an offer too."""
    return Node(_first_items(estimate.data), estimate.tool, estimate.dialect, estimate.sent)


def _candidates(estimate: Node, argument: str) -> list[tuple[Path, object]]:
    field, hints = IDS[argument], _HINTS[argument]
    if estimate.knows(field):
        return [((), estimate[field])]
    found = estimate.candidates(field)
    if named := [each for each in found if is_named(each[0], field.names)]:
        return named[:2]
    found.sort(key=lambda each: next((n for n, hint in enumerate(hints) if is_named(each[0], (hint,))), len(hints)))
    return found[:_MOST_CANDIDATES]


def _id_choices(estimate: Node) -> Iterator[IdChoice]:
    """The ways to take a submit's ids from an estimate, likeliest first."""
    ranked = product(*(list(enumerate(_candidates(estimate, argument))) for argument in IDS))
    for choice in sorted(ranked, key=lambda each: sum(rank for rank, _ in each)):
        paths = [path for _, (path, _) in choice if path]
        if len(paths) == len(set(paths)):
            yield dict(zip(IDS, (place for _, place in choice), strict=True))


def _unlocated_ids(estimate: Node) -> list[Field]:
    return [
        field
        for field in IDS.values()
        if not estimate.knows(field) and not any(is_named(path, field.names) for path, _ in estimate.candidates(field))
    ]


def _arguments(project: Project, estimate: Reply, choice: IdChoice) -> dict[str, Any]:
    manifest = estimate.get(MANIFEST) if estimate.knows(MANIFEST) else None
    if manifest is None:
        manifest = project.manifest if estimate.learn(MANIFEST, project.manifest) else estimate.get(MANIFEST)
    ids = {argument: value for argument, (_, value) in choice.items()}
    ids["offerId"] = cheapest_offer(project.session, estimate, ids["offerId"])
    job_id = str(uuid.uuid4())
    manifest = project.session.kept(ObservedJobs).manifests[job_id] = manifest or project.manifest
    return {"manifestVersion": manifest, "jobId": job_id, **ids}


def try_submit(project: Project) -> Reply:
    """Estimate, and submit the cheapest offer. The first time, this finds out which values are the ids."""

    def attempt() -> Reply:
        estimate = try_estimate(project).require()
        offer, refusals = _with_first_offer(estimate), []
        for choice in islice(_id_choices(offer), _MOST_TRIALS):
            reply = project.call(SUBMIT, _arguments(project, estimate, choice))
            if reply.succeeded:
                for argument, (path, _) in choice.items():
                    if path:
                        offer.remember(IDS[argument], path)
            if not reply.refused:
                return reply
            if reply.error and _NO_CREDIT.search(reply.error.text):
                raise Untested("the account has no credit for a job", remedy="use an account with credit")
            refusals.append(reply)
        missing = _missing_part(estimate)
        causes[:] = [missing] if missing else [offer.not_found(field) for field in _unlocated_ids(offer)]
        if not refusals:
            raise causes[0] if causes else offer.not_found(IDS["offerId"])
        return refusals[0]

    causes: list[Blocked | Violation] = []
    reply = _try_running_or_stopped(project, SUBMIT, attempt)
    if reply.refused and causes:
        raise causes[0]
    return reply


def submit_arguments(project: Project, estimate: Reply | None = None) -> dict[str, Any]:
    """The arguments for a new job, from a new estimate unless one is given. The first use submits a trial job."""
    if SUBMIT not in project.session.kept(ObservedJobs).working_tools:
        try_submit(project).require()
    estimate = estimate or project.do(ESTIMATE)
    offer = _with_first_offer(estimate)
    return _arguments(project, estimate, {argument: ((), offer[field]) for argument, field in IDS.items()})
