"""Members, IAM and devices."""

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    FULL_SIZE,
    Run,
    always,
    around,
    defaults,
    edits,
    ignores,
    maps,
    overlooks,
    races,
    refuses,
    says,
    shows,
    swapped,
)
from alticheck_simulator.defects.paging import skips_one
from alticheck_simulator.defects.wiring import enforces, needs, unbounded
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.state.model import Authority
from alticheck_simulator.topics.members import describe_device

topic = Topic("members")

LIST, ADD, UPDATE, REMOVE = (f"project.members.{verb}" for verb in ("list", "add", "update", "remove"))
IAM, DEVICES = "organization.iam.get", "organization.devices.list"


def _as_administrator(call: Call, run: Run) -> Result:
    with swapped(call.user, role="admin"):
        return run(call)


def _as_if_another_owner(call: Call, run: Run) -> Result:
    members = call.project.members
    members["nobody"] = "owner"
    try:
        return run(call)
    finally:
        del members["nobody"]


for tool, name, items in ((LIST, "members", "members"), (IAM, "iam", "users"), (DEVICES, "devices", "devices")):
    plant = topic.on(tool, "member.page")
    plant(f"{name}-default-of-31", "The default page has 31 items.", defaults(limit=31), FULL_SIZE)
    plant(f"{name}-limit-51", "`limit: 51` gives 51 items.", enforces("limit", maximum=51), FULL_SIZE)
    plant(f"{name}-limit-50-refused", "`limit: 50` is refused.", enforces("limit", maximum=49))
    plant(f"{name}-limit-ignored", "`limit` is ignored.", ignores("limit"))
    plant = topic.on(tool, "member.page", *(["member.two-cursors"] if tool == LIST else []))
    plant(f"{name}-cursor-skips", "Each later page lacks its first item.", skips_one(items, "after"))

plant = topic.on(LIST, "member.two-cursors")
plant("candidate-cursor-ignored", "`afterCandidate` is ignored.", ignores("afterCandidate"))
plant("candidate-cursor-skips", "Each later page lacks its first candidate.", skips_one("candidates", "afterCandidate"))
plant(
    "one-cursor-at-a-time",
    "`afterCandidate` is ignored when `after` is given.",
    ignores("afterCandidate", lambda call: "after" in call.arguments),
)
plant(
    "candidates-end-with-the-members",
    "The candidates' cursor ends when the members' does.",
    edits(lambda call, page: {"nextCandidateCursor": page["nextCursor"] and page["nextCandidateCursor"]}),
)
plant(
    "paging-candidates-hides-members",
    "A later page of candidates has no members.",
    edits(lambda call, page: {"members": [], "nextCursor": None} if "afterCandidate" in call.arguments else {}),
)

plant = topic.on(LIST, "member.authority", token_alone=False)
plant("everyone-sees-candidates", "An ordinary member sees the candidates.", around(_as_administrator))
plant(
    "administrator-sees-no-candidates",
    "Only project owners see the candidates.",
    edits(
        lambda call, page: {} if call.authority is Authority.OWNER else {"candidates": [], "nextCandidateCursor": None}
    ),
)
for tool in (ADD, UPDATE, REMOVE):
    verb, plant = tool.rpartition(".")[2], topic.on(tool, "member.authority", token_alone=False)
    plant(f"editor-may-{verb}", "An editor may change another's membership.", needs(Authority.EDITOR))
    plant(f"administrator-may-not-{verb}", "An administrator of the organization is refused.", needs(Authority.OWNER))

for tool in (ADD, UPDATE):
    topic.on(tool, "member.changes", token_alone=False)(
        f"{tool.rpartition('.')[2]}-takes-any-role",
        "An unknown role is taken for `viewer`.",
        enforces("role", enum=None),
        maps("role", lambda role: role if role in ("owner", "editor") else "viewer"),
    )
topic.on(ADD, "member.changes")("always-created", "Adding a present member says `created`.", says(created=True))
topic.on(UPDATE, "member.changes")("always-changed", "An update to the same role says `changed`.", says(changed=True))
topic.on(REMOVE, "member.changes")(
    "always-removed", "Removing someone who is no member says `removed`.", says(removed=True)
)
topic.on(ADD, "member.changes", token_alone=False)(
    "added-as-viewer", "Everyone is added as a viewer.", maps("role", lambda role: "viewer")
)


