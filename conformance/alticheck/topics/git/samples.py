"""Repositories with known content, each prepared once for many checks."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from alticheck.calls.reply import Reply
from alticheck.outcomes import Untested
from alticheck.resources.existing import other_projects
from alticheck.resources.files import Project
from alticheck.resources.prepared import prepared
from alticheck.resources.session import Session
from alticheck.text import numbered_text, utf16_length
from alticheck.topics.git.driver import COMMITS, ChangedFiles, Repository, token
from alticheck_contract.codes import NDA_PROTECTED
from alticheck_contract.limits import GIT_CHUNK_UNITS, GIT_PAGE_ITEMS, HISTORY_DEFAULT_ITEMS, STAGE_PATHS

# Fifty paths in one of these folders exceed 32 KiB. A server may refuse such paths, so each folder is tried in turn.
_LONG_FOLDERS = ("/".join(["回路" * 38] * 3), "/".join(["long" * 45] * 4))
_PROJECTS_TO_TRY = 12
_NOTHING_TO_READ = (
    r"runtime|running|provision|stopped|suspended|archived|not.?(?:ready|active|started|initiali)|inactive|uninitiali"
    r"|(?<![a-z])(?:no|not.an?|any|empty).(?:git.)?(?:repo|commits|history)|unborn|default revision|unknown revision"
    r"|repo(?:sitory)?.(?:is.|does.)?(?:not.?(?:found|exist)|missing|empty)"
)


class Sample:
    """A repository in a shared project. A subclass fills it; get one with `sample(session, Subclass)`."""

    def __init__(self, project: Project) -> None:
        self.git = Repository(project).ready()
        self.project = project


S = TypeVar("S", bound=Sample)


def sample(session: Session, kind: type[S]) -> S:
    made = prepared(session, kind)
    made.git.ready()
    return made


class ScratchRepository(Sample):
    """For checks that stage and commit. It has at least one commit, and whatever earlier checks left."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.tracked = f"{token()}.sv"
        self.git.save({self.tracked: token()})
        self.git.do("commit", message=token())


class SampleHistory(Sample):
    """One file in four versions: two committed, one staged, one only saved. The first commit has a second file."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.path = f"{token()}.sv"
        self.other = f"{self.path}h"
        self.versions = [f"{token()} é😀\n" for _ in range(4)]
        self.subject, self.body = token(), f"{token()} 😀😀 é {numbered_text(200)}end"
        message = f"{self.subject}\n\n{self.body}"
        self.first = self.git.commit({self.path: self.versions[0], self.other: token()}, message)
        self.second = self.git.commit({self.path: self.versions[1]})
        self.git.save({self.path: self.versions[2]})
        project.write(self.path, self.versions[3])


@dataclass(frozen=True)
class Change:
    """The arguments that ask for two sides, and the sides. A side that does not exist is None."""

    arguments: dict[str, object]
    old: str | None
    new: str | None


class SampleDiffs(Sample):
    """Changes of every kind, both as `diff` and as `commit.file` shows them."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        short, long, exact = (_text(each) for each in (GIT_CHUNK_UNITS + 1, 20_000, 2 * GIT_CHUNK_UNITS))
        split = f"{_text(GIT_CHUNK_UNITS - 1)}😀{numbered_text(99)}"
        kinds = {
            "grown": (short, long),
            "shrunk": (exact, _text(900)),
            "split": (split, _text(9000)),
            "added": (None, token()),
            "deleted": (token(), None),
        }
        self.changes: dict[str, dict[str, Change]] = {"diff": {}, "commit.file": {}}
        paths = {action: {kind: f"{token()}.sv" for kind in kinds} for action in self.changes}
        self.git.commit({each[kind]: old for each in paths.values() for kind, (old, _) in kinds.items() if old})
        for action in ("commit.file", "diff"):
            project.delete(paths[action]["deleted"])
            project.write_all({paths[action][kind]: new for kind, (_, new) in kinds.items() if new})
            self.git.stage(paths[action].values())
            where: dict[str, object] = {"staged": True} if action == "diff" else {"hash": self.git.commit({})}
            self.changes[action] = {
                kind: Change({**where, "path": paths[action][kind]}, *kinds[kind]) for kind in kinds
            }


def _text(units: int) -> str:
    """A text of this many UTF-16 units, whose lengths in code points and in bytes differ from that."""
    start = f"{token()} {'😀' * 9} é\r\n"
    return start + numbered_text(units - utf16_length(start))


class ManyChanges(Sample):
    """One more new file than a call can stage: over a page of short paths, then a page of long ones."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.tracked = f"{token()}.sv"
        self.first = self.git.commit({self.tracked: token()})
        self.changed = ChangedFiles(self.git, _write_many(project))


class LongHistory(Sample):
    """More than a page of commits. Every eighth changes `path`; the others change paths that start with it."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.path = f"{token()}.sv"
        paths = [f"{self.path}{at}" if at % 8 else self.path for at in range(HISTORY_DEFAULT_ITEMS + 1)]
        self.commits = [self.git.add_commit({path: token()}) for path in paths]
        self.of_path = self.commits[::8]


def _write_many(project: Project) -> dict[str, str]:
    stem = token()
    files = {f"0{stem}{number:03}.v": token() for number in range(STAGE_PATHS + 1 - GIT_PAGE_ITEMS)}
    folder, probe = "z", {}
    for candidate in (*_LONG_FOLDERS, "z"):
        if project.try_write(path := f"{candidate}/{stem}.v", content := token()).succeeded:
            folder, probe = candidate, {path: content}
            break
    files |= {f"{folder}/z{stem}{number:03}.v": token() for number in range(GIT_PAGE_ITEMS - len(probe))}
    project.write_all(files)
    return files | probe


def readable_repository(session: Session) -> Repository:
    """An existing repository, which may change meanwhile, or else a prepared one."""
    with suppress(Untested):
        if found := _existing_repository(session):
            return found
    other = sample_or_existing(session)
    return other.git if isinstance(other, SampleHistory) else other


def sample_or_existing(session: Session) -> SampleHistory | Repository:
    try:
        return sample(session, SampleHistory)
    except Untested:
        if found := _existing_repository(session):
            return found
        raise


def need_no_other_refusal(replies: list[Reply], lack: str) -> None:
    """A refusal passes for a missing fixture only if it says that the project lacks something."""
    for reply in (each for each in replies if not each.succeeded and not each.has_code(NDA_PROTECTED)):
        text = reply.error.text[:2000] if reply.error else ""
        if not (reply.refused and re.search(lack, text, re.IGNORECASE)):
            code = "".join(re.findall(r"(?m)^[A-Z]+(?:_[A-Z]+)+(?=:|$)", text)[:1])  # the rest may be private
            why = f"{reply.tool.short} of an existing project got {reply.describe()} {code}".strip()
            raise Untested(why, remedy="add `write` to --allow, or name another project as `fixtures.project`")


def _existing_repository(session: Session) -> Repository | None:
    """The first with commits that the run did not create. Looking further might touch a project under NDA."""
    histories = []
    for git in map(
        Repository, islice(other_projects(session), 1 if session.plan.depth == "smoke" else _PROJECTS_TO_TRY)
    ):
        histories.append(history := git.call("history", limit=1))
        if history.succeeded and history.get(COMMITS):
            return git
    need_no_other_refusal(histories, _NOTHING_TO_READ)
    return None
