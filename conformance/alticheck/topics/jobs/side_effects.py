"""Whether saving something makes the server fetch files or start a job, at once or a little later."""

from collections.abc import Callable
from contextlib import suppress

from alticheck.outcomes import Blocked, NoFixture, Untested, Violation
from alticheck.resources.files import Project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.blame import Suspect, blame
from alticheck.topics.jobs import driver as jobs
from alticheck.topics.jobs.estimates import SUBMIT


def has_side_effect(project: Project, act: Callable[[Project], object], look: Callable[[Project], object]) -> bool:
    """Whether `act` changes what `look` sees of a new project.

    The set-up may have late effects too. So a change counts only if it recurs in a project that has stopped changing.
    """
    session = project.session

    def changes(each: Project, action: Callable[[Project], object] = lambda _: None) -> bool:
        before = look(each)
        action(each)
        return bool(session.pace.watch(lambda: look(each) != before))

    if not changes(project, act):
        return False
    other = session.kept(Scratch).fresh()
    changes(other)
    if changes(other) and changes(other):
        raise Blocked("a new project keeps changing by itself")
    return changes(other, act)


def jobs_started(project: Project) -> int | None:
    """None without the control `usage`: no tool lists a project's jobs."""
    control = project.session.control
    return control.jobs_started(project.id) if control.has("usage") else None


def time_a_job(session: Session) -> None:
    """Measure how long the shared job takes to be counted, so that `pace.watch` waits long enough."""
    if session.control.has("usage") and session.guard.allows("execute") and session.offers(SUBMIT):
        session.kept(_time_a_job)


def _time_a_job(session: Session) -> None:
    with suppress(Blocked, Untested, Violation):  # a broken job tool is for its own checks to report
        project, pace = jobs.shared_job(session).project, session.pace
        slept = pace.slept
        if pace.poll(lambda: jobs_started(project), "a job to be counted"):
            pace.note_start(SUBMIT, pace.slept - slept)


def _starts_jobs(session: Session, tool: str) -> bool:
    return has_side_effect(session.kept(Scratch).fresh(), jobs.save_design, jobs_started)


def blame_a_write(session: Session) -> None:
    """Before a job tool fails for a job that it did not start: saving the sources may have done so."""
    if session.control.has("usage"):
        blame(
            session, [Suspect("workspace.file.write", "file.no-analysis", _starts_jobs)], expected="no job", got="one"
        )


def need_to_see_jobs(session: Session) -> None:
    if not session.control.has("usage"):
        raise NoFixture("a job that started would not show", remedy="give the control `usage` (--control-url)")
