"""Projects and their Git source."""

from collections.abc import Callable

from alticheck_contract import arguments as a
from alticheck_simulator.backends.job_queue import Queue
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    Mistake,
    Run,
    edits,
    later,
    maps,
    overlooks,
    refuses,
    rewrites,
    says,
    sent,
    shows,
    swapped,
    then,
)
from alticheck_simulator.defects.staleness import remembers
from alticheck_simulator.defects.wiring import enforces, needs, omits, validates
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.git.hosting import Hosting
from alticheck_simulator.state.model import Authority
from alticheck_simulator.state.store import File
from alticheck_simulator.topics.projects import Source, describe_project

topic = Topic("projects")

plant = topic.on("projects.create", "project.service-id")


@plant.wrapper(
    "A caller may choose the project's id.",
    validates(lambda schema: schema | {"properties": schema["properties"] | {"id": a.UUID, "projectId": a.UUID}}),
)
def id_from_the_caller(call: Call, run: Run) -> Result:
    chosen = call.arguments.get("projectId") or call.arguments.get("id")
    if not chosen or chosen in call.cloud.world.projects:
        return run(call)
    with swapped(call.cloud.world, new_id=lambda: chosen):
        return run(call)


@plant.wrapper("The result has another id than the one that the project is saved under.")
def returned_id_not_saved(call: Call, run: Run) -> Result:
    return {"project": run(call)["project"] | {"id": call.cloud.world.new_id()}}


def _counts_bytes(name: str, most: int) -> Mistake:
    return refuses(lambda call: len((call.arguments.get(name) or "").encode(errors="replace")) > most)


for tool in ("create", "update"):
    plant = topic.on(f"projects.{tool}", "project.field-limits")
    for name, most in (("name", 100), ("slug", 48), ("description", 500)):
        plant(
            f"{tool}-takes-a-{name}-of-{most + 1}",
            f"A {name} may be one character too long.",
            enforces(name, maxLength=most + 1),
        )
        plant(
            f"{tool}-refuses-a-{name}-of-{most}",
            f"A {name} at its limit is refused.",
            enforces(name, maxLength=most - 1),
        )
    for name, most in (("name", 100), ("description", 500)):
        plant(f"{tool}-counts-a-{name}-in-bytes", f"A {name}'s limit counts UTF-8 bytes.", _counts_bytes(name, most))
    for name in ("name", "slug"):
        plant(f"{tool}-takes-an-empty-{name}", f"An empty {name} is accepted.", enforces(name, minLength=0))

plant = topic.on("projects.update", "project.update")
plant(
    "empty-update-accepted",
    "An update with no field succeeds.",
    overlooks("INVALID_ARGUMENTS", lambda call, run: {"project": describe_project(call.project)}),
)
plant(
    "update-ignores-the-slug",
    "A new slug is not saved.",
    rewrites(lambda call: {"slug": call.project.details.slug}, lambda call: "slug" in call.arguments),
)


@plant.wrapper("The result shows the project as it was before.")
def update_returns_the_old_project(call: Call, run: Run) -> Result:
    before = describe_project(call.project)
    return run(call) | {"project": before}


topic.on("projects.update", "project.update", "project.clear-description")(
    "omitted-description-cleared",
    "An update that does not name the description clears it.",
    rewrites(lambda call: {"description": None} | call.arguments, lambda call: len(call.arguments) > 1),
)
plant = topic.on("projects.update", "project.clear-description")
plant(
    "null-description-ignored",
    "`description: null` leaves the description.",
    rewrites(
        lambda call: {"description": call.project.details.description},
        lambda call: call.arguments.get("description", "") is None,
    ),
)
plant("null-description-refused", "`description: null` is refused.", enforces("description", type="string"))
plant(
    "null-description-spelled-out",
    '`description: null` saves the text "null".',
    maps("description", lambda text: "null" if text is None else text),
)

plant = topic.on("projects.create", "project.create-not-idempotent")


class _Created(dict[str, str]):
    """A user's project ids, by the arguments that made them."""


@plant.wrapper("A repeat returns the first project.")
def create_deduplicates(call: Call, run: Run) -> Result:
    created, key = call.user.state(_Created), repr(sorted(call.arguments.items()))
    if earlier := call.cloud.world.projects.get(created.get(key, "")):
        return {"project": describe_project(earlier)}
    result = run(call)
    created[key] = call.project.id
    return result


plant = topic.on("projects.delete", "project.delete-authority", token_alone=False)
plant("editor-may-delete", "An editor may delete the project.", needs(Authority.EDITOR))
plant("administrator-may-not-delete", "An administrator of the organization is refused.", needs(Authority.OWNER))

plant = topic.on("projects.delete", "project.delete-async")
plant("deletion-without-operation-id", "An accepted deletion has no operation id.", omits("operationId"))


@plant.wrapper("A deletion is accepted, and nothing follows.")
def deletion_never_starts(call: Call, run: Run) -> Result:
    return {
        "projectId": call.project.id,
        "accepted": True,
        "operationId": call.cloud.world.new_id(),
        "state": "deleting",
    }


