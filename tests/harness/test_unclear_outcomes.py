"""Creations and deletions that end unclearly, and project settings that name the wrong thing."""

import json
import uuid

import pytest

from support.stopping import at_once, records, scratch

CREATION = ("--check", "projects/created-project-has-an-id-from-the-service")
ABANDONED = ("--check", "projects/repeat-after-an-uncertain-creation-is-no-replay")
DELETION = "projects/deletion-is-accepted-and-completes"


def refuse(request, text):
    request.answer({"resultType": "complete", "isError": True, "content": [{"type": "text", "text": text}]})
    return True


def settle(folder, text):
    (folder / "alticheck.toml").write_text(f"{text}\n")


class LostCreation:
    """A gateway gives up on the first creation, which is carried out just before list number `shows_in`."""

    def __init__(self, shows_in):
        self.shows_in, self.lost, self.lists_work = shows_in, None, True

    def __call__(self, server, request):
        if request.tool == "projects.create" and not self.lost:
            self.lost = request.arguments
            return not request.send(504)
        if request.tool != "workspaces.list":
            return None
        if server.calls.count("workspaces.list") == self.shows_in:
            server.cloud.call("projects.create", **self.lost)
        return not self.lists_work and refuse(request, "LIST_DENIED")


@pytest.mark.parametrize(("shows_in", "seconds", "deletions"), [(3, 120, 2), (None, 2, 1)])
def test_creation_behind_a_504_is_awaited(serve, tmp_path, shows_in, seconds, deletions):
    server = serve(LostCreation(shows_in), [at_once])
    settle(tmp_path, f"transition_seconds = {seconds}")

    ran = server.check(*CREATION)

    assert (ran.code, server.calls.count("projects.delete")) == (0, deletions), ran.stdout
    assert scratch(server) == records(server) == []


def test_creation_in_doubt_is_named_and_left_to_cleanup(serve):
    gateway = LostCreation(shows_in=1)
    gateway.lists_work = False
    server = serve(gateway, [at_once])

    ran = server.check(*CREATION)

    assert ran.code == 2
    assert gateway.lost["name"] in ran.report["run"]["problems"][0]
    gateway.lists_work = True
    assert server.run("cleanup").code == 0
    assert scratch(server) == records(server) == []


def test_abandoned_creation_that_was_found_is_not_awaited(serve, tmp_path):
    server = serve(modifiers=[at_once])
    settle(tmp_path, "transition_seconds = 86400")

    assert server.check(*ABANDONED).code == 0
    assert scratch(server) == records(server) == []


@pytest.mark.parametrize(
    ("text", "for_any_id", "code"),
    [
        ("PROJECT_LOCKED: Deletion failed; the project is locked.", False, 1),
        ("The project could not be deleted.", False, 1),
        ("Failed to get the project: it was deleted.", False, 0),
        ("No such project, or it is being deleted.", True, 0),
    ],
)
def test_refusal_shows_a_project_gone_unless_it_says_otherwise(serve, tmp_path, text, for_any_id, code):
    def hook(server, request):
        project = request.arguments.get("projectId")
        if request.tool == "projects.delete":
            deleted.add(project)
        is_unknown = for_any_id and project not in server.cloud.world.projects
        return request.tool == "workspaces.get" and (project in deleted or is_unknown) and refuse(request, text)

    deleted = set()
    server = serve(hook, [at_once])
    settle(tmp_path, "transition_seconds = 0.5")

    ran = server.check("--check", DELETION)

    assert (ran.code, bool(records(server))) == (code, bool(code)), ran.stdout


@pytest.mark.parametrize(("setting", "named"), [("project", None), ("nda_project", None), ("project", "nda")])
def test_wrong_project_setting_is_named(serve, tmp_path, setting, named):
    server = serve()
    project = server.cloud.world.named_projects[named].id if named else uuid.uuid4()
    settle(tmp_path, f'fixtures.{setting}.id = "{project}"')

    ran = server.run("check", "--tool", "workspace.files.list")

    assert ran.code == 2
    assert f"`fixtures.{setting}.id`" in ran.stdout + ran.stderr


@pytest.mark.parametrize(("shown", "code"), [({"ndaProtected": False}, 2), ({}, 1)])
def test_open_nda_project_blames_the_setting_only_if_the_details_say_so(serve, tmp_path, shown, code):
    def show(details):
        details["project"] = {key: each for key, each in details["project"].items() if "nda" not in key} | shown

    server = serve(lambda server, request: request.tool == "workspaces.get" and server.rewrite(request, show))
    settle(tmp_path, f'fixtures.nda_project.id = "{server.cloud.world.named_projects["main"].id}"')

    assert server.run("check", "--tool", "workspace.files.list", "--clause", "nda.refused").code == code


def test_listed_project_that_is_refused_still_fails(serve, tmp_path):
    server = serve(lambda server, request: request.tool == "workspaces.get" and refuse(request, "NOT_FOUND"))
    settle(tmp_path, f'fixtures.project.id = "{server.cloud.world.named_projects["main"].id}"')

    assert server.run("check", "--tool", "workspaces.get", "--clause", "access.project").code == 1


def test_setting_that_cannot_be_put_back_is_named_once(serve):
    def keeps_keys(server, request):
        if request.arguments.get("scope") == "ide" and request.arguments.get("patch") == {"alticheck": None}:
            request.arguments["patch"] = {"alticheck": "kept"}

    ran = serve(keeps_keys, [at_once]).check("--tool", "workspace.settings.update", "--clause", "settings.scope")

    assert json.dumps(ran.report["run"]["problems"]).count("could not be put back") == 1
