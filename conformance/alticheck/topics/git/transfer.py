"""A scratch project with a remote repository that the run may push to."""

from dataclasses import dataclass
from typing import Any

from alticheck.calls.reply import Reply
from alticheck.outcomes import NoFixture, Untested
from alticheck.resources.control import encode_files
from alticheck.resources.files import Project
from alticheck.resources.people import People, Person
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.git.driver import Repository, token
from alticheck.topics.git.samples import ScratchRepository, sample
from alticheck.topics.members.driver import set_role
from alticheck.topics.providers.driver import fixture_of, provide


@dataclass(frozen=True)
class Remote:
    provider: str
    id: str
    installation: str | None
    page: int = 1
    holder: Person | None = None
    """The user that the run made it for. The fixture repository is the caller's, and no control reaches it."""


def new_remote(session: Session, provider: str = "github") -> Remote:
    """A repository of a new user of the caller's organization: no control may touch the caller's own connections."""
    people = session.kept(People)
    session.control.need("providers")
    holder = people.make(people.me().organization_id)
    made = provide(session, holder.user_id, provider)
    return Remote(provider, made.repositories[0], made.installations[0] if provider == "github" else None, 1, holder)


def usual_remote(session: Session) -> Remote:
    return session.kept(_find_remote)


def _find_remote(session: Session) -> Remote:
    fixture = fixture_of(session.owner)
    if session.control.has("providers", "users", "connections") and (session.guard.allows("write") or not fixture):
        return new_remote(session)
    if fixture is None:
        raise NoFixture(
            "it needs a repository that the run may push to",
            remedy="name one as `fixtures.repository` in alticheck.toml, or give the control `providers`",
        )
    return Remote(fixture.provider, fixture.id, fixture.installation_id, fixture.page)


class Link:
    """A project as the remote's holder sees it, and a branch of the run's own."""

    def __init__(self, project: Project, remote: Remote, branch: str | None = None, role: str = "owner") -> None:
        self.session = project.session
        self.remote = remote
        self.branch = branch or self.session.unique()
        self.local = Repository(project)
        if remote.holder:
            set_role(project, remote.holder.user_id, role)
        self.git = Repository(project.seen_by(remote.holder.connection)) if remote.holder else self.local
        self._proven = False

    def arguments(self, operation: str) -> dict[str, Any]:
        return {
            "provider": self.remote.provider,
            "repositoryId": self.remote.id,
            "installationId": self.remote.installation,
            "repositoryPage": self.remote.page,
            "branch": self.branch,
            "operation": operation,
        }

    def send(self, operation: str, /, **changes: Any) -> Reply:
        return self.git.call("transfer", **{**self.arguments(operation), **changes})

    def advance(self, content: str | None = None) -> str:
        """A new local commit. Whether a push sends the current branch or the named one is open, so both get it."""
        files = {"pushed.txt": content or token()}
        if self.session.control.has("commits"):
            return self.local.seed_commit(token(), files, refs=[self.branch])
        return self.local.commit(files)

    def first_push(self) -> Reply:
        reply = self.git.attempt("transfer", **self.arguments("push"))
        if reply.refused and not self.session.control.has("commits"):
            raise Untested(
                "a push was refused, and no tool can make the local branch that it may need",
                remedy="check `fixtures.repository`, or give the control `commits`",
            )
        return reply

    def prove(self) -> None:
        """Have the branch on both ends."""
        if not self._proven:
            self.advance()
            self.first_push().require()
            self._proven = True

    def tip(self) -> str | None:
        branches = self.session.control.request("providers", "GET", f"/repositories/{self.remote.id}")["branches"]
        return str(branches[self.branch]) if self.branch in branches else None

    def state(self) -> object:
        if self.remote.holder:
            return self.session.control.request("providers", "GET", f"/repositories/{self.remote.id}")["branches"]
        return self.local.listing("refs")

    def commit_remotely(self, content: str | None = None) -> str:
        files = encode_files({"theirs.txt": (content or token()).encode()})
        body = {"branch": self.branch, "message": token(), "files": files}
        path = f"/repositories/{self.remote.id}/commits"
        return str(self.session.control.request("providers", "POST", path, body)["hash"])

    def in_new_project(self, branch: str | None = None) -> "Link":
        """A link to the same remote from a project that shares no commit with this one."""
        return Link(Repository(self.session.kept(Scratch).fresh()).ready().project, self.remote, branch)

    def push_from_elsewhere(self, content: str) -> str:
        """A commit that the remote has and this project lacks, made by the tools alone."""
        other = self.in_new_project()
        commit = other.advance(content)
        other.first_push().require()
        return commit

    def has_locally(self, commit: str) -> bool:
        if commit in str(self.local.listing("refs")):
            return True
        reply = self.local.call("commit.get", hash=commit)
        return not reply.refused and reply.require().ok


class _Linked(ScratchRepository):
    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.link = Link(project, usual_remote(project.session))


def linked(session: Session) -> Link:
    """The shared link. Its branch never diverges."""
    usual_remote(session)
    return sample(session, _Linked).link


def new_link(session: Session, remote: Remote | None = None, role: str = "owner") -> Link:
    """The shared link's project with a new branch, and with another remote if one is given."""
    shared = linked(session)
    return Link(shared.local.project, remote or shared.remote, role=role)
