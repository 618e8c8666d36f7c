"""A project's Git source."""

from alticheck.calls.reply import Reply
from alticheck.dialect import kinds, stated
from alticheck.dialect.fields import Path, leaves, walk
from alticheck.json_types import Arguments
from alticheck.outcomes import Violation
from alticheck.resources.files import Project
from alticheck_contract import tool_named

GET, PUT, DELETE = "project.source.get", "project.source.put", "project.source.delete"

SOURCE = stated("source", "source.round-trip", kinds.optional(kinds.mapping))


def new_source(project: Project, provider: str = "github", mode: str = "local") -> Arguments:
    return {
        "provider": provider,
        "executionMode": mode,
        "remoteUrl": f"https://{provider}.com/alticheck/{project.session.unique()}",
        "defaultBranch": "main",
    }


def saved(project: Project) -> list[str]:
    """The source's values; none if there is no source."""
    return _values(project.call(GET))


def _values(reply: Reply) -> list[str]:
    return sorted(str(each) for each in leaves(reply.get(SOURCE)) if each and not kinds.timestamp(each))


def shows(reply: Reply, source: Arguments) -> bool:
    held = reply.child(SOURCE)
    others = (value for name, value in source.items() if name != "remoteUrl")
    return held.mentions(str(source["remoteUrl"]).removesuffix(".git")) and all(held.holds(each) for each in others)


def deletion_results(project: Project, first: Reply, repeat: Reply) -> tuple[dict[Path, object], dict[Path, object]]:
    """The values in the replies to a deletion and its repeat, without those that a third call shows to vary anyway."""
    replies = [first, repeat, project.do(DELETE)]
    said, repeated, again = ({at: each for at, each in walk(reply.data) if _is_comparable(each)} for reply in replies)
    varying = {at for at, each in repeated.items() if again.get(at) != each}
    return {at: said[at] for at in said.keys() - varying}, {at: repeated[at] for at in repeated.keys() - varying}


def _is_comparable(value: object) -> bool:
    return not (kinds.mapping(value) or kinds.uuid(value) or kinds.timestamp(value))


def assert_kept(project: Project, source: Arguments) -> None:
    """`source.get` must show what `source.put` just returned. If not, deleting the source tells which is wrong."""
    shown = project.call(GET)
    if shows(shown, source):
        return
    # With the right URL and another wrong value, nothing shows which of the two altered it.
    assert not shown.mentions(str(source["remoteUrl"])), "source.get to give the values that source.put returned"
    is_misread = False
    if project.session.offers(DELETE):
        first, second = deletion_results(project, project.do(DELETE), project.do(DELETE))
        is_misread = first != second and saved(project) == _values(shown)
    raise wrong_source(GET if is_misread else PUT, "the source that was saved last")


def wrong_source(tool: str, expected: str) -> Violation:
    return Violation(tool_named(tool), "source.round-trip", expected=expected, got="otherwise")
