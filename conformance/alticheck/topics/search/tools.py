"""Declarations of search, replace and hierarchy."""

from alticheck.calls.path import Mode
from alticheck.calls.reply import Reply
from alticheck.json_types import Arguments
from alticheck.outcomes import Untested
from alticheck.resources.existing import readable_project
from alticheck.resources.files import Project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Connection, Session
from alticheck.topics.search.busy import first_page, on_one_manifest
from alticheck.topics.search.designs import Design, parent
from alticheck.topics.search.driver import REPLACE, SEARCH, replace_arguments
from alticheck.topics.search.hierarchy import HIERARCHY
from alticheck.topics.valid_calls import ValidCall, declare

_PATH = "canary/only_here.sv"
_DESIGN = Design([parent("canary_top", "hidden_part", path=_PATH)])


def _with_design(project: Project) -> None:
    project.write_all(_DESIGN.files)


def _own_project(session: Session) -> Project | None:
    try:
        return session.kept(Scratch).shared(_with_design)
    except Untested:
        return None


class _OnExistingProject(ValidCall):
    """A colleague's save makes its manifest stale. That must neither fail it, nor pass for the refusal of a flaw."""

    def deliver(self, arguments: Arguments, by: Connection | None, mode: Mode) -> Reply:
        assert self.project
        deliver, usual = super().deliver, self.arguments["manifestVersion"]
        if arguments["manifestVersion"] != usual:
            return deliver(arguments, by, mode)

        def send_with(manifest: str) -> Reply:
            self.arguments["manifestVersion"] = manifest
            return deliver({**arguments, "manifestVersion": manifest}, by, mode)

        return on_one_manifest(self.project, send_with, usual)


def _on_existing_project(session: Session, tool: str, **arguments: object) -> ValidCall:
    project = readable_project(session)
    manifest = first_page(project, tool, **arguments).sent["manifestVersion"]
    return _OnExistingProject(project, {"manifestVersion": manifest, **arguments})


@declare(SEARCH)
def search(session: Session) -> ValidCall:
    arguments = {"query": "module", "limit": 20}
    if own := _own_project(session):
        return ValidCall(own, {"manifestVersion": own.snapshot()[0], **arguments}, content=_PATH)
    return _on_existing_project(session, SEARCH, **arguments)


@declare(HIERARCHY)
def hierarchy(session: Session) -> ValidCall:
    arguments = {"offset": 0, "limit": 20}
    if own := _own_project(session):
        manifest = own.snapshot()[0]
        return ValidCall(own, {"manifestVersion": manifest, **arguments, "root": "canary_top"}, content="hidden_part")
    return _on_existing_project(session, HIERARCHY, **arguments)


@declare(REPLACE, clause="replace.per-file", repeat="harmless", refuses_in_receipts=True)
def replace(session: Session) -> ValidCall:
    project = session.kept(Scratch).shared(_with_design)
    saved = project.write("call/replaced.txt", f"seed {session.unique()}")
    return ValidCall(
        project,
        replace_arguments(project, "seed", "seed+", {saved.path: saved.version}),
        state=project.snapshot,
        applied=lambda: project.read(saved.path).count("+"),
    )
