"""Deletions that end in different ways, or never, and limits that count bytes."""

import pytest

from alticheck_contract import PREFIX
from alticheck_simulator.defects import DEFECTS

DELETION = "projects/deletion-is-accepted-and-completes"


def any_details(cloud):
    cloud.replace_tool(PREFIX + "workspaces.get", output_schema={"type": "object"})


@pytest.mark.parametrize(
    ("shown", "verdict"),
    [
        ({"state": "deleting"}, "fail"),
        ({"state": "active", "deletionState": "pending"}, "fail"),
        ({"state": "active", "deletionRequestedAt": "2027-01-01T00:00:00Z"}, "fail"),
        ({"state": "scheduled_for_deletion"}, "fail"),
        ({"state": "deletion_failed"}, "fail"),
        ({"state": "deleted"}, "pass"),
        ({"state": "active", "deletedAt": "2027-01-01T00:00:00Z"}, "pass"),
        ({"state": "retired"}, "pass"),
    ],
)
def test_deleted_project_may_stay_only_as_a_finished_record(serve, tmp_path, shown, verdict):
    def show(details):
        if details["project"]["state"] == "deleting":
            details["project"] |= shown
            details["workspace"]["state"] = "ready"

    def hook(server, request):
        return request.tool == "workspaces.get" and server.rewrite(request, show)

    (tmp_path / "alticheck.toml").write_text("transition_seconds = 0.5\n")

    ran = serve(hook, [any_details, DEFECTS["projects/deletion-never-ends"]]).check("--check", DELETION)

    assert ran.verdicts[DELETION] == verdict, ran.stdout


@pytest.mark.parametrize("tool", ["create", "update"])
@pytest.mark.parametrize("field", ["name", "description"])
def test_limit_in_bytes_fails(serve, tool, field):
    server = serve(modifiers=[DEFECTS[f"projects/{tool}-counts-a-{field}-in-bytes"]])

    ran = server.check("--tool", f"{PREFIX}projects.{tool}", "--clause", "project.field-limits")

    assert (ran.tools("fail"), ran.failed_clauses) == ({f"projects.{tool}"}, {"project.field-limits"}), ran.stdout
