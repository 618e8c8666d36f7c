"""The state machines as checks. Each gives a result for every tool that it judges."""

from collections.abc import Callable

from alticheck.checking import Session, checks_together
from alticheck.properties.engine.running import MachineRun
from alticheck.properties.nda_model import Crossing
from alticheck.selection import Subject, subject_selected
from alticheck.topics.ai.model import Connections
from alticheck.topics.diagnostics.model import Diagnostics
from alticheck.topics.git.model import Git
from alticheck.topics.jobs.model import Jobs
from alticheck.topics.members.model import Members
from alticheck.topics.modelling.machine import Machine
from alticheck.topics.runtime.model import Runtime
from alticheck.topics.search.hierarchy_model import Designs
from alticheck.topics.search.model import FilesAndSearch
from alticheck_contract import tool_named

MACHINES: dict[str, type[Machine]] = {
    "files": FilesAndSearch,
    "git": Git,
    "runtime": Runtime,
    "jobs": Jobs,
    "members": Members,
    "diagnostics": Diagnostics,
    "ai": Connections,
    "hierarchy": Designs,
    "crossing": Crossing,
}


def _selected_tools(session: Session, name: str) -> list[str]:
    judges = MACHINES[name].judges.items()
    subjects = (Subject(f"machines/{name}[{tool}]", tool_named(tool), clauses) for tool, clauses in judges)
    return [each.tool.name for each in subjects if subject_selected(session.plan, each)]


def _waiting(session: Session) -> dict[str, type[Machine]]:
    """The selected machines that this worker has not run."""
    return {name: kind for name, kind in MACHINES.items() if _selected_tools(session, name)}


def _check(name: str) -> Callable[[Session], None]:
    kind = MACHINES[name]

    @checks_together(kind.judges)
    def run_machine(session: Session) -> None:
        waiting = session.kept(_waiting)
        waiting.pop(name, None)
        MachineRun(session, kind, [kind, *waiting.values()]).run(_selected_tools(session, name))

    return run_machine


test_files = _check("files")
test_git = _check("git")
test_runtime = _check("runtime")
test_jobs = _check("jobs")
test_members = _check("members")
test_diagnostics = _check("diagnostics")
test_ai = _check("ai")
test_hierarchy = _check("hierarchy")
test_crossing = _check("crossing")
