"""A server on which the `ide` settings are the user's, in every project."""

from copy import deepcopy

import pytest

from alticheck_contract import tool_named
from alticheck_simulator.defects import defect
from alticheck_simulator.defects.kit import around
from alticheck_simulator.state.refusals import Refusal
from alticheck_simulator.topics.settings import merge

GET, UPDATE = "workspace.settings.get", "workspace.settings.update"
SAVED = {"telemetry": False, "editor": {"wordWrap": True, "fontFamily": "Iosevka"}, "theme": "dark"}
SELECTION = ["--tool", "workspace.settings.*", "--check", "settings", "--check", "arguments"]


def known_keys_only(saved, patch):
    if patch.keys() - SAVED.keys() - {"lint"}:
        raise Refusal("UNKNOWN_SETTING", "There is no such setting.")
    return merge(saved, patch)


def shallow_and_keeping_nulls(saved, patch):
    return saved | patch


def replacing(saved, patch):
    return patch


class Users:
    def __init__(self, apply):
        self.apply, self.ide, self.projects, self.history = apply, {}, {}, []

    def __call__(self, cloud):
        self.owner = cloud.world.named_user("owner").id
        for tool in (GET, UPDATE):
            around(self.answer)(cloud, tool_named(tool).name)

    def answer(self, call, run):
        result, is_ide = run(call), call.arguments["scope"] == "ide"
        store, key = (self.ide, call.user.id) if is_ide else (self.projects, call.project.id)
        store.setdefault(key, deepcopy(SAVED) if is_ide else {"lint": True})
        if "patch" in call.arguments:
            store[key] = self.apply(store[key], call.arguments["patch"])
            if key == self.owner:
                self.history.append(store[key])
        return result | {"settings": store[key]}


LAX = [defect("settings/update-takes-any-scope")]


@pytest.mark.parametrize("defects", [[], LAX], ids=["correct", "lax"])
def test_write_alone_changes_no_ide_setting(serve, defects):
    users = Users(merge)

    ran = serve(modifiers=[users, *defects]).run("check", "--allow", "write", *SELECTION)

    assert users.history == []
    assert (ran.code, ran.tools("pass")) == (0, {GET, UPDATE}), ran.stdout
    assert "settings" in {each.get("withheldPermission") for each in ran.checks("untested")}


@pytest.mark.parametrize("apply", [merge, known_keys_only, shallow_and_keeping_nulls, replacing])
@pytest.mark.parametrize("defects", [[], LAX], ids=["correct", "lax"])
def test_each_change_is_put_back(serve, apply, defects):
    users = Users(apply)

    ran = serve(modifiers=[users, *defects]).check(*SELECTION)

    assert users.ide[users.owner] == SAVED
    assert ran.verdicts["settings/update-is-returned-and-kept[ide]"] == "pass", ran.stdout
    assert ran.tools("fail") == ({UPDATE} if defects else set()), ran.stdout
    assert not any(each.get("telemetry") for each in users.history)


def test_made_user_needs_no_permission(serve):
    users = Users(merge)
    server = serve(modifiers=[users, *LAX])

    ran = server.run(
        "check", "--allow", "write", "--control-url", server.control_url, *SELECTION, ALTICHECK_CONTROL_TOKEN="any"
    )

    assert users.history == []
    assert ran.verdicts[f"settings/other-scope-is-refused[{UPDATE}]"] == "fail"


def test_setting_that_cannot_be_put_back_is_reported(serve):
    def refuses_removal_from_ide(saved, patch):
        if "theme" in saved and None in patch.values():
            raise Refusal("CONFLICT", "Try again later.")
        return merge(saved, patch)

    ran = serve(modifiers=[Users(refuses_removal_from_ide)]).check("--check", "settings/update-is-returned-and-kept")

    assert ran.code == 2
    assert "could not be put back" in ran.stdout + ran.stderr


def test_disposable_fixture_keeps_its_project_settings(serve, tmp_path):
    users = Users(merge)
    server = serve(modifiers=[users, lambda cloud: cloud.tools.pop(tool_named("projects.create").name)])
    project = server.cloud.world.named_projects["main"].id
    (tmp_path / "alticheck.toml").write_text(f'fixtures.project = {{id = "{project}", disposable = true}}\n')

    ran = server.run("check", "--allow", "write", *SELECTION)

    assert ran.tools("pass") == {GET, UPDATE}, ran.stdout
    assert users.projects[project] == {"lint": True}
