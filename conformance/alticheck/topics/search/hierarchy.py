"""The module hierarchy. Entries may be flat or nested, so modules and instances are known by their names alone.

An entry need not name its instance. Where none does, the instance `u_NAME` counts as shown if the module `NAME` is.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from alticheck.calls.paging import pages
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, kinds, stated
from alticheck.dialect.fields import is_named, leaves
from alticheck.outcomes import Blocked
from alticheck.protocol.references import objects
from alticheck.resources.files import Project
from alticheck.topics.replies import assert_ok
from alticheck.topics.search.designs import INSTANCE_PREFIX, Design
from alticheck_contract import tool_named

HIERARCHY = "workspace.source.hierarchy"

ENTRIES = Field(
    "entries",
    kinds.array,
    ("entries", "nodes", "items", "hierarchy", "tree", "rows", "instances", "modules"),
    never=("*candidate*", "*warning*", "*skip*", "*unresolved*", "*testbench*", "roots"),
)
NEXT_OFFSET = stated("nextOffset", "hierarchy.page", kinds.optional(kinds.integer))

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")


@dataclass(frozen=True)
class Hierarchy:
    entries: list[object]

    @cached_property
    def names(self) -> set[str]:
        return {name for each in leaves(self.entries) if isinstance(each, str) for name in _IDENTIFIER.findall(each)}

    @cached_property
    def names_instances(self) -> bool:
        return any(name.startswith(INSTANCE_PREFIX) for name in self.names)

    def shows(self, instance: str) -> bool:
        return self._name_of(instance) in self.names

    def instances_of(self, design: Design, root: str) -> set[str]:
        """The design's instances that are shown. If entries name only modules, each stands for its instances."""
        if self.names_instances:
            return self.names & design.instances.keys()
        below = design.instances_below(root)
        belonging = {root, *(design.instances[each] for each in below)}
        shown = {name: module for name, module in design.instances.items() if module in self.names}
        return {name for name, module in shown.items() if name in below or module not in belonging}

    def times_shown(self, instance: str) -> int:
        """How many entries, at any level, are about it: they hold its name, or a path that ends in that."""
        name = self._name_of(instance)
        nodes = [*objects(self.entries), {"": self.entries}]
        values = [[each for v in node.values() for each in (v if kinds.array(v) else [v])] for node in nodes]
        return sum(any(isinstance(v, str) and _IDENTIFIER.findall(v)[-1:] == [name] for v in each) for each in values)

    @property
    def stated_depth(self) -> int | None:
        """The greatest depth that an entry claims for itself."""
        places = [(key, value) for node in objects(self.entries) for key, value in node.items()]
        return max((v for key, v in places if kinds.integer(v) and is_named((key,), ("depth",))), default=None)

    def _name_of(self, instance: str) -> str:
        return instance if self.names_instances else instance.removeprefix(INSTANCE_PREFIX)


def try_hierarchy(project: Project, **arguments: object) -> Reply:
    manifest = arguments.pop("manifestVersion", None) or project.manifest
    return project.call(HIERARCHY, {"manifestVersion": manifest, **arguments})


def hierarchy_pages(project: Project, **arguments: object) -> Iterator[Reply]:
    fetch = partial(try_hierarchy, project, **arguments)
    return pages(lambda offset: assert_ok(fetch(offset=offset)), NEXT_OFFSET, "hierarchy.page", 300)


def shown_on(*replies: Reply) -> Hierarchy:
    for page in replies:
        page.learn(ENTRIES, lambda value: bool(value) and kinds.mapping(value[0]))
    return Hierarchy([entry for page in replies for entry in page[ENTRIES]])


def hierarchy(project: Project, **arguments: object) -> Hierarchy:
    return shown_on(*hierarchy_pages(project, **arguments))


def remove_all(project: Project, paths: list[str]) -> None:
    """Delete files, and block the check if the last is still there: it would upset a check that counts files."""
    for path in paths:
        project.delete(path)
    can_verify = paths and project.session.offers("workspace.file.read")
    if can_verify and project.try_read(paths[-1], encoding="base64").succeeded:
        raise Blocked("a deleted file can still be read", needs=tool_named("workspace.file.delete"))


def keep_only(project: Project, files: Mapping[str, str]) -> None:
    """Make these the only files of a scratch project, which may have started with RTL of its own."""
    remove_all(project, [path for path in project.paths() if path not in files])
    project.write_all(files)
