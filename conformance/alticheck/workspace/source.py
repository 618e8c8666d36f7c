"""A project's Git source."""

from typing import Any

from alticheck.calls.reply import Reply
from alticheck.dialect import kinds, stated
from alticheck.dialect.fields import leaves
from alticheck.workspace.files import Project

SOURCE = stated("source", "source.round-trip", kinds.optional(kinds.mapping))


def new_source(project: Project, provider: str = "github", mode: str = "local") -> dict[str, Any]:
    return {
        "provider": provider,
        "executionMode": mode,
        "remoteUrl": f"https://{provider}.com/alticheck/{project.session.unique()}",
        "defaultBranch": "main",
    }


def get(project: Project) -> Reply:
    return project.call("project.source.get")


def saved(project: Project) -> list[str]:
    """The source's values; none if there is no source."""
    return sorted(str(each) for each in leaves(get(project).get(SOURCE)) if each and not kinds.timestamp(each))


def shows(reply: Reply, source: dict[str, Any]) -> bool:
    held = reply.child(SOURCE)
    others = (value for name, value in source.items() if name != "remoteUrl")
    return held.mentions(source["remoteUrl"].removesuffix(".git")) and all(held.holds(each) for each in others)
