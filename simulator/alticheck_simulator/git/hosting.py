"""The simulated GitHub and GitLab."""

from dataclasses import dataclass, field
from itertools import count

from alticheck_simulator.git.objects import Changes, Commit, Signature
from alticheck_simulator.git.repository import BRANCH
from alticheck_simulator.state.model import User
from alticheck_simulator.state.world import World

PROVIDERS = ("github", "gitlab")

_TOKEN_PREFIXES = {"github": "simgh", "gitlab": "simgl"}


@dataclass
class Remote:
    id: str
    name: str
    branches: dict[str, Commit] = field(default_factory=dict)

    def commit(self, branch: str, changes: Changes, message: str, time: float) -> Commit:
        """Commit as someone else would. A new branch starts from the default one."""
        parent = self.branches.get(branch) or self.branches.get(BRANCH)
        author = Signature("Remote contributor", "contributor@example.com", int(time))
        commit = self.branches[branch] = Commit(parent, changes, author, message)
        return commit


@dataclass
class Account:
    """One user's connection to one provider."""

    provider: str
    login: str
    token: str
    connected: bool = True
    installations: dict[str | None, list[Remote]] = field(default_factory=dict)
    """The authorized repositories by installation id. GitLab's one list is under None."""

    @property
    def installation_ids(self) -> list[str]:
        return [each for each in self.installations if each]


class Hosting:
    def __init__(self) -> None:
        self.accounts: dict[tuple[str, str], Account] = {}
        """By user id and provider."""
        self.remotes: dict[str, Remote] = {}
        self._ids = count(100_001)

    def account(self, world: World, user: User, provider: str) -> Account:
        """The user's account, which starts with one repository."""
        if (user.id, provider) not in self.accounts:
            account = Account(provider, f"user-{user.serial}", world.new_secret(_TOKEN_PREFIXES[provider]))
            self.accounts[user.id, provider] = account
            self.set_installations(account, 1)
            self.set_repositories(next(iter(account.installations.values())), 1)
        return self.accounts[user.id, provider]

    def set_installations(self, account: Account, wanted: int) -> None:
        if account.provider == "gitlab":
            account.installations.setdefault(None, [])
            return
        while len(account.installations) < wanted:
            account.installations[str(next(self._ids))] = []
        while len(account.installations) > wanted:
            account.installations.popitem()

    def set_repositories(self, authorized: list[Remote], wanted: int) -> None:
        """A repository that loses its authorization still exists."""
        del authorized[wanted:]
        while len(authorized) < wanted:
            remote_id = str(next(self._ids))
            self.remotes[remote_id] = Remote(remote_id, f"design-{remote_id}")
            authorized.append(self.remotes[remote_id])
