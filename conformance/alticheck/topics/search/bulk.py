"""Projects that are exactly at a limit of search, replace and hierarchy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from alticheck.resources.files import Project
from alticheck.resources.scratch import Scratch
from alticheck.topics.search.designs import parent
from alticheck.topics.search.hierarchy import keep_only, remove_all
from alticheck_contract.limits import FILE_BYTES, SEARCH_BYTES, SEARCH_FILES

IN_EVERY_FILE = "everywhere"
AT_BOTH_ENDS = "outermost"
_ROOT = "bulk_top"
DEEPEST_INSTANCE = "u_bulk_leaf"

_FIRST = f"// {IN_EVERY_FILE} {AT_BOTH_ENDS}\n" + parent(_ROOT, "bulk_middle").source + parent("bulk_leaf").source
_LAST = f"// {IN_EVERY_FILE} {AT_BOTH_ENDS}\n" + parent("bulk_middle", "bulk_leaf").source
_LAST_PATH = "rtl/y.sv"


def padded(start: str, size: int) -> str:
    """Source of exactly `size` bytes, and of fewer characters."""
    start += "// " + "é" * 100 + "\n"
    lines, rest = divmod(size - len(start.encode()), 1024)
    return start + ("//" + "-" * 1021 + "\n") * lines + "\n" * rest


def _many_files() -> dict[str, str]:
    middle = {f"rtl/f{each:03}.sv": f"// {IN_EVERY_FILE}\n" for each in range(SEARCH_FILES - 2)}
    return {"rtl/a.sv": _FIRST, **middle, _LAST_PATH: _LAST}


def _many_bytes() -> dict[str, str]:
    filler = padded(f"// {IN_EVERY_FILE}\n", FILE_BYTES)
    middle = {f"rtl/f{each:03}.sv": filler for each in range(SEARCH_BYTES // FILE_BYTES - 1)}
    last = padded(_LAST, 1024)
    return {"rtl/a.sv": padded(_FIRST, FILE_BYTES - 1024), **middle, _LAST_PATH: last}


@dataclass(frozen=True)
class ProjectAtLimit:
    build: Callable[[], dict[str, str]]
    excess: tuple[str, str]
    """The path and content of the one write that takes the project past the limit."""

    @cached_property
    def files(self) -> dict[str, str]:
        return self.build()

    def project(self, scratch: Scratch) -> Project:
        """Shared between checks, which have to leave it as it was."""
        return scratch.shared(self._prepare)

    @contextmanager
    def one_past(self, project: Project) -> Iterator[dict[str, str]]:
        path, content = self.excess
        project.write(path, content)
        yield {**self.files, path: content}
        if path in self.files:
            project.write(path, self.files[path])
        else:
            remove_all(project, [path])

    def _prepare(self, project: Project) -> None:
        keep_only(project, self.files)


MANY_FILES = ProjectAtLimit(_many_files, ("rtl/z.sv", f"// {IN_EVERY_FILE} {AT_BOTH_ENDS}\n"))
MANY_BYTES = ProjectAtLimit(_many_bytes, (_LAST_PATH, padded(_LAST, 1025)))
AT_LIMITS = {"500-files": MANY_FILES, "16-mib": MANY_BYTES}
