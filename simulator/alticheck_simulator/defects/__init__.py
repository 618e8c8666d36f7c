"""Planted defects: realistic mistakes, each of which breaks a stated clause under every reading of the open points."""

from difflib import get_close_matches

from alticheck_simulator.cloud import Modifier
from alticheck_simulator.defects import (
    access,
    ai,
    chat,
    contents,
    diagnostics,
    files,
    git_changes,
    git_reads,
    hierarchy,
    jobs,
    members,
    nda,
    projects,
    protocol,
    providers,
    reads,
    replace,
    runtime,
    search,
    settings,
    status,
    terminals,
    transfer,
    transport,
)
from alticheck_simulator.defects.broad import BROAD
from alticheck_simulator.defects.declaring import WHOLE_SERVER, Defect

__all__ = ["BROAD", "DEFECTS", "FORMS", "WHOLE_SERVER", "Defect", "UnknownDefect", "defect"]

_MODULES = (
    protocol,
    transport,
    access,
    contents,
    nda,
    reads,
    projects,
    files,
    settings,
    runtime,
    git_reads,
    git_changes,
    transfer,
    jobs,
    members,
    providers,
    diagnostics,
    status,
    terminals,
    search,
    replace,
    hierarchy,
    ai,
    chat,
)
TOPICS = [module.topic for module in _MODULES]
_FAMILIES = [family for topic in TOPICS for family in topic.families]

FORMS: dict[str, Defect] = {form.name: form for family in _FAMILIES for form in family.forms()}
"""Each cross-cutting mistake on each tool that can have it, as `NAME@tool`."""

DEFECTS: dict[str, Defect] = {
    each.name: each
    for topic in TOPICS
    for each in (
        *(FORMS[f"{family.name}@{tool}"] for family in topic.families for tool in family.listed),
        *topic.defects,
    )
}
"""What the matrix runs: each topic's own defects, and a few forms of each cross-cutting one."""


class UnknownDefect(ValueError):
    pass


def defect(name: str) -> Modifier:
    """One of `DEFECTS`, `FORMS` or `BROAD`."""
    known: dict[str, Modifier] = {**DEFECTS, **FORMS, **BROAD}
    if name in known:
        return known[name]
    close = get_close_matches(name[:100], known)
    hint = f"did you mean {' or '.join(close)}?" if close else "`alticheck serve --list-defects` shows them"
    raise UnknownDefect(f"there is no defect {name[:100]!r}; {hint}")
