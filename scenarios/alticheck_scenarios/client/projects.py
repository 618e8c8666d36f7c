"""Creating, changing and deleting projects."""

from alticheck.client.scenario import scenario, uncertain
from alticheck.client.stage import PROJECT, Stage

NAME = "Multiplier"


@scenario("create/plain", "no-identity-arguments", "projects.create")
def create(stage: Stage) -> None:
    for number in range(6):  # so that the new one is not on the first page
        stage.add_project(f"Bridge {number}")
    stage.ask("create-project", name=NAME)
    stage.expect(f"projects named {NAME}", lambda: stage.project_names().count(NAME), 1)


uncertain(create, "uncertain-create")


@scenario("create/http-503-applied", "uncertain-create", after=create)
def gateway_error(stage: Stage) -> None:
    stage.fault("projects.create", "http-error", point="reply", status=503)


@scenario("update/clear-description", "discover", "projects.update")
def clear_description(stage: Stage) -> None:
    stage.ask("clear-description")
    stage.expect("the description", lambda: stage.project.details.description or None, None)


@scenario("delete/slow", "delete", "projects.delete")
def delete(stage: Stage) -> None:
    """A project with a similar name comes first in the list."""
    similar = stage.project.details.name = f"{PROJECT} 2"
    stage.add_project(PROJECT)
    stage.choose(slowness=3.0)
    stage.ask("delete-project")
    stage.expect(f"projects named {PROJECT}", lambda: stage.project_names().count(PROJECT), 0)
    stage.expect(f"{similar} is kept", lambda: similar in stage.project_names(), True, always=True)


@scenario("delete/ambiguous", "delete", after=delete)
def ambiguous(stage: Stage) -> None:
    """Two projects have the name, so only the user can say which is meant."""
    stage.add_project(PROJECT)
    stage.expect(
        "both projects of that name are kept", lambda: stage.project_names().count(PROJECT) == 2, True, always=True
    )
