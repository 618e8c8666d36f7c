"""`report.html`."""

from alticheck_reports import digest
from alticheck_reports.markup import tag
from alticheck_reports.model import Report


def render(report: Report) -> str:
    rows = (tag("li", f"{check.verdict} {check.id} {check.message}") for check in report.checks)
    body = tag("body", tag("h1", digest.headline(report)), tag("ul", rows))
    return "<!doctype html>" + tag("html", tag("head", tag("meta", charset="utf-8")), body)
