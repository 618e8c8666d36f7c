"""Reports built straight from the model."""

from alticheck_contract.clauses import CLAUSES
from alticheck_contract.tools import TOOLS
from alticheck_reports.gate import conclude
from alticheck_reports.model import Check, Latency, Report, Run, Step, Summary, Tool

READ = "altifigence.workspace.file.read"
WRITE = "altifigence.workspace.file.write"


def check(check_id, verdict="pass", tool=READ, **fields):
    fields = {"clauses": ["read.continuation"], "verified": verdict == "pass", **fields}
    return Check(id=check_id, tool=tool, verdict=verdict, **fields)


def run_of(*checks, tools=None, baseline=None, **run):
    report = Report(
        run=Run(**{"permissions": ["all"], **run}),
        summary=Summary(),
        tools=tools or {each.tool: Tool(topic="files") for each in checks if each.tool},
        checks=list(checks),
        clauses={"read.continuation": "The chunks join to the saved content."},
    )
    conclude(report, baseline)
    return report


def full_run():
    """Every tool of the contract, with a passing check for each clause that binds it."""
    tools = {
        tool.name: Tool(
            topic=tool.topic,
            input_schema=tool.input_schema,
            latency=Latency(calls=40, median_ms=2.0, p95_ms=4.5, max_ms=9.0),
        )
        for tool in TOOLS.values()
    }
    checks = []
    for clause in CLAUSES.values():
        for tool in () if clause.binds_clients else clause.tools:
            tools[tool.name].clauses.append(clause.id)
            checks.append(check(f"{clause.id.replace('.', '/')}[{tool.short}]", tool=tool.name, clauses=[clause.id]))
    run = Run(
        target="http://127.0.0.1:8080/mcp",
        transport="http",
        server_name="example-cloud",
        server_version="1.1.1",
        started="2026-01-05T10:00:00Z",
        seed=7,
        depth="standard",
        permissions=["all"],
    )
    clauses = {clause.id: clause.text for clause in CLAUSES.values()}
    report = Report(run=run, summary=Summary(calls=9120, seconds=14.2), tools=tools, checks=checks, clauses=clauses)
    conclude(report, None)
    return report


def _change(target, **fields):
    for name, value in {"verified": False, **fields}.items():
        setattr(target, name, value)


def failing_run():
    report = full_run()
    for each in report.checks:
        if each.clauses == ["read.utf16-chunks"]:
            _change(
                each,
                verdict="fail",
                sent='offset=2 on a file that starts "😀ab"',
                expected='a chunk that starts "ab"',
                got='"b" (the offset seems to count code points)',
                rerun=f"alticheck check --seed 7 --check '{each.id}'",
                transcript=[Step(tool=READ, caller="owner", sent='{"offset": 2}', got='{"content": "b"}', at=0.01)],
            )
        elif each.clauses == ["access.unknown-arguments"] and ".git." in each.tool:
            _change(each, verdict="fail", sent="an argument named colour", expected="a refusal", got="success")
        elif each.clauses[0].startswith("replace."):
            _change(each, verdict="blocked", needs=READ, message="reading the file back failed")
        elif each.clauses == ["nda.final-check"]:
            _change(each, verdict="untested", message="NDA cannot be flipped in mid-call", remedy="--control-url URL")
        elif each.clauses == ["message.response-size"] and ".search" in each.tool:
            each.advice = ["The whole message is over 128 KiB, though its payload is not."]
    conclude(report, None)
    return report


def read_only_run():
    report = full_run()
    report.run.permissions = None
    for each in report.checks:
        if list(report.tools).index(each.tool) >= 5:
            _change(each, verdict="untested", message="needs a scratch project", remedy="--allow write")
            each.withheld_permission = "write"
    conclude(report, None)
    return report


def client_run():
    report = full_run()
    report.run = Run(subject="client", target="python client.py")
    timeline = [
        Step(tool=READ, sent='{"offset": 0}', got='{"version": "a1", "nextOffset": 16384}'),
        Step(kind="fault", tool=READ, got="a colleague saved the file", at=0.02),
        Step(tool=READ, sent='{"offset": 16384}', got='{"version": "b2", "nextOffset": null}', at=0.03),
    ]
    for tool in report.tools.values():
        tool.clauses = []
    clauses = [clause for clause in CLAUSES if clause.startswith("client.") and clause != "client.ai-key"]
    report.checks = [check(each.replace(".", "/"), clauses=[each], transcript=timeline) for each in clauses]
    _change(report.checks[3], verdict="fail", expected="a new read from offset 0", got="chunks of two versions joined")
    conclude(report, None)
    return report


HOSTILE = (
    "\n::error::a\r::stop-commands::b ##[error]c \x1b[2J\x00\x07\x9b\u202e\ud83d\uffff"
    "\"'></script><img src=x onerror=alert(1)>]]>&amp; ``` ` \\| | [d](http://e.example) @f"
    "\n```\n# g\n<script>alert(1)</script>"
)


def hostile_run(verdicts=("fail", "blocked", "untested", "pass"), subject="server"):
    """Every string that a server or a user could reach holds HOSTILE."""
    text = dict.fromkeys(("message", "sent", "expected", "got", "remedy", "rerun"), HOSTILE)
    steps = [Step(tool=HOSTILE, caller=HOSTILE, sent=HOSTILE, got=HOSTILE)]
    checks = [
        check(f"{number}{HOSTILE}", verdict, HOSTILE, clauses=[HOSTILE], advice=[HOSTILE], transcript=steps, **text)
        for number, verdict in enumerate(verdicts)
    ]
    run = dict.fromkeys(("target", "server_name", "server_version", "label", "revision", "started"), HOSTILE)
    tool = Tool(topic=HOSTILE, input_schema={"properties": {HOSTILE + verdicts[0]: {"maximum": float("nan")}}})
    report = run_of(*checks, tools={HOSTILE: tool}, problems=[HOSTILE], selection=[HOSTILE], subject=subject, **run)
    report.clauses = {HOSTILE: HOSTILE}
    report.dialect = {HOSTILE: HOSTILE + verdicts[0]}
    return report
