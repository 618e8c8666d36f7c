"""One defect fails the tool that has it. Checks of other tools that tripped over it are blocked."""

from alticheck.runner.results import Result
from alticheck_reports import causes


def assign_blame(results: list[Result]) -> None:
    """Concluding the report does this anew, with the baseline and with all shards."""
    causes.blame([each.check for each in results])
