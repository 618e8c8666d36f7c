"""Valid calls of the runtime tools."""

from collections.abc import Callable
from typing import Any

from alticheck.resources import runtime
from alticheck.resources.existing import any_project
from alticheck.resources.files import Project
from alticheck.resources.runtime import GET, PROVISION, RESUME, STATUS, STOP
from alticheck.resources.runtime_projects import cycling_project, running_project, unprovisioned_project
from alticheck.resources.session import Session
from alticheck.topics.runtime.inertness import blame_a_starting_read, none_unprovisioned
from alticheck.topics.valid_calls import ValidCall, recipe


def _watching(session: Session, tool: str) -> ValidCall:
    """A server may have nothing to show of a runtime that was never provisioned."""
    project = any_project(session)
    has_nothing = project.call(tool).refused
    return ValidCall(running_project(session) if has_nothing else project)


@recipe(GET)
def get(session: Session) -> ValidCall:
    return _watching(session, GET)


@recipe(STATUS)
def status(session: Session) -> ValidCall:
    return _watching(session, STATUS)


def _starts_from_now(project: Project) -> Callable[[], int] | None:
    before = runtime.starts(project)
    return None if before is None else lambda: (runtime.starts(project) or 0) - before


def _lifecycle_call(project: Project, arguments: dict[str, Any], **more: Any) -> ValidCall:
    return ValidCall(
        project,
        arguments,
        state=lambda: runtime.at_rest(project),
        verify_readers=lambda: blame_a_starting_read(project.session),
        **more,
    )


def _provisions_what_runs(session: Session) -> bool:
    project = unprovisioned_project(session)
    return project.call(PROVISION, runtime.new_operation(project, PROVISION)).ok


@recipe(PROVISION)
def provision(session: Session) -> ValidCall:
    project = unprovisioned_project(session)
    runs = runtime.phase(project) == "running"
    if runs and not session.kept(_provisions_what_runs):
        raise none_unprovisioned(session)
    applied = None if runs else _starts_from_now(project)
    return _lifecycle_call(project, runtime.new_operation(project, PROVISION), applied=applied, invisible=runs)


@recipe(STOP)
def stop(session: Session) -> ValidCall:
    project = cycling_project(session)
    runtime.ensure_running(project)
    return _lifecycle_call(project, runtime.new_operation(project, STOP))


@recipe(RESUME)
def resume(session: Session) -> ValidCall:
    project = cycling_project(session)
    operation = runtime.stopped_with_id(project)
    return _lifecycle_call(project, {"operationId": operation}, applied=_starts_from_now(project))
