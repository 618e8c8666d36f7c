import pytest

MIB = 1024 * 1024


def replace(project, paths, query="old", replacement="new", **versions):
    files = [{"path": path, "fileVersion": versions.get(path, project.model.files.get(path).version)} for path in paths]
    return project.call("workspace.search.replace", query=query, replacement=replacement, files=files)


def test_matches_are_literal_and_count_utf16_units_across_pages(project, refused):
    project.model.files.put_all({"a/x": "😀a.a.a.a\nA.a😀a.a".encode(), "b": b"aba a.a", "bin": b"a.a\xff"})
    first = project.call("workspace.search", query="a.a", limit=2)
    last = project.call("workspace.search", query="a.a", cursor=first["nextCursor"])
    found = [(each["path"], each["offset"], each["line"]) for each in first["matches"] + last["matches"]]

    assert found == [("a/x", 2, 1), ("a/x", 6, 1), ("a/x", 15, 2), ("b", 4, 1)]
    assert (last["nextCursor"], last["skippedInvalidUtf8"]) == (None, 1)
    with refused("INVALID_CURSOR"):
        project.call("workspace.search", query="a.a", paths=["b"], cursor=first["nextCursor"])
    project.write("b", "")
    with refused("MANIFEST_CONFLICT"):
        project.call("workspace.search", query="a.a", manifestVersion=first["manifestVersion"])


@pytest.mark.parametrize(("count", "size"), [(500, 1), (16, MIB)])
def test_a_search_past_its_limits_is_refused(project, refused, count, size):
    project.model.files.put_all({f"in/{index}": b"x" * size for index in range(count)} | {"in.md": b"x"})
    assert project.call("workspace.search", query="x", paths=["in"])["searchedFiles"] == count
    with refused("SEARCH_TOO_LARGE"):
        project.call("workspace.search", query="x")


def test_replace_is_literal_and_keeps_to_the_named_files(project):
    project.model.files.put_all({"a": b"old old", "b": b"old"})
    result = replace(project, ["a"], replacement=r"$&\1")
    assert [project.read(path)["content"] for path in "ab"] == [r"$&\1 $&\1", "old"]
    assert (result["finalCheck"], result["receipts"][0]["fileVersion"]) == ("passed", project.read("a")["version"])


@pytest.mark.parametrize("cause", ["fault", "stale version"])
def test_replace_completes_in_part(cloud, project, cause):
    project.model.files.put_all({"a": b"old", "b": b"old"})
    if cause == "fault":
        cloud.inject(tool="workspace.search.replace", action="change-file", path="a", content="old, edited")
    result = replace(project, "ab", **({} if cause == "fault" else {"a": "0" * 64}))
    assert [each["status"] for each in result["receipts"]] == ["conflict", "written"]
    assert [project.read(path)["content"][:3] for path in "ab"] == ["old", "new"]
    assert result["finalCheck"] == "conflict"


def test_replace_is_refused_when_another_file_changed(cloud, project, refused):
    project.write("a", "old")
    cloud.inject(tool="workspace.search.replace", action="change-file", path="other", content="")
    with refused("MANIFEST_CONFLICT"):
        replace(project, "a")


@pytest.mark.parametrize("extra", [b"old" * 1000, b"old".ljust(MIB)], ids=["matches", "result"])
def test_a_replace_past_its_limits_writes_nothing(project, refused, extra):
    project.model.files.put_all({"a": b"old", "b": extra})
    with refused("REPLACE_TOO_LARGE"):
        replace(project, "ab", replacement="newer")
    assert project.read("a")["content"] == "old"
