"""Controls that change one project."""

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.controls.routing import Body, control
from alticheck_simulator.state.model import NdaState, ProjectRole
from alticheck_simulator.state.refusals import ControlError
from alticheck_simulator.state.world import find


class Nda(Body):
    state: NdaState


class Generation(Body):
    generation: int


class NewFiles(Body):
    files: dict[str, bytes]


class Membership(Body):
    role: ProjectRole | None


@control("nda", "PUT /projects/{id}/nda")
def set_nda_state(cloud: Cloud, project_id: str, body: Nda) -> None:
    find(cloud.world.projects, project_id, "project").nda = body.state


@control("generation", "POST /projects/{id}/generation")
def raise_generation(cloud: Cloud, project_id: str) -> Generation:
    project = find(cloud.world.projects, project_id, "project")
    cloud.raise_generation(project)
    return Generation(project.generation)


@control("files", "POST /projects/{id}/files")
def save_files(cloud: Cloud, project_id: str, body: NewFiles) -> None:
    find(cloud.world.projects, project_id, "project").files.put_all(body.files)


@control("members", "PUT /projects/{id}/members/{userId}")
def set_member_role(cloud: Cloud, project_id: str, user_id: str, body: Membership) -> None:
    project = find(cloud.world.projects, project_id, "project")
    if find(cloud.world.users, user_id, "user").organization is not project.organization:
        raise ControlError("the user belongs to another organization", 409)
    if body.role:
        project.members[user_id] = body.role
    else:
        project.members.pop(user_id, None)
