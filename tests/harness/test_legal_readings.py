"""Servers that read an open point of the file, settings and hierarchy tools otherwise than the simulator."""

from alticheck_contract import tool_named
from alticheck_contract.codes import REQUIRES_BASE64
from alticheck_simulator.defects import defect
from alticheck_simulator.defects.kit import around, first
from alticheck_simulator.state.refusals import Refusal

HIERARCHY, READ, WRITE = "workspace.source.hierarchy", "workspace.file.read", "workspace.file.write"
UPDATE = "workspace.settings.update"


def on(tool, change):
    return lambda cloud: change(cloud, tool_named(tool).name)


def without_instance_names(call, run):
    page = run(call)
    return page | {"entries": [each | {"instance": None} for each in page["entries"]]}


def test_hierarchy_of_modules_alone_passes(serve):
    ran = serve(modifiers=[on(HIERARCHY, around(without_instance_names))]).check("--tool", HIERARCHY)

    assert (ran.code, ran.tools("pass")) == (0, {HIERARCHY}), ran.stdout


def test_hierarchy_of_modules_alone_still_fails_for_a_defect(serve):
    modifiers = [defect("hierarchy/expanded-at-every-instance"), on(HIERARCHY, around(without_instance_names))]

    ran = serve(modifiers=modifiers).check("--clause", "hierarchy.expansion")

    assert ran.failed_clauses == {"hierarchy.expansion"}


def test_decoder_that_drops_a_leading_byte_order_mark_gets_advice(serve):
    def drop_it(call, run):
        chunk = run(call)
        return chunk if chunk["offset"] else chunk | {"content": chunk["content"].removeprefix("\ufeff")}

    ran = serve(modifiers=[on(READ, around(drop_it))]).check("--tool", READ)

    assert (ran.code, ran.tools("pass")) == (0, {READ}), ran.stdout
    assert "byte order mark" in ran.all_output


def test_file_that_was_written_as_base64_may_count_as_binary(serve):
    encodings = {}

    def note(call):
        encodings[call.arguments["path"]] = call.arguments["encoding"]

    def refuse(call):
        if encodings.get(call.arguments["path"]) == "base64" != call.arguments.get("encoding"):
            raise Refusal(REQUIRES_BASE64, "The file is binary.")

    ran = serve(modifiers=[on(WRITE, first(note)), on(READ, first(refuse))]).check("--check", "reads")

    assert (ran.code, ran.tools("pass")) == (0, {READ}), ran.stdout


def test_settings_that_take_only_keys_of_their_own_are_untested(serve):
    def refuse(call):
        raise Refusal("UNKNOWN_SETTING", "There is no such setting.")

    ran = serve(modifiers=[on(UPDATE, first(refuse))]).check("--tool", UPDATE, "--check", "settings")

    assert (ran.checks("fail"), ran.checks("blocked"), ran.tools("pass")) == ([], [], set()), ran.stdout
