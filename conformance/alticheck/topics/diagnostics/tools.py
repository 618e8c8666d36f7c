"""Declarations of the diagnostics tools."""

from alticheck.resources.existing import any_project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.diagnostics.driver import APPEND, DELETE, LIST, History
from alticheck.topics.valid_calls import ValidCall, declare

_CONTENT = "canary that only this history holds"


@declare(LIST)
def list_records(session: Session) -> ValidCall:
    project, content = any_project(session), None
    if session.guard.owns(project.id) and session.offers(APPEND):
        content = History(project).add(message=_CONTENT).message
    return ValidCall(project, {"limit": 30}, content=content)


@declare(APPEND, clause="diagnostics.idempotent")
def append(session: Session) -> ValidCall:
    history = History(session.kept(Scratch).shared())
    entry = history.entry()
    return ValidCall(
        history.project,
        {"entries": [history.render(entry)]},
        state=history.listed,
        applied=lambda: history.listed().count(entry.id),
    )


@declare(DELETE, clause="diagnostics.watermark")
def delete(session: Session) -> ValidCall:
    history = History(session.kept(Scratch).shared())
    history.add()
    return ValidCall(history.project, {"throughSequence": history.watermark()}, state=history.listed)
