"""Checks whose verdict must not depend on what ran before them."""

from alticheck_contract import PREFIX, TOOLS
from alticheck_simulator.defects.kit import refuses
from alticheck_simulator.defects.runtime import runtime


def git_needs_a_runtime(cloud):
    for name in TOOLS:
        if name.startswith(f"{PREFIX}workspace.git."):
            refuses(lambda call: runtime(call).state != "running")(cloud, name)


def test_second_identity_also_learns_that_git_needs_a_runtime(serve):
    as_owner, as_founder = "git/stage-acts-on-just-its-paths", "access/tool-needs-its-scope[workspace.git.stage]"
    server = serve(modifiers=[git_needs_a_runtime])

    ran = server.check("--control-url", server.control_url, "--check", as_owner, "--check", as_founder)

    assert (ran.verdicts[as_owner], ran.verdicts[as_founder]) == ("pass", "pass"), ran.stdout
