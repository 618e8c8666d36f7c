"""What a run answers for, and where it has no verdict on that."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase

from alticheck_reports import verdicts
from alticheck_reports.model import EVERY_REPLY, Check, Report, Run
from alticheck_reports.text import clip, count, short, some


def selectors(run: Run) -> list[tuple[str, str]]:
    """The `--check` and `--clause` options, each with its value."""
    pairs = (each.replace("=", " ", 1).partition(" ")[::2] for each in run.selection)
    return [(option, value) for option, value in pairs if option in ("--check", "--clause")]


def selects(selector: tuple[str, str], check: Check) -> bool:
    option, value = selector
    if option == "--clause":
        return value in check.clauses
    return value in (check.id, check.id.partition("[")[0], check.id.partition("/")[0])


def is_asked_for(check: Check, run: Run) -> bool:
    """Well-formed replies to set-up calls say nothing about a selection that does not name them."""
    asked = selectors(run)
    return any(selects(each, check) for each in asked) if asked else not check.id.startswith(EVERY_REPLY)


def is_judged_by_check(run: Run) -> bool:
    """Whether the run may rightly hold no tool's successful call."""
    return bool(run.subject == "client" or run.shard or selectors(run))


def without_verdict(report: Report) -> dict[str, list[Check]]:
    """The tools in scope that were not tested, each with the untested checks that say why."""
    if report.run.scope is None:
        return {}
    found = {}
    for name, checks in verdicts.by_tool(report).items():
        if name and report.tools[name].selected and (why := _why_no_verdict(report, name, checks)) is not None:
            found[name] = why
    return found


def _why_no_verdict(report: Report, name: str, checks: list[Check]) -> list[Check] | None:
    if asked := selectors(report.run):
        groups = ([check for check in checks if selects(each, check)] for each in asked)
        return [check for group in groups if verdicts.worst(group) == "untested" for check in group] or None
    if report.tools[name].verdict != "untested":
        return None
    untested = [check for check in checks if check.verdict == "untested" and not check.incidental]
    if not report.run.shard:
        return untested
    # A shard may hold only refusals of a tool. A look at its definition, which takes no call, is not enough.
    called = any(check.verdict == "pass" and check.calls and is_asked_for(check, report.run) for check in checks)
    return None if called else untested or None


def unjudged(report: Report) -> Iterator[str]:
    """Each selected check or clause that came to no verdict, on any tool or on some."""
    for selector in selectors(report.run):
        checks = [check for check in report.checks if selects(selector, check)]
        tools, judged = {check.tool for check in checks}, {check.tool for check in checks if verdicts.ran(check)}
        if tools != judged:
            yield f"{selector[1]} not judged" + f" on {len(tools - judged)} of {len(tools)} tools" * bool(judged)


def is_users_choice(check: Check) -> bool:
    """The check is untested for want of something that the user did not give."""
    return check.lacks in ("fixture", "depth") or check.withheld_permission is not None


def unexplained(checks: list[Check]) -> list[Check]:
    return [check for check in checks if check.excuse is None and not is_users_choice(check)]


def excused_tools(report: Report) -> list[str]:
    """The tools whose lack of a verdict only the baseline accepts."""
    allow_was_given = report.run.permissions is not None
    return [
        name
        for name, why in without_verdict(report).items()
        if any(
            check.excuse is not None and not (allow_was_given if check.withheld_permission else is_users_choice(check))
            for check in why
        )
    ]


def doubts(report: Report) -> Iterator[str]:
    yield from _cut_short(report)
    yield from _untested_tools(report)
    yield from _untested_selectors(report)


def _cut_short(report: Report) -> Iterator[str]:
    """A deep run is meant to go on until it meets a bound."""
    cut = [check for check in report.checks if check.lacks == "bound"]
    if cut and report.run.depth != "deep":
        causes = dict.fromkeys(f"{check.message} ({check.remedy})" if check.remedy else check.message for check in cut)
        yield f"the run was cut short, which left {count(len(cut), 'check')} untested: {some(list(causes))}"


def _untested_tools(report: Report) -> Iterator[str]:
    untested = without_verdict(report)
    lacking = {name: unexplained(why) for name, why in untested.items() if unexplained(why) or not why}
    if not lacking:
        return
    by_cause: dict[str, list[str]] = {}
    for name, why in lacking.items():
        said = Counter(check.message.replace(short(name), "the tool") for check in why)
        cause = said.most_common(1)[0][0] if said else report.tools[name].message
        by_cause.setdefault(clip(cause, 160), []).append(short(name))
    causes = [f"{some(names)} ({cause})" for cause, names in sorted(by_cause.items(), key=lambda each: -len(each[1]))]
    yield f"no verdict on {count(len(lacking), 'tool')} in scope: {'; '.join(causes[:4])}" + "; …" * (len(causes) > 4)
    rest = [name for name, tool in report.tools.items() if tool.selected and name not in lacking]
    if not rest or report.run.problems:
        return
    if not report.run.selection and not any(report.tools[name].offered for name in lacking):
        offered = _globs(report, [name for name, tool in report.tools.items() if tool.offered])
        yield f"to answer only for the offered tools, put in alticheck.toml: tools = {json.dumps(offered)}"
    else:
        words = [word for glob in _globs(report, rest) for word in ("--tool", glob)]
        yield f"to answer only for the other tools, pass {shlex.join(words)}"


def _globs(report: Report, names: list[str]) -> list[str]:
    """The few patterns that match these tools and no other."""
    others = [short(name) for name in report.tools if name not in names]

    def widest(name: str) -> str:
        patterns = (f"{name[: at + 1]}*" for at, letter in enumerate(name) if letter == ".")
        return next((each for each in patterns if not any(fnmatchcase(other, each) for other in others)), name)

    return list(dict.fromkeys(widest(short(name)) for name in names))


def _untested_selectors(report: Report) -> Iterator[str]:
    """A check can pass without coming to the clause that it was selected for."""
    run = report.run
    for selector in selectors(run) if run.scope and not run.shard and not run.problems else ():
        if not any(selects(selector, check) for check in report.checks):
            yield f"no check came to judge {' '.join(selector)}"