@plant.wrapper("A deletion shows as under way for ever, and the project stays.")
def deletion_never_ends(call: Call, run: Run) -> Result:
    with swapped(call.cloud, transition=lambda seconds, action: None):
        return run(call)


plant = topic.on("project.source.put", "source.values")
plant(
    "any-provider-accepted",
    "An unknown provider is taken for GitHub.",
    enforces("provider", enum=None),
    maps("provider", lambda name: name if name == "gitlab" else "github"),
)
plant("any-execution-mode-accepted", "Any execution mode is saved.", enforces("executionMode", enum=None))
plant("cloud-execution-refused", "`altifigence_cloud` is refused.", enforces("executionMode", enum=["local", "cloud"]))
plant("gitlab-refused", "`gitlab` is refused.", enforces("provider", enum=["github"]))


def _takes_urls(accepted: Callable[[str, str], bool]) -> Mistake:
    """`accepted` gets the URL and the provider's host."""

    def save(call: Call, run: Run) -> Result:
        url = call.arguments["remoteUrl"]
        result = run(sent(call, remoteUrl=f"https://{call.arguments['provider']}.com/a/b"))
        result["source"]["remoteUrl"] = url
        return result

    return overlooks(
        "INVALID_REMOTE_URL",
        save,
        lambda call: accepted(call.arguments["remoteUrl"], f"{call.arguments['provider']}.com"),
    )


plant = topic.on("project.source.put", "source.remote-url")
plant(
    "http-url-accepted",
    "A plain HTTP URL is accepted.",
    _takes_urls(lambda url, host: url.startswith(f"http://{host}/")),
)
plant(
    "ssh-url-accepted",
    "An SSH address is accepted.",
    _takes_urls(lambda url, host: url.removeprefix("ssh://").startswith(f"git@{host}")),
)
plant(
    "other-providers-url-accepted",
    "The URL may be at the other provider.",
    _takes_urls(lambda url, host: url.startswith(("https://github.com/", "https://gitlab.com/")) and host not in url),
)
plant(
    "host-matched-by-prefix",
    "Any host that starts with the provider's is accepted.",
    _takes_urls(lambda url, host: url.startswith(f"https://{host}.")),
)
plant(
    "url-without-repository-accepted",
    "The provider's home page is taken for a repository.",
    _takes_urls(lambda url, host: url.rstrip("/") == f"https://{host}"),
)

plant = topic.on("project.source.put", "source.round-trip")
plant(
    "default-branch-always-main", "The default branch is saved as `main`.", maps("defaultBranch", lambda branch: "main")
)


@plant.wrapper("A second source is returned, but the first stays saved.")
def second_source_not_saved(call: Call, run: Run) -> Result:
    source = call.project.state(Source)
    before, result = source.saved, run(call)
    source.saved = before or source.saved
    return result


@plant.wrapper("A source is returned, but not saved.")
def source_not_saved(call: Call, run: Run) -> Result:
    with swapped(call.project.state(Source), saved=None):
        return run(call)


plant = topic.on("project.source.get", "source.round-trip")
plant(
    "no-source-is-an-empty-object",
    "With no source, the result is `{}`, not null.",
    edits(lambda call, result: {"source": result["source"] or {}}),
)
plant("source-never-shown", "The source is null even after one was saved.", says(source=None))
plant(
    "source-shown-as-local",
    "Every source is shown with the execution mode `local`.",
    shows("source", lambda source: source | {"executionMode": "local"}),
    also=("project.source.put",),  # no call tells this from a put that saves other values than it returns
)
plant("source-cached", "The source stays as it was first read.", remembers("source"))

plant = topic.on("project.source.delete", "source.round-trip")
plant("source-always-removed", "The result says that a source was removed when there was none.", says(removed=True))


@plant.wrapper("The source is reported as removed, and stays.")
def source_stays(call: Call, run: Run) -> Result:
    with swapped(call.project.state(Source), saved=call.project.state(Source).saved):
        return run(call)


def start_a_job(call: Call) -> None:
    queue = call.project.state(Queue)
    queue.submitted += 1
    queue.charges += 1


topic.on("project.source.put", "source.no-side-effects")(
    "source-fetched-on-save",
    "Saving a source checks its files out.",
    then(lambda call: call.project.files.put("LICENSE", File(b"From the remote repository.\n"))),
)
topic.on("project.source.put", "source.no-side-effects", token_alone=False)(
    "source-analyzed-on-save", "Saving a source starts a job.", then(start_a_job)
)


def _check_out(call: Call) -> None:
    name = call.arguments["remoteUrl"].rpartition("/")[2]
    if any(each.name == name and each.branches for each in call.cloud.world.state(Hosting).remotes.values()):
        call.project.files.put("LICENSE", File(b"From the remote repository.\n"))


plant = topic.on("project.source.put", "source.no-side-effects", token_alone=False)
plant("source-analyzed-later", "Saving a source starts a job two seconds later.", later(start_a_job))
plant("real-source-fetched-later", "A repository that exists is checked out two seconds later.", later(_check_out))
