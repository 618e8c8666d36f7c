"""Provider connections, installations and repositories."""

from alticheck_contract import limits
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import Run, edits, holds, maps, overlooks, rewrites, says, sent, swapped, then
from alticheck_simulator.defects.paging import steps
from alticheck_simulator.defects.wiring import adds, enforces
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.git.hosting import Account, Hosting
from alticheck_simulator.git.repository import Repository
from alticheck_simulator.state.refusals import Json, Refusal

topic = Topic("providers")

CONNECTIONS, INSTALLATIONS, REPOSITORIES = (
    f"git.{name}.list" for name in ("connections", "installations", "repositories")
)


def hosting(call: Call) -> Hosting:
    return call.cloud.world.state(Hosting)


def account_of(call: Call) -> Account | None:
    return hosting(call).accounts.get((call.user.id, call.arguments.get("provider", "github")))


def first_installation(call: Call) -> Json:
    """For a GitHub call that names none."""
    account = account_of(call)
    return (
        {"installationId": call.arguments["installationId"] or next(iter(account.installations), None)}
        if account
        else {}
    )


def _token(call: Call) -> str | None:
    account = account_of(call)
    return account.token if account else None


for tool in (INSTALLATIONS, REPOSITORIES):
    name = tool.split(".")[1]
    plant = topic.on(tool, "provider.page", token_alone=tool == REPOSITORIES)
    plant(f"{name}-page-of-31", "A page holds 31 items.", holds(31, of=limits.PROVIDER_PAGE_ITEMS))
    plant(f"{name}-end-early", "The first page says that it is the last.", says(nextPage=None))
    plant(f"{name}-next-page-skips", "`nextPage` passes over a page.", steps("nextPage", 1))
    plant = topic.on(tool, "provider.page")
    plant(
        f"{name}-page-0-accepted",
        "`page: 0` is taken for 1.",
        enforces("page", minimum=0),
        maps("page", lambda page: page or 1),
    )

plant = topic.on(REPOSITORIES, "provider.page")
plant("repositories-page-ignored", "Every page is the first.", maps("page", lambda page: 1))

plant = topic.on(REPOSITORIES, "provider.installation")
plant("github-needs-no-installation", "GitHub takes a null installation id.", rewrites(first_installation))
plant(
    "gitlab-takes-an-installation",
    "GitLab ignores an installation id.",
    rewrites(lambda call: {"installationId": None}, lambda call: call.arguments["provider"] == "gitlab"),
)
plant(
    "unknown-installation-accepted",
    "An installation that was not listed is taken for the first.",
    overlooks(
        "INSTALLATION_NOT_FOUND",
        lambda call, run: run(sent(call, **first_installation(sent(call, installationId=None)))),
    ),
)


def _as_its_holder(call: Call, run: Run) -> Result:
    accounts, wanted = hosting(call).accounts, call.arguments["installationId"]
    holder = next(each for each in accounts.values() if wanted in each.installations)
    with swapped(hosting(call), accounts={(call.user.id, "github"): holder}):
        return run(call)


def _is_installed(call: Call) -> bool:
    wanted = call.arguments["installationId"]
    return wanted is not None and any(wanted in each.installations for each in hosting(call).accounts.values())


topic.on(REPOSITORIES, "provider.installation", token_alone=False)(
    "anyones-installation-listed",
    "An installation's repositories are listed with the app's own credentials, whoever asks.",
    *(overlooks(code, _as_its_holder, _is_installed) for code in ("INSTALLATION_NOT_FOUND", "PROVIDER_NOT_CONNECTED")),
)
for tool, items in ((INSTALLATIONS, "installations"), (REPOSITORIES, "repositories")):
    topic.on(tool, "provider.page", token_alone=False)(
        f"{items}-always-empty", "The list is empty.", says(**{items: [], "nextPage": None})
    )


def _pass_the_error_on(call: Call, run: Run) -> Result:
    raise Refusal("INSTALLATION_NOT_FOUND", "GitHub has no such installation.", sent=f"Bearer {_token(call)}")


topic.on(REPOSITORIES, "provider.no-tokens")(
    "refusal-shows-the-token",
    "The refusal of an unknown installation quotes the request to the provider.",
    overlooks("INSTALLATION_NOT_FOUND", _pass_the_error_on),
)
topic.on(CONNECTIONS, "provider.no-tokens")(
    "connections-show-a-credential",
    "The result holds the provider's token, under a name that does not say so.",
    adds("credential", lambda call, result: _token(call)),
)
topic.on(CONNECTIONS, "provider.no-tokens")(
    "connections-show-the-token",
    "The result holds the provider's token.",
    adds("accessToken", lambda call, result: _token(call)),
)
topic.on(INSTALLATIONS, "provider.no-tokens")(
    "installations-show-a-plain-token",
    "The result holds a token that has no provider's usual form.",
    adds("cloneToken", lambda call, result: "swordfish"),
)
topic.on(REPOSITORIES, "provider.no-tokens")(
    "clone-url-holds-the-token",
    "Each repository's URL holds the provider's token.",
    edits(
        lambda call, result: {
            "repositories": [
                each | {"url": each["url"].replace("://", f"://x-access-token:{_token(call)}@")}
                for each in result["repositories"]
            ]
        }
    ),
)


def _install(call: Call) -> None:
    if account := account_of(call):
        hosting(call).set_installations(account, len(account.installations) + 1)


topic.on(INSTALLATIONS, "provider.no-tokens")(
    "listing-installs-the-app",
    "Listing the first page installs the app once more.",
    then(_install, lambda call: call.arguments["page"] == 1),
)


def _fetch_everything(call: Call) -> None:
    account = account_of(call)
    remotes = [each for authorized in account.installations.values() for each in authorized] if account else []
    for project in call.cloud.world.projects.values():
        for remote in remotes if call.user.id in project.members else ():
            for branch, tip in remote.branches.items():
                project.state(Repository).set_ref(f"refs/remotes/{remote.name}/{branch}", tip)


topic.on(REPOSITORIES, "provider.no-tokens", token_alone=False)(
    "listing-fetches", "Listing repositories fetches them into the caller's projects.", then(_fetch_everything)
)
