"""Declarations of the runtime tools."""

from collections.abc import Callable
from functools import partial

from alticheck.json_types import Arguments
from alticheck.resources import runtime
from alticheck.resources.files import Project
from alticheck.resources.runtime import GET, PROVISION, RESUME, STOP
from alticheck.resources.runtime_projects import cycling_project, unprovisioned_project
from alticheck.resources.session import Session
from alticheck.topics.runtime.inertness import blame_a_starting_read, none_unprovisioned
from alticheck.topics.terminals.tools import runtime_read
from alticheck.topics.valid_calls import ValidCall, declare

declare(GET)(partial(runtime_read, GET))


def _starts_from_now(project: Project) -> Callable[[], int] | None:
    before = runtime.starts(project)
    return None if before is None else lambda: (runtime.starts(project) or 0) - before


def _lifecycle_call(
    project: Project, arguments: Arguments, applied: Callable[[], int] | None = None, invisible: bool = False
) -> ValidCall:
    at_rest, verify = partial(runtime.at_rest, project), partial(blame_a_starting_read, project.session)
    return ValidCall(
        project, arguments, state=at_rest, applied=applied, invisible=invisible, verify_readers=verify, settle=at_rest
    )


def _provisions_what_runs(session: Session) -> bool:
    project = unprovisioned_project(session)
    return project.call(PROVISION, runtime.new_operation(project, PROVISION)).ok


@declare(PROVISION, clause="runtime.idempotent")
def provision(session: Session) -> ValidCall:
    project = unprovisioned_project(session)
    runs = runtime.phase(project) == "running"
    if runs and not session.kept(_provisions_what_runs):
        raise none_unprovisioned(session)
    applied = None if runs else _starts_from_now(project)
    return _lifecycle_call(project, runtime.new_operation(project, PROVISION), applied=applied, invisible=runs)


@declare(STOP, clause="runtime.idempotent")
def stop(session: Session) -> ValidCall:
    project = cycling_project(session)
    runtime.ensure_running(project)
    return _lifecycle_call(project, runtime.new_operation(project, STOP))


@declare(RESUME, clause="runtime.idempotent")
def resume(session: Session) -> ValidCall:
    project = cycling_project(session)
    operation = runtime.stopped_with_id(project)
    return _lifecycle_call(project, {"operationId": operation}, applied=_starts_from_now(project))
