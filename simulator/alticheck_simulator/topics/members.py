"""A project's members, and the organization's users and devices."""

from collections.abc import Iterable
from itertools import islice

from alticheck_contract import arguments as a
from alticheck_contract import limits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import make_cursor, read_cursor
from alticheck_simulator.engine.registry import seeds, tool
from alticheck_simulator.state.cloud_state import CloudState
from alticheck_simulator.state.model import Authority, Project, ProjectRole, User
from alticheck_simulator.state.refusals import Json, Refusal
from alticheck_simulator.topics.reads import NEXT_CURSOR

SAMPLE_DEVICES = 55
SAMPLE_MEMBERS = 35

PERSON = {"userId": a.UUID, "name": a.NAME, "email": a.NAME}
MEMBER = a.record({**PERSON, "role": a.ROLE})
ORGANIZATION_USER = a.record({**PERSON, "role": a.one_of("owner", "admin", "member")})
DEVICE = a.record({"id": a.UUID, "userId": a.UUID, "name": a.NAME, "platform": a.NAME})

_PLATFORMS = ("linux", "macos", "windows")


@tool(
    "project.members.list",
    returns={
        "members": a.array(MEMBER),
        "nextCursor": NEXT_CURSOR,
        "candidates": a.array(a.record(PERSON)),
        "nextCandidateCursor": NEXT_CURSOR,
    },
)
def list_members(
    call: Call, limit: int = limits.MEMBER_DEFAULT_ITEMS, after: str | None = None, after_candidate: str | None = None
) -> Result:
    project, users = call.project, call.project.organization.users
    present = sorted((users[each] for each in project.members), key=lambda user: user.serial)
    eligible = (user for user in users.values() if user.id not in project.members)
    visible = eligible if call.authority >= Authority.ADMINISTRATOR else ()
    members, cursor = _page(call, f"members {project.id}", present, limit, after)
    candidates, candidate_cursor = _page(call, f"candidates {project.id}", visible, limit, after_candidate)
    return {
        "members": [describe_member(project, each) for each in members],
        "nextCursor": cursor,
        "candidates": [describe_person(each) for each in candidates],
        "nextCandidateCursor": candidate_cursor,
    }


@tool("project.members.add", returns={"member": MEMBER, "created": a.BOOLEAN}, needs=Authority.ADMINISTRATOR)
def add(call: Call, user_id: str, role: ProjectRole) -> Result:
    user = call.project.organization.users.get(user_id.lower())
    if user is None:
        raise Refusal("USER_NOT_ELIGIBLE", "The project's organization has no such user.")
    call.applied = created = user.id not in call.project.members
    call.project.members.setdefault(user.id, role)
    return {"member": describe_member(call.project, user), "created": created}


@tool("project.members.update", returns={"member": MEMBER, "changed": a.BOOLEAN}, needs=Authority.ADMINISTRATOR)
def update(call: Call, user_id: str, role: ProjectRole) -> Result:
    project, user_id = call.project, user_id.lower()
    if user_id not in project.members:
        raise Refusal("MEMBER_NOT_FOUND", "The project has no such member.")
    call.applied = changed = project.members[user_id] != role
    if changed:
        require_another_owner(project, user_id)
        project.members[user_id] = role
    return {"member": describe_member(project, project.organization.users[user_id]), "changed": changed}


@tool("project.members.remove", returns={"removed": a.BOOLEAN}, needs=Authority.ADMINISTRATOR)
def remove(call: Call, user_id: str) -> Result:
    require_another_owner(call.project, user_id.lower())
    call.applied = removed = call.project.members.pop(user_id.lower(), None) is not None
    return {"removed": removed}


def require_another_owner(project: Project, leaving_id: str) -> None:
    if [each for each, role in project.members.items() if role == "owner"] == [leaving_id]:
        raise Refusal("LAST_OWNER", "A project keeps at least one owner. Make someone else an owner first.")


@tool(
    "organization.iam.get",
    returns={"organizationId": a.UUID, "users": a.array(ORGANIZATION_USER), "nextCursor": NEXT_CURSOR},
)
def get_iam(call: Call, limit: int = limits.MEMBER_DEFAULT_ITEMS, after: str | None = None) -> Result:
    if not call.user.administers:
        raise Refusal("FORBIDDEN", "This needs an owner or administrator of the organization.")
    organization = call.user.organization
    users, cursor = _page(call, f"users {organization.id}", organization.users.values(), limit, after)
    described = [{**describe_person(each), "role": each.role} for each in users]
    return {"organizationId": organization.id, "users": described, "nextCursor": cursor}


@tool("organization.devices.list", returns={"devices": a.array(DEVICE), "nextCursor": NEXT_CURSOR})
def list_devices(call: Call, limit: int = limits.MEMBER_DEFAULT_ITEMS, after: str | None = None) -> Result:
    user = call.user
    listing = f"devices {user.id}"
    start = read_cursor(listing, after, 0)
    end = start + call.cloud.choices.page(limit)
    return {
        "devices": [describe_device(user, each) for each in user.device_ids[start:end]],
        "nextCursor": make_cursor(listing, end) if end < len(user.device_ids) else None,
    }


def describe_person(user: User) -> Json:
    return {"userId": user.id, "name": user.profile.name, "email": user.profile.email}


def describe_member(project: Project, user: User) -> Json:
    return {**describe_person(user), "role": project.members[user.id]}


def describe_device(user: User, device_id: str) -> Json:
    platform = _PLATFORMS[int(device_id[:8], 16) % len(_PLATFORMS)]
    return {"id": device_id, "userId": user.id, "name": f"{platform}-{device_id[:4]}", "platform": platform}


def _page(
    call: Call, listing: str, users: Iterable[User], limit: int, after: str | None
) -> tuple[list[User], str | None]:
    """A page of users, who come oldest first. A cursor stays good when users join or leave."""
    last, size = read_cursor(listing, after, 0), call.cloud.choices.page(limit)
    found = list(islice((user for user in users if user.serial > last), size + 1))
    return found[:size], make_cursor(listing, found[size - 1].serial) if len(found) > size else None


@seeds
def fill_more_than_a_page(cloud: CloudState) -> None:
    world = cloud.world
    devices = world.named_user("owner").device_ids
    devices += [world.new_id() for _ in range(SAMPLE_DEVICES - len(devices))]
    project = world.named_projects["main"]
    for user_id in islice(reversed(project.organization.users), SAMPLE_MEMBERS - len(project.members)):
        project.members[user_id] = "viewer"
