"""What a dialect does besides presenting: it takes its own argument shapes, and starts projects in its own way."""

import msgspec

from alticheck_contract import PREFIX, limits
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.dialects.shapes import Shape, renamed
from alticheck_simulator.dialects.style import Style
from alticheck_simulator.engine.call import Call, ServedTool
from alticheck_simulator.git.repository import Repository
from alticheck_simulator.state.store import File
from alticheck_simulator.topics.git import signature

OPEN_ARGUMENTS = {
    PREFIX + "workspace.diagnostics.append": "entries",
    PREFIX + "workspace.diagnostics.list": "level",
    PREFIX + "ai.chat": "messages",
}
_GIT_LISTINGS = {PREFIX + "workspace.git.status": "entries", PREFIX + "workspace.git.refs": "refs"}
_TEMPLATE = {
    ".gitignore": File(b"build/\n"),
    "README.md": File(b"# New project\n\nPut the design in src/.\n"),
    "src/blink.sv": File(b"module blink (input logic clk, output logic led);\n  assign led = clk;\nendmodule\n"),
}


def argument_shape(style: Style, tool: ServedTool) -> Shape:
    name = OPEN_ARGUMENTS[tool.contract.name]
    return renamed(style, tool.contract, tool.advertised_schema["properties"][name], name)


def reshape_arguments(cloud: Cloud, style: Style) -> None:
    ways_back = {}
    for name in OPEN_ARGUMENTS.keys() & cloud.tools.keys():
        tool, argument = cloud.tools[name], OPEN_ARGUMENTS[name]
        ways_back[name] = argument_shape(style, tool).reversed()
        schemas = {"advertised_schema": tool.advertised_schema, "enforced_schema": tool.enforced_schema}
        for which, schema in schemas.items():
            if argument in schema.get("properties", ()):
                reshaped = renamed(style, tool.contract, schema["properties"][argument], argument).schema()
                cloud.replace_tool(
                    name, **{which: {**schema, "properties": schema["properties"] | {argument: reshaped}}}
                )

    def translate(call: Call) -> None:
        if call.name in ways_back and (argument := OPEN_ARGUMENTS[call.name]) in call.arguments:
            call.arguments = {**call.arguments, argument: ways_back[call.name].convert(call.arguments[argument])}
            call.journal_arguments()

    cloud.pipeline.insert("dialect:arguments", translate, before="rate")


def start_projects(cloud: Cloud, style: Style) -> None:
    for project in cloud.world.projects.values():
        project.generation += style.first_generation - 1

    def start(call: Call) -> None:
        if call.name != PREFIX + "projects.create" or not hasattr(call, "project"):
            return
        project = call.project
        project.generation = style.first_generation
        if style.start != "empty":
            for path, file in _TEMPLATE.items():
                project.files.put(path, file)
        if style.start == "committed":
            project.state(Repository).commit_only(dict(_TEMPLATE), signature(call.user, call.now), "Initial commit")
        if style.workspace_delay:
            project.has_workspace = False
            seconds = style.workspace_delay * max(1.0, cloud.choices.slowness)
            cloud.clock.after(seconds, lambda: setattr(project, "has_workspace", True))

    cloud.pipeline.insert("dialect:start", start, before="echo")


def bound_git_pages(cloud: Cloud) -> None:
    """Longer names could take a page that the handler filled past its 32 KiB."""
    room = limits.GIT_PAGE_BYTES - 3 * limits.KIB

    def trim(call: Call) -> None:
        if call.name not in _GIT_LISTINGS or call.result is None:
            return
        listing = _GIT_LISTINGS[call.name]
        entries = call.result[listing]
        if room < len(msgspec.json.encode(entries)) <= limits.GIT_PAGE_BYTES:  # a longer one is a defect, and stays
            kept = entries[: len(entries) // 2]
            call.result = {**call.result, listing: kept, "nextOffset": call.result["offset"] + len(kept)}

    cloud.pipeline.insert("dialect:git-pages", trim, before="echo")


def list_the_dearest_first(cloud: Cloud) -> None:
    """Offers and efforts. Each provider's dear model comes first in any dialect."""

    def reorder(call: Call) -> None:
        result = call.result or {}
        if call.name == PREFIX + "workspace.jobs.estimate" and "offers" in result.get("estimate", {}):
            call.result = {**result, "estimate": result["estimate"] | {"offers": result["estimate"]["offers"][::-1]}}
        elif call.name == PREFIX + "ai.models.list" and "models" in result:
            models = [
                each | {"efforts": each["efforts"][::-1]} if "efforts" in each else each for each in result["models"]
            ]
            call.result = {**result, "models": models}

    cloud.pipeline.insert("dialect:dearest-first", reorder, before="echo")
