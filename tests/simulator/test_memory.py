"""Small inputs that would multiply into large structures."""

import tracemalloc
from contextlib import contextmanager

import pytest

from alticheck_simulator import Cloud
from alticheck_simulator.state.store import File
from alticheck_simulator.world_file import WorldError, load_world

MIB = 2**20
WORLD = 'format = 1\n[organizations.o]\n[users.u]\norganization = "o"\n'
BRANCHES_TIMES_NAMES = (
    "`ifdef A " + " `else ".join(f"t{n}" for n in range(60)) + " `endif " + ",".join(f"u{n}()" for n in range(60)) + ";"
)


@contextmanager
def within(most):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most
    finally:
        tracemalloc.stop()


def with_sources(project, sources):
    project.model.files.put_all({"warm.sv": b"module top; endmodule"})
    project.call("workspace.source.hierarchy")  # the lexer is imported on first use
    project.model.files.put_all({path: text.encode() for path, text in sources.items()})


def test_branches_times_instances_are_refused_early(project, refused):
    with_sources(project, {"a.sv": f"module a; {BRANCHES_TIMES_NAMES * 100} endmodule"})
    with within(3 * MIB), refused("HIERARCHY_TOO_COMPLEX"):
        project.call("workspace.source.hierarchy")


@pytest.mark.parametrize(
    "sources",
    [
        {f"a{n}.sv": f"module a{n}_tb; {BRANCHES_TIMES_NAMES} endmodule" for n in range(30)},
        {"a.sv": "module a;" + ";" * 50_000},
        {"a.sv": "module a; b u" + "[]" * 50_000},
    ],
    ids=["testbenches", "tokens", "dimensions"],
)
def test_what_is_no_part_of_the_design_is_not_kept(project, sources):
    with_sources(project, sources)
    with within(2 * MIB):
        assert project.call("workspace.source.hierarchy")["root"] == "top"


def test_a_testbench_does_not_use_up_the_instances_of_its_file(project):
    with_sources(project, {"a.sv": f"module a_tb; {BRANCHES_TIMES_NAMES * 2} endmodule module a_top; b u(); endmodule"})
    assert [each["module"] for each in project.call("workspace.source.hierarchy")["entries"]] == ["a_top", "b"]


def test_too_many_modules_are_refused(project, refused):
    with_sources(project, {"a.sv": "".join(f"module m{n} " for n in range(50_001))})
    with refused("HIERARCHY_TOO_COMPLEX"):
        project.call("workspace.source.hierarchy")


def test_files_that_were_read_as_text_keep_no_copies():
    files = [File(b"%d" % n + b"x" * 100_000) for n in range(100)]
    with within(3 * MIB):
        assert all(each.text and each.utf16 for each in files)


def make_folder(folder, mebibytes):
    folder.mkdir(parents=True)
    for n in range(mebibytes):
        with (folder / f"{n}.txt").open("wb") as stream:
            stream.truncate(MIB)


def load(tmp_path, text):
    (tmp_path / "world.toml").write_text(WORLD + text)
    return load_world(tmp_path / "world.toml")


def projects(*folders, more=""):
    return "".join(f'[projects.p{n}]\nowner = "u"\nfolder = "{each}"\n{more}' for n, each in enumerate(folders))


def test_projects_share_the_files_of_one_folder(tmp_path):
    make_folder(tmp_path / "outer/inner", 4)
    with within(16 * MIB):
        world = load(tmp_path, projects(*["outer/inner", "outer", "outer/../outer/inner"] * 4))
    assert [len(each.files) for each in Cloud(populate=world).world.named_projects.values()] == [4] * 12


@pytest.mark.parametrize(
    ("folders", "more", "cause"), [("abc", "", "distinct files"), ("a" * 30, "committed = true\n", "commit at most")]
)
def test_too_much_content_is_refused_unread(tmp_path, folders, more, cause):
    for name in set(folders):
        make_folder(tmp_path / name, 200)
    with within(2 * MIB), pytest.raises(WorldError, match=cause):
        load(tmp_path, projects(*folders, more=more))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (projects(*["many"] * 1300), "files and folders"),
        ("a . 'b'.\"c\"." * 500 + "d = 1", "parts"),
        ("".join(f"[t{n}.a.b.c.d.e.f.g]\n" for n in range(8000)), "tables"),
        ("".join(f'[users.u{n}]\norganization = "o"\ndevices = 100\n' for n in range(1001)), "devices"),
    ],
    ids=["files", "key", "tables", "devices"],
)
def test_a_world_that_multiplies_is_refused(tmp_path, text, cause):
    (tmp_path / "many").mkdir()
    for n in range(200):
        (tmp_path / f"many/{n}").touch()
    with within(8 * MIB), pytest.raises(WorldError, match=cause):
        load(tmp_path, text)


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
def test_dots_in_strings_and_comments_are_no_keys(tmp_path, quote):
    dotted = "a." * 50
    assert load(tmp_path, f"# {dotted}\nname = {quote}{dotted}{quote}").users["u"].name == dotted
