import json
from base64 import b64decode, b64encode
from hashlib import sha256

import pytest

from alticheck_contract.limits import MIB, RESPONSE_BYTES


def write_bytes(project, path, data):
    return project.write(path, b64encode(data).decode(), encoding="base64")


def chunks(project, path, **arguments):
    offset = 0
    while offset is not None:
        chunk = project.read(path, offset=offset, **arguments)
        offset = chunk["nextOffset"]
        yield chunk["content"]


@pytest.mark.parametrize("text", ["", "\ufeffa\r\n", "a" + "😀" * 20_000, "\x01" * 40_000, "語" * 40_000], ids=len)
def test_text_reads_back_whole(project, text):
    saved = project.write("a.txt", text)
    assert saved["version"] == sha256(text.encode()).hexdigest()
    assert "".join(chunks(project, "a.txt")) == text


@pytest.mark.parametrize("character", ["\x01", "\x7f", "語", "😀", '"'])
def test_a_reply_fits_however_it_is_escaped(project, endpoint, request_body, character):
    project.write("a", character * 20_000)
    body = request_body("workspace.file.read", {"projectId": project.id, "path": "a"})
    reply = json.loads(endpoint.exchange(project.cloud.tokens["owner"], body)[1])
    assert len(json.dumps(reply)) <= RESPONSE_BYTES
    assert json.loads(reply["result"]["content"][0]["text"]) == reply["result"]["structuredContent"]


def test_offsets_count_utf16_units(project, refused):
    project.write("a", "😀ab" + "x" * 20_000)
    assert project.read("a", offset=2.0)["content"].startswith("ab")
    assert project.read("a")["nextOffset"] == 16_384
    for offset in (1, 20_005, 10**30):
        with refused("INVALID_OFFSET"):
            project.read("a", offset=offset)


def test_binary_needs_base64(project, refused):
    data = bytes(range(256)) * 100
    write_bytes(project, "a.bin", data)
    assert b"".join(map(b64decode, chunks(project, "a.bin", encoding="base64"))) == data
    with refused("FILE_REQUIRES_BASE64"):
        project.read("a.bin")
    with refused("INVALID_ARGUMENTS"):
        project.write("b.bin", "not base64!", encoding="base64")


@pytest.mark.parametrize(
    ("path", "most"), [("a.sv", MIB), ("a.gds", 4 * MIB), ("evolve/analysis/results/{}.json", 8 * MIB)]
)
def test_size_limits(project, refused, path, most):
    at, past = b"x" * most, b"x" * (most + 1)
    assert write_bytes(project, path.format(sha256(at).hexdigest()), at)["size"] == most
    with refused("FILE_TOO_LARGE"):
        write_bytes(project, path.format(sha256(past).hexdigest()), past)


def test_renaming_keeps_the_rules_of_the_new_path(project, refused):
    version = write_bytes(project, "a.gds", b"x" * (MIB + 1))["version"]
    project.write("taken.gds", "")
    for to, code in [
        ("a.txt", "FILE_TOO_LARGE"),
        ("taken.gds", "FILE_EXISTS"),
        (f"evolve/analysis/results/{'0' * 64}.json", "ANALYSIS_NAME_MISMATCH"),
    ]:
        with refused(code):
            project.call("workspace.file.rename", **{"from": "a.gds"}, to=to, fileVersion=version)
    project.call("workspace.file.rename", **{"from": "a.gds"}, to="b.gds", fileVersion=version)
    assert [file["path"] for file in project.call("workspace.files.list")["files"]] == ["b.gds", "taken.gds"]


def test_stale_versions_change_nothing(project, refused):
    first, second = project.write("a", "one"), project.write("a", "two")
    with refused("FILE_VERSION_CONFLICT"):
        project.write("a", "three", fileVersion=first["version"])
    with refused("FILE_EXISTS"):
        project.write("a", "three", fileVersion=None)
    with refused("MANIFEST_CONFLICT"):
        project.call("workspace.file.delete", path="a", fileVersion=second["version"], manifestVersion="0" * 64)
    assert project.read("a")["content"] == "two"
    project.call("workspace.file.delete", path="a", fileVersion=second["version"])
    with refused("FILE_NOT_FOUND"):
        project.read("a")


@pytest.mark.parametrize("path", ["../a", "/a", "a//b", "a/", "a\\b", "a/./b", ".git/config", "C:/a", "a\0", "x" * 256])
def test_illegal_paths(project, refused, path):
    with refused("INVALID_PATH"):
        project.write(path, "")
    with refused("INVALID_PATH"):
        project.read(path)


@pytest.mark.parametrize("path", ["a", "a/b/c"])
def test_a_name_is_a_file_or_a_folder(project, refused, path):
    project.write("a/b", "")
    project.write("a.b", "")
    with refused("PATH_CONFLICT"):
        project.write(path, "")


def test_files_page_by_their_own_cursor(project, control, refused):
    paths = [f"f{index:03}" for index in range(200)]
    control("POST", f"/projects/{project.id}/files", {"files": dict.fromkeys(paths, "")})
    first = project.call("workspace.files.list")
    second = project.call("workspace.files.list", after=first["nextCursor"])
    assert [file["path"] for file in first["files"] + second["files"]] == paths
    assert second["nextCursor"] is None
    for cursor in (first["nextCursor"], "", "é"):
        with refused("INVALID_CURSOR"):
            project.cloud.call("workspaces.list", after=cursor)


def test_settings_merge(project):
    project.call("workspace.settings.update", scope="ide", patch={"editor": {"tabs": 2, "wrap": True}})
    project.call("workspace.settings.update", scope="ide", patch={"editor": {"wrap": None}, "theme": "dark"})
    assert project.call("workspace.settings.get", scope="ide")["settings"] == {"editor": {"tabs": 2}, "theme": "dark"}
    assert project.call("workspace.settings.get", scope="project")["settings"] == {"nda": {"protected": False}}


def test_settings_limits(project, refused):
    def update(patch):
        return project.call("workspace.settings.update", scope="project", patch=patch)["settings"]

    deep = json.loads('{"a":' * 12 + "1" + "}" * 12)
    full = "x" * (65_536 - len('{"b":""}'))
    update(deep)
    assert update({"b": full})["b"] == full
    for patch, code in [
        ({"a": deep}, "PATCH_TOO_DEEP"),
        ({"b": full + "x"}, "PATCH_TOO_LARGE"),
        ({"c": full}, "SETTINGS_TOO_LARGE"),
        ({"nda": None}, "NDA_SETTINGS_OWNER_REQUIRED"),
    ]:
        with refused(code):
            update(patch)
    assert update({}).keys() == {"nda", "a", "b"}
