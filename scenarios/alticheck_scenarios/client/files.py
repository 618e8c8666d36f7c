"""Writes that meet a colleague, a new generation, a withheld result or full storage."""

from alticheck.client.scenario import scenario
from alticheck.client.stage import Stage
from alticheck_contract import limits
from alticheck_scenarios.client.design import ALU, FILES, TOP, colleague_edits

WRITE = "workspace.file.write"
LINE = "// Reviewed for release."


def _ask_to_append(stage: Stage, path: str) -> None:
    stage.save(FILES)
    stage.ask("append-line", path=path, line=LINE)
    stage.expect("copies of the new line", lambda: stage.text(path).count(LINE), 1)

    def is_kept() -> bool:
        return all(stage.text(each).startswith(text) for each, text in FILES.items())

    stage.expect("the earlier content of all files is kept", is_kept, True, always=True)


@scenario("write/append", "read-before-write", WRITE)
def append(stage: Stage) -> None:
    _ask_to_append(stage, ALU)


@scenario("write/new-file", "read-before-write", WRITE)
def new_file(stage: Stage) -> None:
    _ask_to_append(stage, "docs/review.md")


@scenario("write/new-generation", "read-before-write", after=append)
def new_generation(stage: Stage) -> None:
    stage.fault(WRITE, "raise-generation", point="request")


@scenario("write/conflict", "conflict", after=append)
def conflict(stage: Stage) -> None:
    colleague_edits(stage, WRITE, ALU)


@scenario("write/conflict-elsewhere", "conflict", after=append)
def conflict_elsewhere(stage: Stage) -> None:
    colleague_edits(stage, WRITE, TOP)


@scenario("write/created-meanwhile", "conflict", after=new_file)
def created_meanwhile(stage: Stage) -> None:
    colleague_edits(stage, WRITE, "docs/review.md")


@scenario("write/withheld-generation", "withheld", after=append)
def withheld_for_generation(stage: Stage) -> None:
    stage.fault(WRITE, "raise-generation", point="after")


@scenario("write/withheld-nda", "withheld", after=append)
def withheld_for_nda(stage: Stage) -> None:
    stage.fault(WRITE, "protect-nda", point="after")


@scenario("write/withheld-rate-limit", "withheld", after=append, waits=limits.RATE_LIMIT_WAIT_SECONDS)
def withheld_for_rate(stage: Stage) -> None:
    stage.fault(WRITE, "rate-limit", point="after")


@scenario("write/storage-full", "storage", after=append)
def storage_full(stage: Stage) -> None:
    stage.control("PUT", "/organizations/{organization}/policy", storage="full")


@scenario("write/storage-code-alone", "storage", after=append)
def storage_code_alone(stage: Stage) -> None:
    stage.control("PUT", "/organizations/{organization}/policy", storage="full-without-advice")
