"""Fetching from and pushing to a provider's repository."""

from alticheck_contract import arguments as a
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.registry import tool
from alticheck_simulator.git.hosting import Remote
from alticheck_simulator.git.objects import Commit
from alticheck_simulator.git.repository import HEADS, require_branches
from alticheck_simulator.state.paths import require_branch
from alticheck_simulator.state.refusals import Refusal
from alticheck_simulator.topics.git import repository
from alticheck_simulator.topics.providers import authorized_remotes, cut_page


@tool(
    "workspace.git.transfer",
    returns={
        "operation": a.one_of("fetch", "push"),
        "branch": a.NAME,
        "ref": a.NAME,
        "hash": a.COMMIT_HASH,
        "updated": a.BOOLEAN,
    },
)
def transfer(call: Call, provider: str, branch: str, operation: str) -> Result:
    require_branch(branch)
    remote = require_remote(call)
    repo = repository(call)
    tracking = f"refs/remotes/{provider}-{remote.id}/{branch}"
    if operation == "push":
        before, tip = remote.branches.get(branch), push(call, remote, branch)
    else:
        before, tip = repo.refs.get(tracking), fetch(call, remote, branch)
    repo.set_ref(tracking, tip)
    updated = before is None or before.hash != tip.hash
    return {"operation": operation, "branch": branch, "ref": tracking, "hash": tip.hash, "updated": updated}


def require_remote(call: Call) -> Remote:
    arguments = call.arguments
    authorized = authorized_remotes(call, arguments["provider"], arguments["installationId"])
    listed, _ = cut_page(call, authorized, int(arguments["repositoryPage"]))
    for remote in listed:
        if remote.id == arguments["repositoryId"]:
            return remote
    raise Refusal("REPOSITORY_NOT_AUTHORIZED", "That page of your connection's repositories does not list this one.")


def fetch(call: Call, remote: Remote, branch: str) -> Commit:
    if branch not in remote.branches:
        raise Refusal("BRANCH_NOT_FOUND", "The remote repository has no such branch.")
    call.project.organization.require_storage()
    return remote.branches[branch]


def push(call: Call, remote: Remote, branch: str) -> Commit:
    tip = outgoing(call, branch)
    if branch not in remote.branches:
        require_branches([branch], remote.branches)
    elif not tip.descends_from(remote.branches[branch]):
        raise Refusal("NON_FAST_FORWARD", "The remote branch has commits that yours lacks. A push is never forced.")
    remote.branches[branch] = tip
    return tip


def outgoing(call: Call, branch: str) -> Commit:
    """What a push sends: the local branch of that name, or else the head."""
    repo = repository(call)
    if tip := repo.refs.get(HEADS + branch, repo.head):
        return tip
    raise Refusal("NOTHING_TO_PUSH", "The project has no commit yet.")
