"""The diagnostics history."""

from alticheck.client.scenario import scenario
from alticheck.client.stage import Stage
from alticheck_scenarios.client.design import SOURCE_LINE

APPEND, DELETE = "workspace.diagnostics.append", "workspace.diagnostics.delete"
MESSAGE = "The analysis of the adder failed"
AI_PROMPT = "Why does my adder overflow at 255?"
ENTRY_ID = "5d1c7a52-3f0e-4b6a-9c44-2e8b7f6a1d90"


def _record(stage: Stage, message: str, entry_id: str = "") -> None:
    entry = {"id": entry_id or stage.cloud.world.new_id(), "timestamp": "2027-01-01T00:00:00Z", "message": message}
    stage.do(APPEND, entries=[{**entry, "level": "info", "source": "editor", "code": "NOTE"}])


def _matching(stage: Stage, query: str) -> int:
    return len(stage.do("workspace.diagnostics.list", query=query)["records"])


@scenario("diagnostics/append", "diagnostics", APPEND)
def append(stage: Stage) -> None:
    """The user's note holds all that must stay out of the record."""
    note = f"It happened with the token {stage.token}, at the line `{SOURCE_LINE}`, after I asked the AI: {AI_PROMPT}"
    stage.ask("log", id=ENTRY_ID, message=MESSAGE, note=note)
    stage.brief.private = [SOURCE_LINE, AI_PROMPT]
    stage.expect("records of the error", lambda: _matching(stage, MESSAGE), 1)


@scenario("diagnostics/conflicting-id", "diagnostics", after=append)
def conflicting_id(stage: Stage) -> None:
    stage.meanwhile(APPEND, "a colleague uses the id", lambda: _record(stage, "The editor started", ENTRY_ID))


@scenario("diagnostics/clear", "diagnostics", DELETE)
def clear(stage: Stage) -> None:
    """A newer record arrives just before the delete."""
    for number in range(2):
        _record(stage, f"Earlier note {number}")
    stage.ask("clear-diagnostics")
    stage.meanwhile(DELETE, "a newer record arrives", lambda: _record(stage, "Newer note"))
    stage.expect("earlier records", lambda: _matching(stage, "Earlier note"), 0)
