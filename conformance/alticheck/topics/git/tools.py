"""Declarations of the Git tools."""

from itertools import islice

from alticheck.calls.audit import json_bytes
from alticheck.calls.reply import Reply
from alticheck.json_types import Arguments
from alticheck.outcomes import NoFixture, Untested
from alticheck.resources.session import Session
from alticheck.topics.git.driver import Repository, hashes, token
from alticheck.topics.git.pages import entries, entry_path
from alticheck.topics.git.samples import (
    SampleHistory,
    ScratchRepository,
    need_no_other_refusal,
    readable_repository,
    sample,
    sample_or_existing,
)
from alticheck.topics.git.transfer import linked
from alticheck.topics.valid_calls import ArgumentNotes, ValidCall, declare
from alticheck_contract.limits import HISTORY_PAGE_ITEMS

_TO_TRY = 5
_PAGED_BY_ENTRY = {"offset": ArgumentNotes(sizes={"minimum": 0})}  # how many entries a list can have is open


@declare("workspace.git.status", arguments=_PAGED_BY_ENTRY)
def status(session: Session) -> ValidCall:
    found = sample_or_existing(session)
    return ValidCall(found.project, {"offset": 0}, content=found.path if isinstance(found, SampleHistory) else None)


@declare("workspace.git.history")
def history(session: Session) -> ValidCall:
    found = sample_or_existing(session)
    if isinstance(found, SampleHistory):
        return ValidCall(found.project, {"limit": 5, "offset": 0, "path": found.path}, content=found.subject)
    return ValidCall(found.project, {"limit": 5, "offset": 0})


@declare("workspace.git.refs", arguments=_PAGED_BY_ENTRY)
def refs(session: Session) -> ValidCall:
    found = sample_or_existing(session)
    return ValidCall(found.project, {"offset": 0}, content=found.second if isinstance(found, SampleHistory) else None)


@declare("workspace.git.worktrees")
def worktrees(session: Session) -> ValidCall:
    found = sample_or_existing(session)
    return ValidCall(found.project, content=found.second if isinstance(found, SampleHistory) else None)


@declare("workspace.git.commit.get", arguments=_PAGED_BY_ENTRY)
def get_commit(session: Session) -> ValidCall:
    found = sample_or_existing(session)
    content = found.subject if isinstance(found, SampleHistory) else None
    commit = found.first if isinstance(found, SampleHistory) else hashes(found.do("history", limit=1))[0]
    return ValidCall(found.project, {"hash": commit, "offset": 0, "bodyOffset": 0}, content=content)


@declare("workspace.git.commit.file")
def commit_file(session: Session) -> ValidCall:
    found = sample_or_existing(session)
    if isinstance(found, SampleHistory):
        arguments = {"hash": found.second, "path": found.path, "offset": 0}
        return ValidCall(found.project, arguments, content=found.versions[1].split()[0])
    return ValidCall(found.project, dict(session.kept(_longest_committed_file)))


@declare("workspace.git.diff")
def diff(session: Session) -> ValidCall:
    found = sample_or_existing(session)
    if isinstance(found, SampleHistory):
        arguments = {"path": found.path, "staged": True, "offset": 0}
        return ValidCall(found.project, arguments, content=found.versions[2].split()[0])
    listed = found.listing("status")
    tried = [*_try_files(found, "diff", listed, staged=False), *_try_files(found, "diff", listed, staged=True)]
    if not any(each.succeeded for each in tried):
        need_no_other_refusal(
            tried, "binary|text|utf|track|stage|change|large|limit|director|not.?found|no.?(?:such|diff)"
        )
        session.guard.need("write")
        raise NoFixture("no existing project has a changed text file", remedy="name one as `fixtures.project`")
    return ValidCall(found.project, _of_the_longest(tried))


def _longest_committed_file(session: Session) -> Arguments:
    git = readable_repository(session)
    commits = hashes(git.do("history", limit=HISTORY_PAGE_ITEMS))
    tried = [
        reply
        for commit in dict.fromkeys([*commits[:_TO_TRY], *commits[-_TO_TRY:]])
        for reply in _try_files(git, "commit.file", entries(git.do("commit.get", hash=commit)), hash=commit)
    ]
    if not any(each.succeeded for each in tried):
        remedy = "add `write` to --allow, or name a project with committed text files as `fixtures.project`"
        raise (Untested if tried else NoFixture)("no committed file of an existing project is shown", remedy=remedy)
    return _of_the_longest(tried)


def _try_files(git: Repository, action: str, listed: list[tuple[str, object]], **arguments: object) -> list[Reply]:
    """Which files have two sides to show is open: a binary or an untracked one may be refused."""
    paths = islice(filter(None, (entry_path(item) for _, item in listed)), _TO_TRY)
    replies = [git.call(action, path=path, offset=0, **arguments) for path in paths]
    return [each if each.refused else each.require() for each in replies]


def _of_the_longest(replies: list[Reply]) -> Arguments:
    """The arguments for the file that can show the most about chunks and offsets."""
    longest = max((each for each in replies if each.succeeded), key=lambda each: json_bytes(each.data))
    return {name: value for name, value in longest.sent.items() if name not in ("projectId", "generation")}


class _Calls(ScratchRepository):
    """A repository apart from that of the Git checks, so that its status and history stay short."""


@declare("workspace.git.stage", clause="git.stage")
def stage(session: Session) -> ValidCall:
    own = sample(session, _Calls)
    own.project.write(own.tracked, token())
    return ValidCall(own.project, {"paths": [own.tracked]}, state=lambda: own.git.marks([own.tracked]))


@declare("workspace.git.unstage", clause="git.stage")
def unstage(session: Session) -> ValidCall:
    call = stage(session)
    assert call.project
    Repository(call.project).stage(call.arguments["paths"])
    return call


@declare("workspace.git.commit", clause="git.commit", state_proves_clause=True)
def commit(session: Session) -> ValidCall:
    own, message = sample(session, _Calls), token()
    git = own.git
    git.save({own.tracked: token()})
    return ValidCall(
        own.project,
        {"message": message},
        state=git.recent,
        applied=lambda: sum(message in str(entry) for entry in git.recent()),
    )


@declare("workspace.git.transfer", clause="transfer.never-force", returns_content=True)
def transfer(session: Session) -> ValidCall:
    link = linked(session)
    link.push_once()
    link.advance()
    return ValidCall(link.git.project, link.arguments("push"), state=link.state)
