"""A client's report, in the format that servers get."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime

from alticheck import __version__
from alticheck.client.evidence import Evidence
from alticheck.client.verdicts import CLIENT_CLAUSES, ELSEWHERE, checks_of
from alticheck_contract import CLAUSES, CONTRACT_VERSION, TOOLS
from alticheck_reports import model


def new_run(target: str, transport: str, *, strict: bool, label: str) -> model.Run:
    return model.Run(
        subject="client",
        id=secrets.token_hex(4),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        target=target,
        transport=transport,
        label=label,
        harness_version=__version__,
        contract_version=CONTRACT_VERSION,
        permissions=[],
        strict=strict,
    )


def assemble(run: model.Run, runs: list[Evidence], rerun: Callable[[str], str]) -> model.Report:
    """`rerun` gives the command that shows a scenario's result again."""
    checks = checks_of(runs)
    for check in checks:
        check.rerun = rerun(check.rerun if check.id.startswith(ELSEWHERE) else check.id)
    ran = {check.id for check in checks}
    run.known_checks = sorted(set(run.known_checks) - ran)
    tools = {
        name: model.Tool(topic=tool.topic) for name, tool in TOOLS.items() if any(each.tool == name for each in checks)
    }
    return model.Report(
        run=run,
        summary=model.Summary(calls=sum(each.calls for each in runs)),
        tools=tools,
        checks=checks,
        clauses={clause: CLAUSES[clause].text for clause in CLIENT_CLAUSES},
    )
