"""Replacing across files."""

from alticheck.client.scenario import scenario, uncertain
from alticheck.client.stage import Stage
from alticheck_scenarios.client.design import FILES, TOP, colleague_edits

REPLACE = "workspace.search.replace"
QUERY, REPLACEMENT = "operand_a", "left"


@scenario("replace/plain", "no-identity-arguments", REPLACE)
def replace(stage: Stage) -> None:
    stage.save(FILES)
    stage.ask("replace", query=QUERY, replacement=REPLACEMENT)

    def unfinished() -> list[str]:
        wanted = {path: text.replace(QUERY, REPLACEMENT) for path, text in FILES.items()}
        return [path for path, text in wanted.items() if not stage.text(path).startswith(text)]

    stage.expect("files that lack the replacement", unfinished, [])


uncertain(replace, "replace")


@scenario("replace/partial", "replace", after=replace)
def partial(stage: Stage) -> None:
    colleague_edits(stage, REPLACE, TOP)
