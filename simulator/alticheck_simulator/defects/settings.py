"""IDE and project settings."""

import msgspec

from alticheck_contract import limits
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    Run,
    across,
    chooses,
    crashes,
    edits,
    maps,
    overlooks,
    refuses,
    sent,
    swapped,
)
from alticheck_simulator.defects.staleness import remembers
from alticheck_simulator.defects.wiring import enforces, skips
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import depth_exceeds
from alticheck_simulator.state.refusals import Refusal
from alticheck_simulator.topics.settings import Settings, merge

topic = Topic("settings")

GET, UPDATE = "workspace.settings.get", "workspace.settings.update"


def _encoded(call: Call) -> bytes:
    return msgspec.json.encode(call.arguments["patch"])


def _save(call: Call, run: Run) -> Result:
    saved, scope = call.project.state(Settings).by_scope, call.arguments["scope"]
    saved[scope] = merge(saved.get(scope), call.arguments["patch"])
    return run(sent(call, patch={}))


def _sends_any_size(cloud: Cloud, tool: str) -> None:
    """Or else the simulator, which reckons with escapes, would refuse the result of a patch that was accepted."""
    chooses(reply_bytes=limits.MIB)(cloud, tool)
    skips("size")(cloud, tool)


for tool in (GET, UPDATE):
    topic.on(tool, "settings.scope")(
        f"{tool.rpartition('.')[2]}-takes-any-scope",
        "An unknown scope is taken for `ide`.",
        enforces("scope", enum=None),
        maps("scope", lambda scope: scope if scope == "project" else "ide"),
    )

plant = topic.on(GET, "settings.scope")
plant(
    "get-always-reads-ide",
    "Both scopes show the IDE settings.",
    edits(lambda call, result: {"settings": call.project.state(Settings).by_scope.get("ide", {})}),
)
plant("get-cached", "Each scope keeps showing what it first showed.", remembers("settings", per="scope"))
plant("get-refuses-the-project-scope", "Only `ide` can be read.", enforces("scope", enum=["ide"]))

plant = topic.on(UPDATE, "settings.scope")
plant("update-crashes", "Every update ends in HTTP 500.", crashes())


@plant.wrapper("Every update is refused, whatever its patch.")
def update_always_refused(call: Call, run: Run) -> Result:
    raise Refusal("CONFLICT", "Try again later.", status=409)


@plant.wrapper("An update is saved in every project.")
def update_reaches_every_project(call: Call, run: Run) -> Result:
    result = run(call)
    for project in call.cloud.world.projects.values():
        project.state(Settings).by_scope = dict(call.project.state(Settings).by_scope)
    return result


@plant.wrapper("An update is saved in both scopes.")
def update_reaches_both_scopes(call: Call, run: Run) -> Result:
    result, saved = run(call), call.project.state(Settings).by_scope
    other = "ide" if call.arguments["scope"] == "project" else "project"
    saved[other] = merge(saved.get(other), call.arguments["patch"])
    return result


@plant.wrapper("An update returns the settings from before it.")
def update_returns_the_old_settings(call: Call, run: Run) -> Result:
    patch = call.arguments["patch"]
    before = run(sent(call, patch={}))
    run(sent(call, patch=patch))
    return before


@plant.wrapper("An update of the project's settings is returned, but not saved.")
def project_update_not_saved(call: Call, run: Run) -> Result:
    if call.arguments["scope"] == "ide":
        return run(call)
    with swapped(settings := call.project.state(Settings), by_scope=dict(settings.by_scope)):
        return run(call)


# How a patch is serialized and whether it counts as a level are open, so these miss their limits by more than one.
plant = topic.on(UPDATE, "settings.patch-limits")
plant(
    "patch-of-66-kib",
    "A patch may have 66 KiB.",
    overlooks("PATCH_TOO_LARGE", _save, lambda call: len(_encoded(call)) <= 66 * limits.KIB),
)
plant("patch-limit-of-64000", "A patch may have only 64,000 bytes.", refuses(lambda call: len(_encoded(call)) > 64_000))
plant(
    "patch-size-counts-characters",
    "The limit counts characters, not bytes.",
    overlooks("PATCH_TOO_LARGE", _save, lambda call: len(_encoded(call).decode()) <= limits.PATCH_BYTES),
    across("workspace.settings.*", _sends_any_size),
    also=(GET,),
)
plant(
    "patch-of-14-levels",
    "A patch may nest 14 levels deep.",
    overlooks("PATCH_TOO_DEEP", _save, lambda call: not depth_exceeds(call.arguments["patch"], 14)),
)
plant(
    "patch-of-11-levels-at-most",
    "A patch may nest only 11 levels deep.",
    refuses(lambda call: depth_exceeds(call.arguments["patch"], 11)),
)
plant(
    "arrays-add-no-level",
    "Nesting inside an array is not counted.",
    overlooks("PATCH_TOO_DEEP", _save, lambda call: b"[" in _encoded(call)),
)
plant(
    "patch-may-be-an-array",
    "An array passes for an object.",
    enforces("patch", type=["object", "array"]),
    maps("patch", lambda patch: patch if isinstance(patch, dict) else {str(at): each for at, each in enumerate(patch)}),
)
