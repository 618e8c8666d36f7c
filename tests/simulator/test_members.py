def test_members_and_candidates_page_independently(cloud, refused):
    main = {"projectId": cloud.world.named_projects["main"].id}
    first = cloud.call("project.members.list", main)
    more_members = cloud.call("project.members.list", main, after=first["nextCursor"])
    more_candidates = cloud.call("project.members.list", main, afterCandidate=first["nextCandidateCursor"])
    everyone = first["members"] + first["candidates"] + more_members["members"] + more_candidates["candidates"]

    assert (len(first["members"]), len(first["candidates"])) == (30, 30)
    assert (more_members["candidates"], more_candidates["members"]) == (first["candidates"], first["members"])
    assert sorted(each["userId"] for each in everyone) == sorted(cloud.world.named_user("owner").organization.users)
    assert cloud.call("project.members.list", main, token="editor")["candidates"] == []
    with refused("INVALID_CURSOR"):
        cloud.call("project.members.list", main, after=first["nextCandidateCursor"])


def test_changes_say_what_they_did_and_keep_the_last_owner(cloud, project, refused):
    owner, editor, outsider = (cloud.world.named_user(name).id for name in ("owner", "editor", "outsider"))

    def twice(tool, field, **arguments):
        return [project.call(f"project.members.{tool}", **arguments)[field] for _ in range(2)]

    assert twice("add", "created", userId=editor, role="editor") == [True, False]
    with refused("USER_NOT_ELIGIBLE"):
        project.call("project.members.add", userId=outsider, role="viewer")
    with refused("FORBIDDEN"):
        project.call("project.members.update", userId=editor, role="owner", token="editor")
    with refused("LAST_OWNER"):
        project.call("project.members.update", userId=owner, role="viewer")
    with refused("LAST_OWNER"):
        project.call("project.members.remove", userId=owner, token="admin")
    assert twice("update", "changed", userId=editor, role="owner") == [True, False]
    assert twice("remove", "removed", userId=owner) == [True, False]


def test_iam_is_for_administrators(cloud, refused):
    page = cloud.call("organization.iam.get", limit=50, token="admin")
    assert len(page["users"]) == 50
    assert cloud.call("organization.iam.get", after=page["nextCursor"])["users"][0] not in page["users"]
    with refused("FORBIDDEN"):
        cloud.call("organization.iam.get", token="editor")


def test_devices_are_the_callers_own(cloud):
    first = cloud.call("organization.devices.list", limit=50)
    last = cloud.call("organization.devices.list", after=first["nextCursor"])
    assert [each["id"] for each in first["devices"] + last["devices"]] == cloud.world.named_user("owner").device_ids
    assert last["nextCursor"] is None
