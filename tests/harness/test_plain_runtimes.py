"""Runtimes and terminals that are plainer than the simulator's, as in a small test server."""

from dataclasses import replace

import pytest

from alticheck_contract import PREFIX
from alticheck_simulator.defects import DEFECTS
from alticheck_simulator.defects.kit import edits, first
from alticheck_simulator.defects.runtime import runtime
from alticheck_simulator.defects.wiring import adds, skips

READ, WRITE = "workspace.terminal.read", "workspace.terminal.write"


def on(tool, mistake):
    return lambda cloud: mistake(cloud, PREFIX + tool)


def at_once(cloud):
    cloud.choices = replace(cloud.choices, slowness=0.0)


def answering(answer):
    """The terminals have no shell: a write brings `answer(data)`."""

    def replace_shells(call):
        for terminal in runtime(call).terminals.values():

            def type_in(data, output=terminal.output):
                output.show(answer(data).encode())
                output.flush()

            terminal.type = type_in

    return on(WRITE, first(replace_shells))


def test_terminal_that_quotes_its_input_is_tested_for_long_and_lost_output(serve):
    server = serve(modifiers=[at_once, answering(lambda data: f"{data}ran: {data}")])

    ran = server.check("--tool", PREFIX + READ, "--clause", "terminal.read-bounds", "--clause", "terminal.truncation")

    assert set(ran.verdicts.values()) == {"pass"}, ran.stdout


def test_cursor_that_skips_an_echo_fails_the_read(serve):
    skipping = edits(lambda call, page: {"chunks": page["chunks"][1:]} if "cursor" in call.arguments else {})
    server = serve(modifiers=[at_once, answering(str), on(READ, skipping)])

    ran = server.check("--check", "terminal-output/cursor-continues-the-output")

    assert ran.tools("fail") == {READ}, ran.stdout


def test_runtime_that_shows_only_in_a_flag_is_followed(serve):
    def flag_only(server, request):
        def flatten(status):
            status["runtime"] = {"alive": status["runtime"]["state"] == "running"}
            del status["capabilities"]

        return request.tool == "workspace.status" and server.rewrite(request, flatten)

    def any_status(cloud):
        cloud.replace_tool(PREFIX + "workspace.status", output_schema={"type": "object"})

    server = serve(flag_only, [at_once, any_status])

    ran = server.check("--check", "runtime/state-follows-the-runtime", "--check", "runtime/status-follows-the-runtime")

    assert set(ran.verdicts.values()) == {"pass"}, ran.stdout


def test_terminal_that_opens_under_an_unknown_word_does_not_fail_the_stop(serve):
    def renaming(server, request):
        def rename(result):
            result["runtime"]["state"] = result["runtime"]["state"].replace("stopped", "parked")

        return request.tool in shown_by and server.rewrite(request, rename)

    def any_words(cloud):
        for tool in shown_by:
            cloud.replace_tool(PREFIX + tool, output_schema={"type": "object"})

    shown_by = ("workspace.runtime.get", "workspace.status")
    server = serve(renaming, [at_once, any_words, DEFECTS["terminals/open-without-a-runtime"]])

    ran = server.check(
        "--check", "runtime/stopped-runtime-no-longer-runs", "--check", "terminals/stopped-runtime-opens-no-terminal"
    )

    assert ran.tools("fail") == {"workspace.terminal.open"}, ran.stdout


@pytest.mark.parametrize(("replaces", "verdict"), [(False, "pass"), (True, "fail")])
def test_repeated_provision_must_keep_the_runtimes_id(serve, replaces, verdict):
    provisions = []
    counting = on("workspace.runtime.provision", first(provisions.append))
    named = on("workspace.runtime.get", adds("runtimeId", lambda call, _: f"r{len(provisions) if replaces else 0}"))
    check = "runtime/repeat-after-the-call-has-acted-does-nothing[workspace.runtime.provision]"

    ran = serve(modifiers=[at_once, counting, named]).check("--check", check)

    assert ran.verdicts[check] == verdict, ran.stdout


@pytest.mark.parametrize(("takes_earlier", "verdict"), [(False, "pass"), (True, "fail")])
@pytest.mark.parametrize("mode", ["graceful", "force"])
def test_restart_makes_an_earlier_generation_without_the_control(serve, mode, takes_earlier, verdict):
    raising = first(
        lambda call: call.cloud.clock.after(0, lambda: call.cloud.raise_generation(call.project)),
        lambda call: call.arguments["mode"] == mode,
    )
    lax = skips(
        "generation", when=lambda call: takes_earlier and call.arguments["generation"] < call.project.generation
    )
    check = f"arguments/earlier-generation-is-refused[{WRITE}]"

    ran = serve(modifiers=[at_once, on("workspace.runtime.stop", raising), on(WRITE, lax)]).check("--check", check)

    assert ran.verdicts[check] == verdict, ran.stdout
