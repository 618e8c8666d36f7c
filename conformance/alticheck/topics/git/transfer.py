"""A scratch project with a remote repository that the run may push to."""

from dataclasses import dataclass

from alticheck.calls.reply import Reply
from alticheck.json_types import Arguments
from alticheck.outcomes import NoFixture, Untested
from alticheck.resources.control import encode_files
from alticheck.resources.files import Project
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Connection, Session
from alticheck.topics.git.driver import Repository, token
from alticheck.topics.git.samples import ScratchRepository, sample
from alticheck.topics.members.driver import new_colleague, set_role
from alticheck.topics.providers.driver import fixture_of, provide


@dataclass(frozen=True)
class Remote:
    provider: str
    id: str
    installation: str | None
    page: int
    connection: Connection
    """Of a user who is authorized for the repository."""
    user_id: str | None = None
    """That user, if the run made the remote. None for the fixture repository, which the control API cannot reach."""


def new_remote(session: Session, provider: str = "github") -> Remote:
    """A repository of a new user, as the control API must not change the caller's own provider connections."""
    session.control.need("providers")
    user = new_colleague(session)
    made = provide(session, user.user_id, provider)
    installation = made.installations[0] if provider == "github" else None
    return Remote(provider, made.repositories[0], installation, 1, user.connection, user.user_id)


def fixture_remote(session: Session) -> Remote | None:
    """The repository that the settings name, or None if the run can make one instead. Untested with neither."""
    fixture = fixture_of(session.owner)
    if session.control.has("providers", "users", "connections") and (session.guard.allows("write") or not fixture):
        return None
    if fixture is None:
        raise NoFixture(
            "it needs a repository at a Git provider",
            remedy="name one as `fixtures.repository` in alticheck.toml, or give the control `providers`",
        )
    return Remote(fixture.provider, fixture.id, fixture.installation_id, fixture.page, session.owner)


def any_remote(session: Session) -> Remote:
    return fixture_remote(session) or new_remote(session)


class Link:
    """A project, a remote and a branch of the run's own. `git` calls as the remote's user, `local` as the owner."""

    def __init__(self, project: Project, remote: Remote, branch: str | None = None, role: str = "owner") -> None:
        self.session = project.session
        self.remote = remote
        self.branch = branch or self.session.unique()
        self.git = self.local = Repository(project)
        if remote.user_id:
            set_role(project, remote.user_id, role)
            self.git = Repository(project.seen_by(remote.connection))
        self._is_pushed = False

    def arguments(self, operation: str) -> Arguments:
        return {
            "provider": self.remote.provider,
            "repositoryId": self.remote.id,
            "installationId": self.remote.installation,
            "repositoryPage": self.remote.page,
            "branch": self.branch,
            "operation": operation,
        }

    def send(self, operation: str, /, **changes: object) -> Reply:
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

    def push_once(self) -> None:
        """Set-up: push the branch once, so that it exists in the project and in the remote."""
        if not self._is_pushed:
            self.advance()
            self.first_push().require()
            self._is_pushed = True

    def tip(self) -> str | None:
        return self._remote_branches().get(self.branch)

    def state(self) -> object:
        return self._remote_branches() if self.remote.user_id else self.local.listing("refs")

    def _remote_branches(self) -> dict[str, str]:
        return dict(self.session.control.request("providers", "GET", f"/repositories/{self.remote.id}")["branches"])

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
        self.link = Link(project, any_remote(project.session))


def linked(session: Session) -> Link:
    """The shared link. Its branch never diverges."""
    fixture_remote(session)  # with no remote to be had, stop before a project is made
    return sample(session, _Linked).link


def new_link(session: Session, remote: Remote | None = None) -> Link:
    """The shared link's project with a new branch, and with another remote if one is given."""
    shared = linked(session)
    return Link(shared.local.project, remote or shared.remote)
