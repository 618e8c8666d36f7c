import json
import os
import subprocess
from base64 import b64encode

import pytest

from alticheck_simulator.state.store import File


def git(project, tool, /, **arguments):
    return project.call(f"workspace.git.{tool}", **arguments)


def commit(project, files, message="Change"):
    for path, content in files.items():
        if content is None:
            project.model.files.remove(path)
        else:
            project.write(path, content)
    git(project, "stage", paths=list(files))
    return git(project, "commit", message=message)["hash"]


def status(project):
    return {each["path"]: (each["staged"], each["unstaged"]) for each in git(project, "status")["entries"]}


def pages(project, tool, /, **arguments):
    found = [git(project, tool, **arguments)]
    while found[-1]["nextOffset"] is not None:
        found.append(git(project, tool, **arguments, offset=found[-1]["nextOffset"]))
    return found


def test_hashes_equal_those_of_the_git_command(cloud, project, tmp_path):
    author = cloud.world.named_user("owner").profile
    identity = {"NAME": author.name, "EMAIL": author.email, "DATE": f"{int(cloud.clock.now)} +0000"}
    env = {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
    env |= {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}

    def run(*words):
        return subprocess.run(["git", *words], cwd=tmp_path, env=env, check=True, capture_output=True).stdout

    run("init")
    for files, message in [
        ({"a.b": "1", "a/b/c.sv": "2\r\n", "a0": "", "größe.md": "😀"}, "Start"),
        ({"a/b/c.sv": None, "a.b": "3"}, "Größe\n\nA body.\n"),
        ({"a0": None, "a0/inner": "4"}, "Turn a file into a folder"),
    ]:
        for path, content in files.items():
            if content is None:
                (tmp_path / path).unlink()
            else:
                (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / path).write_bytes(content.encode())
        run("add", "--all")
        run("commit", "-m", message)
        assert commit(project, files, message) == run("rev-parse", "HEAD").decode().strip()


def test_a_commit_records_just_what_was_staged(project, refused):
    commit(project, {"kept": "one", "gone": "one"})
    project.model.files.remove("gone")
    for path in ("kept", "new/a", "other"):
        project.write(path, "two")
    git(project, "stage", paths=["kept", "new", "gone", "other"])
    git(project, "unstage", paths=["other"])
    project.write("kept", "three")
    with refused("FILE_NOT_FOUND"):
        git(project, "stage", paths=["other", "missing"])
    assert status(project) == {
        "gone": ("deleted", None),
        "kept": ("modified", "modified"),
        "new/a": ("added", None),
        "other": (None, "untracked"),
    }
    for staged, sides in ((True, ("one", "two")), (False, ("two", "three"))):
        diff = git(project, "diff", path="kept", staged=staged)
        assert (diff["before"]["content"], diff["after"]["content"]) == sides

    made = git(project, "commit", message="Second")["hash"]

    assert status(project) == {"kept": (None, "modified"), "other": (None, "untracked")}
    assert git(project, "commit.file", hash=made, path="gone")["after"] is None
    assert git(project, "worktrees")["worktrees"][0]["head"] == made
    with refused("NOTHING_STAGED"):
        git(project, "commit", message="Again")
    with refused("MESSAGE_TOO_LONG"):
        git(project, "commit", message="é" * 2049)


def test_a_staged_file_displaces_the_file_that_was_its_folder(project):
    commit(project, {"a": "file"})
    project.model.files.remove("a")
    project.write("a/b", "inner")
    git(project, "stage", paths=["a/b"])
    assert status(project) == {"a": ("deleted", None), "a/b": ("added", None)}
    git(project, "unstage", paths=["a"])
    assert status(project) == {"a": (None, "deleted"), "a/b": (None, "untracked")}


def test_the_deepest_path_can_be_committed(project):
    path = "/".join("a" * 512)
    assert git(project, "commit.get", hash=commit(project, {path: "x"}))["files"][0]["path"] == path


def test_history_pages_and_narrows_by_path(project):
    made = [commit(project, {f"d{index % 2}/f": str(index)}) for index in range(52)][::-1]
    found = pages(project, "history")
    assert [[each["hash"] for each in page["commits"]] for page in found] == [made[:50], made[50:]]
    narrowed = pages(project, "history", path="d1", limit=20)
    assert [each["hash"] for page in narrowed for each in page["commits"]] == made[::2]
    assert git(project, "history", offset=10_000)["commits"] == []


def test_listings_keep_their_size_and_snapshot(project):
    paths = [f"{index:02}/" + "/".join(["é" * 120] * 4) for index in range(60)]
    project.model.files.put_all(dict.fromkeys(paths, b"x"))
    found = pages(project, "status")
    assert [each["path"] for page in found for each in page["entries"]] == paths
    assert max(len(json.dumps(page)) for page in found) <= 32 * 1024
    assert len({page["snapshotSha256"] for page in found}) == 1
    project.write(paths[0], "y")
    assert git(project, "status")["snapshotSha256"] != found[0]["snapshotSha256"]


def test_a_seeded_commit_has_a_cut_headline_a_chunked_body_and_refs(project, control):
    body = "\x01😀" * 6000
    files = {f"f{index}": b64encode(b"x").decode() for index in range(51)}
    seeded = {"message": f"{'s' * 1025}\n\n{body}", "author": "a" * 1025, "files": files}
    seeded["refs"] = [f"b{index}" for index in range(55)]
    made = control("POST", f"/projects/{project.id}/commits", seeded)["hash"]

    chunks = [git(project, "commit.get", hash=made)]
    while chunks[-1]["nextBodyOffset"]:
        chunks.append(git(project, "commit.get", hash=made, bodyOffset=chunks[-1]["nextBodyOffset"]))

    first = chunks[0]
    assert "".join(each["body"] for each in chunks) == body
    assert (first["subject"], first["author"], first["bodyLength"]) == ("s" * 1024, "a" * 1024, 18_000)
    assert first["subjectTruncated"] and first["authorTruncated"]
    assert {each["nextOffset"] for each in chunks} == {50}
    assert [len(page["refs"]) for page in pages(project, "refs")] == [50, 6]
    assert status(project) == {}


@pytest.mark.parametrize(
    ("before", "after"),
    [("short", "x" + "😀" * 9000), ("😀" * 9000, "x" + "😀" * 9000), ("\x01" * 20_000, "\x02" * 9000)],
    ids=["one side ends", "no common boundary", "escapes"],
)
def test_both_sides_join_exactly(project, before, after):
    commit(project, {"f": before})
    project.write("f", after)
    found = pages(project, "diff", path="f", staged=False)
    for side, text in (("before", before), ("after", after)):
        assert "".join(page[side]["content"] for page in found) == text
        assert max(len(page[side]["content"].encode("utf-16-le")) for page in found) <= 2 * 8192


def test_binary_sides_and_offsets_inside_a_pair(project, refused):
    commit(project, {"f": "😀"})
    project.model.files.put("f", File(b"\xff"))
    assert git(project, "diff", path="f", staged=False)["after"]["binary"]
    with refused("INVALID_OFFSET"):
        git(project, "diff", path="f", staged=False, offset=1)


def test_a_diverged_remote_refuses_a_push_and_can_be_fetched(cloud, project, control, refused):
    remote = cloud.call("git.repositories.list", provider="gitlab", page=2, installationId=None)["repositories"][0][
        "id"
    ]
    where = {"provider": "gitlab", "repositoryId": remote, "installationId": None, "repositoryPage": 2, "branch": "x"}
    for content in "12":
        ours = commit(project, {"f": content})
        git(project, "transfer", **where, operation="push")
        assert control("GET", f"/repositories/{remote}")["branches"]["x"] == ours
    theirs = control("POST", f"/repositories/{remote}/commits", {"branch": "x", "message": "Theirs"})["hash"]
    later = commit(project, {"f": "3"})

    with refused("NON_FAST_FORWARD"):
        git(project, "transfer", **where, operation="push")
    with refused("COMMIT_NOT_FOUND"):
        git(project, "commit.get", hash=theirs)
    git(project, "transfer", **where, operation="fetch")

    assert control("GET", f"/repositories/{remote}")["branches"]["x"] == theirs
    assert git(project, "commit.get", hash=theirs)["parents"] == [ours]
    assert [each["hash"] for each in git(project, "refs")["refs"]] == [later, theirs]
    assert [each["hash"] for each in git(project, "history", limit=2)["commits"]] == [later, ours]


def test_a_transfer_needs_a_connection_and_an_authorized_repository(cloud, project, control, refused):
    route = f"/users/{cloud.call('cloud.identity')['accountId']}/providers/github"
    access = control("PUT", route, {"connected": True, "installations": 31})
    commit(project, {"f": "1"})
    push = {"provider": "github", "repositoryId": access["repositoryIds"][0], "repositoryPage": 1, "branch": "x"}
    push |= {"installationId": access["installationIds"][0], "operation": "push"}
    assert [cloud.call("git.installations.list", page=page)["nextPage"] for page in (1, 2)] == [2, None]
    assert access["token"] not in json.dumps(cloud.call("git.connections.list"))
    assert git(project, "transfer", **push)["updated"]
    for code, flaw in [
        ("INVALID_ARGUMENTS", {"installationId": None}),
        ("INVALID_BRANCH", {"branch": "a..b"}),
        ("INSTALLATION_NOT_FOUND", {"installationId": "1"}),
        ("REPOSITORY_NOT_AUTHORIZED", {"installationId": access["installationIds"][1]}),
    ]:
        with refused(code):
            git(project, "transfer", **push | flaw)
    control("PUT", route, {"connected": False})
    with refused("PROVIDER_NOT_CONNECTED"):
        git(project, "transfer", **push)
