"""Fetching and pushing."""

from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import Run, maps, overlooks, rewrites, sent, swapped
from alticheck_simulator.defects.providers import account_of, first_installation, hosting
from alticheck_simulator.defects.wiring import enforces
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.git.repository import BRANCH
from alticheck_simulator.state.refusals import Refusal
from alticheck_simulator.topics.git import repository
from alticheck_simulator.topics.transfer import require_remote

topic = Topic("transfer")

TRANSFER = "workspace.git.transfer"

# A run transfers only with a repository that its settings name, so a token alone shows none of these.
plant = topic.on(TRANSFER, "transfer.values", token_alone=False)
plant(
    "repository-id-may-be-a-number",
    "`repositoryId` may be a number.",
    enforces("repositoryId", type=["string", "integer"]),
    maps("repositoryId", str),
)
plant(
    "gitlab-takes-an-installation",
    "GitLab ignores an installation id.",
    rewrites(lambda call: {"installationId": None}, lambda call: call.arguments["provider"] == "gitlab"),
)
plant("github-needs-no-installation", "GitHub takes a null installation id.", rewrites(first_installation))
plant(
    "page-0-accepted",
    "`repositoryPage: 0` is taken for 1.",
    enforces("repositoryPage", minimum=0),
    maps("repositoryPage", lambda page: page or 1),
)
plant(
    "page-10000-accepted",
    "`repositoryPage: 10000` is accepted, and the repository is looked for on the first page.",
    enforces("repositoryPage", maximum=10_000),
    maps("repositoryPage", lambda page: 1 if page == 10_000 else page),
)
plant(
    "page-100-at-most",
    "`repositoryPage` may be only 100, on a server that finds the repository whatever the page.",
    enforces("repositoryPage", maximum=100),
    maps("repositoryPage", lambda page: 1),
)
plant(
    "invalid-branch-accepted",
    "An invalid branch name is taken for the default branch.",
    overlooks("INVALID_BRANCH", lambda call, run: run(sent(call, branch=BRANCH))),
)
plant(
    "any-operation-fetches",
    "An unknown operation is taken for a fetch.",
    enforces("operation", enum=None),
    maps("operation", lambda name: name if name == "push" else "fetch"),
)


@plant.wrapper("A push is reported as done, and the remote stays as it was.")
def push_sends_nothing(call: Call, run: Run) -> Result:
    remote = require_remote(call)
    with swapped(remote, branches=dict(remote.branches)):
        return run(call)


@plant.wrapper("A fetch names the remote's newest commit, and brings none.")
def fetch_brings_nothing(call: Call, run: Run) -> Result:
    if call.arguments["operation"] == "push":
        return run(call)
    repo = repository(call)
    with swapped(repo, refs=dict(repo.refs), commits=dict(repo.commits)):
        return run(call)


def _as_if_connected(call: Call, run: Run) -> Result:
    with swapped(account_of(call), connected=True):
        return run(call)


def _as_if_authorized(call: Call, run: Run) -> Result:
    authorized = {call.arguments["installationId"]: [hosting(call).remotes[call.arguments["repositoryId"]]]}
    with swapped(account_of(call), installations=authorized):
        return run(sent(call, repositoryPage=1))


def _force(call: Call, run: Run) -> Result:
    del require_remote(call).branches[call.arguments["branch"]]
    return run(call)


plant = topic.on(TRANSFER, "transfer.authorization", token_alone=False)
plant(
    "ended-connection-still-works",
    "A provider connection that has ended still transfers.",
    overlooks("PROVIDER_NOT_CONNECTED", _as_if_connected, account_of),
)
plant(
    "any-repository-transfers",
    "A repository that the connection does not cover is transferred.",
    overlooks(
        "REPOSITORY_NOT_AUTHORIZED",
        _as_if_authorized,
        lambda call: call.arguments["repositoryId"] in hosting(call).remotes,
    ),
)


def _on_the_holders_connection(call: Call, run: Run) -> Result:
    provider, accounts = call.arguments["provider"], hosting(call).accounts
    for member in call.project.members:
        account = accounts.get((member, provider))
        if account and account.connected and call.arguments["installationId"] in account.installations:
            with swapped(hosting(call), accounts={(call.user.id, provider): account}):
                return run(call)
    return run(call)


plant(
    "another-members-connection-used",
    "A member who never connected the provider transfers on another member's connection.",
    overlooks("PROVIDER_NOT_CONNECTED", _on_the_holders_connection, lambda call: account_of(call) is None),
)


def _force_and_refuse(call: Call, run: Run) -> Result:
    _force(call, run)
    raise Refusal("NON_FAST_FORWARD", "The remote branch has commits that yours lacks.")


plant = topic.on(TRANSFER, "transfer.never-force", token_alone=False)
plant(
    "push-forced-and-refused",
    "A push that is no fast-forward is forced, and reported as refused.",
    overlooks("NON_FAST_FORWARD", _force_and_refuse),
)
plant("push-forced", "A push that is no fast-forward is forced.", overlooks("NON_FAST_FORWARD", _force))
