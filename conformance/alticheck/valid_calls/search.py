"""Valid calls of search, replace and hierarchy."""

from alticheck.outcomes import NoFixture, Untested
from alticheck.session import Session
from alticheck.workspace.designs import Design, parent
from alticheck.workspace.existing import readable_project
from alticheck.workspace.files import Project
from alticheck.workspace.hierarchy import HIERARCHY, try_hierarchy
from alticheck.workspace.recipes import ValidCall, recipe
from alticheck.workspace.scratch import Scratch
from alticheck.workspace.search import REPLACE, SEARCH, replace_arguments, try_search

_PATH = "canary/only_here.sv"
_DESIGN = Design([parent("canary_top", "hidden_part", path=_PATH)])


def _with_design(project: Project) -> None:
    project.write_all(_DESIGN.files)


def _own_project(session: Session) -> Project | None:
    try:
        return session.kept(Scratch).shared(_with_design)
    except Untested:
        return None


def _too_complex() -> Untested:
    return NoFixture(
        "the existing project has no sources that the tool takes, or too many",
        remedy="add `write` to --allow, or name a small RTL project as `fixtures.project` in alticheck.toml",
    )


@recipe(SEARCH)
def search(session: Session) -> ValidCall:
    own = _own_project(session)
    project = own or readable_project(session)
    if own is None and try_search(project, "module").refused:
        raise _too_complex()
    arguments = {"manifestVersion": project.snapshot()[0], "query": "module", "limit": 20}
    return ValidCall(project, arguments, content=_PATH if own else None)


@recipe(HIERARCHY)
def hierarchy(session: Session) -> ValidCall:
    own = _own_project(session)
    project = own or readable_project(session)
    if own is None and try_hierarchy(project).refused:
        raise _too_complex()
    arguments = {"manifestVersion": project.snapshot()[0], "offset": 0, "limit": 20}
    return ValidCall(
        project, arguments | ({"root": "canary_top"} if own else {}), content="hidden_part" if own else None
    )


@recipe(REPLACE)
def replace(session: Session) -> ValidCall:
    project = session.kept(Scratch).shared(_with_design)
    saved = project.write("call/replaced.txt", f"seed {session.unique()}")
    return ValidCall(
        project,
        replace_arguments(project, "seed", "seed+", {saved.path: saved.version}),
        state=project.snapshot,
        applied=lambda: project.read(saved.path).count("+"),
    )