def _not_saved(call: Call, run: Run) -> Result:
    with swapped(call.project, members=dict(call.project.members)):
        return run(call)


topic.on(UPDATE, "member.changes", token_alone=False)(
    "role-not-saved", "A new role is returned, but not saved.", around(_not_saved)
)
topic.on(REMOVE, "member.changes", token_alone=False)(
    "member-stays", "A member is reported as removed, and stays.", around(_not_saved)
)

for tool, done in ((UPDATE, "demoted"), (REMOVE, "removed")):
    topic.on(tool, "member.last-owner")(
        f"last-owner-{done}", f"The last owner can be {done}.", overlooks("LAST_OWNER", _as_if_another_owner)
    )
    plant = topic.on(tool, "member.last-owner", token_alone=False)
    plant(
        f"last-owner-{done}-by-another",
        "The last owner is protected only from their own call.",
        overlooks("LAST_OWNER", _as_if_another_owner, lambda call: call.arguments["userId"].lower() != call.user.id),
    )
    plant(
        f"last-two-owners-{done}-in-a-race",
        "Calls that race each see another owner.",
        races(_as_if_another_owner),
        transport="http",
    )

plant = topic.on(IAM, "org.iam-authority", token_alone=False)
plant("iam-open-to-members", "Any member of the organization reads IAM.", around(_as_administrator))
plant(
    "iam-closed-to-administrators",
    "Only the organization's owner reads IAM.",
    refuses(lambda call: call.user.role == "admin"),
)
plant("iam-refused-to-everyone", "Nobody reads IAM.", refuses(always))


@plant.wrapper("An owner or administrator of any organization gets the users of the first one.")
def iam_of_the_first_organization(call: Call, run: Run) -> Result:
    home = call.cloud.world.named_user("owner").organization
    with swapped(call.user, organization=home):
        return run(call)


topic.on(IAM, "member.page", token_alone=False)(
    "iam-lists-no-ordinary-member",
    "Only owners and administrators are listed.",
    edits(lambda call, page: {"users": [each for each in page["users"] if each["role"] != "member"]}),
)


def _token_of_a_member(cloud: Cloud, tool: str) -> None:
    """A token alone meets the mistake only if its own user is an ordinary member."""
    cloud.world.named_user("owner").role = "member"


def _past_the_role_check(call: Call, run: Run) -> Result:
    page, role = _as_administrator(call, run), call.user.role
    return page | {
        "users": [each | {"role": role} if each["userId"] == call.user.id else each for each in page["users"]]
    }


topic.on(IAM, "org.iam-authority")(
    "iam-open-to-the-tokens-member",
    "Any member reads IAM, and the `owner` token is an ordinary member's.",
    _token_of_a_member,
    around(_past_the_role_check),
)


def _as_the_owner(call: Call, run: Run) -> Result:
    owner = next(each for each in call.user.organization.users.values() if each.role == "owner")
    with swapped(call.user, device_ids=owner.device_ids):
        return run(call)


plant = topic.on(DEVICES, "org.own-devices")


@plant.wrapper("An owner or administrator also gets the colleagues' devices, on the last page.")
def administrators_see_all_devices(call: Call, run: Run) -> Result:
    page, user = run(call), call.user
    others = [
        describe_device(each, one)
        for each in user.organization.users.values()
        if each is not user
        for one in each.device_ids[:1]
    ]
    room = int(call.arguments.get("limit", 30)) - len(page["devices"])
    return page | {"devices": page["devices"] + others[:room]} if user.administers and not page["nextCursor"] else page


topic.on(DEVICES, "org.own-devices", token_alone=False)(
    "everyone-sees-the-owners-devices",
    "Every user gets the devices of the organization's owner, and no entry says whose it is.",
    unbounded,
    around(_as_the_owner),
    shows("devices", lambda devices: [{name: each[name] for name in each if name != "userId"} for each in devices]),
)
