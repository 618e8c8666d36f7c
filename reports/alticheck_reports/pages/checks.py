"""A check on a page: as a row, and as a failure with its evidence."""

from alticheck_reports import digest
from alticheck_reports.markup import Content, Markup, tag
from alticheck_reports.model import Check, Report, Step
from alticheck_reports.pages.frame import BADGES, facts
from alticheck_reports.text import count, short

KNOWN = tag("span", "in the baseline", class_="known")


def row(check: Check, *, with_timeline: bool = False) -> Markup:
    content: list[Content] = [BADGES[check.verdict], tag("code", check.id), tag("small", " ".join(check.clauses))]
    if check.excuse is not None:
        content.append(KNOWN)
    if check.verdict != "pass":
        content.append(tag("p", prose(" — ".join(filter(None, (check.message or check.got, check.remedy))))))
    if with_timeline and check.transcript:
        content.append(timeline(check.transcript, opened=False))
    return tag("li", *content, data_state=check.verdict)


def rows(checks: list[Check], *, with_timeline: bool = False) -> Markup:
    return tag("ul", [row(check, with_timeline=with_timeline) for check in checks], class_="checks")


def failure(report: Report, finding: digest.Finding, *, opened: bool) -> Markup:
    check = finding.check
    extent = [f"+{len(finding.alike)} alike"] if finding.alike else []
    extent += [f"blocks {len(finding.blocked):,}"] if finding.blocked else []
    summary = tag(
        "summary",
        BADGES["fail"],
        tag("b", short(check.tool)),
        tag("code", " ".join(check.clauses)),
        KNOWN if check.excuse is not None else None,
        tag("span", check.message or check.got, class_="note"),
        tag("small", " · ".join(extent)),
    )
    alike = [(tag("h4", short(each.tool)), evidence(each)) for each in finding.alike]
    body = tag(
        "div",
        tag("p", tag("code", check.id), class_="muted"),
        [quote(report.clauses[clause]) for clause in check.clauses if clause in report.clauses],
        evidence(check, opened=report.run.subject == "client"),
        _fold(f"{len(alike)} more like it", alike) if alike else None,
        _fold(f"Blocks {count(len(finding.blocked), 'check')}", rows(finding.blocked)) if finding.blocked else None,
    )
    states = "fail blocked" if finding.blocked else "fail"
    return tag("details", summary, body, class_="card item", data_state=states, open="" if opened else None)


def prose(text: str) -> Content:
    """What stands between backticks is shown as code."""
    parts = text.split("`")
    return [tag("code", part) if number % 2 else part for number, part in enumerate(parts)] if len(parts) % 2 else text


def quote(clause_text: str) -> Markup:
    return tag("blockquote", prose(clause_text))


def evidence(check: Check, *, opened: bool = False) -> Content:
    is_web_link = check.excuse_link.startswith(("https://", "http://"))
    return (
        facts(digest.evidence(check), "evidence"),
        tag("p", tag("a", "The baseline's link", href=check.excuse_link, rel="noreferrer")) if is_web_link else None,
        timeline(check.transcript, opened=opened) if check.transcript else None,
    )


def timeline(steps: list[Step], *, opened: bool) -> Markup:
    calls = sum(step.kind == "call" for step in steps)
    faults = sum(step.kind == "fault" for step in steps)
    title = f"Timeline: {count(calls, 'call')}" + (f", {count(faults, 'fault')}" if faults else "")
    return _fold(title, tag("ol", map(_step, steps), class_="timeline"), opened=opened)


def _step(step: Step) -> Markup:
    return tag(
        "li",
        tag("time", f"{step.at:.2f} s"),
        tag(
            "div",
            tag("span", step.kind, class_="known") if step.kind != "call" else None,
            tag("b", short(step.tool)) if step.tool else None,
            tag("small", f"as {step.caller}") if step.caller else None,
            tag("pre", step.sent, class_="sent") if step.sent else None,
            tag("pre", step.got, class_="got") if step.got else None,
        ),
        class_=step.kind,
    )


def _fold(title: str, content: Content, *, opened: bool = False) -> Markup:
    return tag("details", tag("summary", title), content, class_="fold", open="" if opened else None)
