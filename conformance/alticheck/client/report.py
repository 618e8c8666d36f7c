"""A client's report, in the format that servers get."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime

from alticheck import __version__
from alticheck.client.evidence import Evidence
from alticheck.client.scenario import all_scenarios
from alticheck.client.verdicts import CLIENT_CLAUSES, ELSEWHERE, checks_of, session_id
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
    run.known_checks = sorted(_not_looked_for(run, runs) - {check.id for check in checks})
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


def _not_looked_for(run: model.Run, runs: list[Evidence]) -> set[str]:
    """The ids of checks that other journals could give, and that a baseline may therefore name."""
    ids = all_scenarios().keys() - {each.brief.name for each in runs}
    if ids:
        ids |= {ELSEWHERE + clause for clause in CLIENT_CLAUSES}
    if run.transport == "journal":
        ids |= {session_id(clause, tool) for clause in CLIENT_CLAUSES for tool in (None, "", *TOOLS)}
    return ids
