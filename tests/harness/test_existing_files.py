"""Five read tools, judged on the files that an account happens to have."""

from itertools import count

import pytest

from alticheck_simulator.defects import defect
from alticheck_simulator.profiles import PROFILES
from alticheck_simulator.state.store import File

READ = "workspace.file.read"
SMALL = {f"rtl/unit_{number:03}.sv": b"module unit%d; endmodule\n" % number for number in range(230)}
LONG = {"rtl/unit_150_table.sv": "".join(f"// {line} 😀\n" for line in range(5000)).encode()}
SHORT_EMOJI = {"rtl/unit_151_note.sv": "// 😀 a note\n".encode()}
PNG = {"rtl/unit_152.png": b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"}


def account(serve, files, *defects, hook=None, elsewhere=None):
    server = serve(hook, [PROFILES["plugin"], *map(defect, defects)])
    world = server.cloud.world
    main = world.named_projects["main"]
    for path in [path for path, _ in main.files.items()]:
        main.files.remove(path)
    for project, contents in ((main, files), (list(world.projects.values())[4], elsewhere or {})):
        for path, data in contents.items():
            project.files.put(path, File(data))
    return server


def check(server):
    return server.run("check", "--allow", "none", "--tool", READ, "--check", "existing")


def passed_clauses(ran):
    return {clause for each in ran.checks("pass") for clause in each["clauses"]}


def without_sizes(server, request):
    if request.tool == "workspace.files.list":
        return server.rewrite(request, lambda page: [each.update(size=0) for each in page["files"]])
    return False


@pytest.mark.parametrize(
    ("files", "options"),
    [(LONG | PNG, {}), (LONG | PNG, {"hook": without_sizes}), (SHORT_EMOJI, {}), ({}, {"elsewhere": LONG})],
    ids=["long", "no-sizes", "short", "another-project"],
)
def test_offsets_in_code_points_fail(serve, files, options):
    ran = check(account(serve, SMALL | files, "reads/offsets-count-code-points", **options))

    assert (ran.code, "read.utf16-chunks" in ran.failed_clauses) == (1, True), ran.stdout


@pytest.mark.parametrize(
    ("name", "clause"),
    [
        ("binary-read-as-text", "read.requires-base64"),
        ("chunk-without-manifest", "read.snapshot"),
        ("escaping-path-read", "read.path-limits"),
    ],
)
def test_defect_is_found_by_reading_alone(serve, name, clause):
    ran = check(account(serve, SMALL | LONG | PNG, f"reads/{name}"))

    assert ran.failed_clauses == {clause}, ran.stdout


def test_small_ascii_files_earn_no_clause_about_chunks(serve):
    ran = check(account(serve, SMALL))

    assert ran.code == 0, ran.stdout
    assert passed_clauses(ran) == {"read.default-utf8", "read.snapshot", "read.path-limits"}


@pytest.mark.parametrize("every", [3, 11])
def test_colleague_who_keeps_saving_fails_nothing(serve, every):
    calls = count()

    def save(server, request):
        if (turn := next(calls)) % every == 0:
            files = server.cloud.world.named_projects["main"].files
            for path, data in LONG.items():
                files.put(path, File(b"/" * (turn % 7) + b"%d" % turn + data))

    ran = check(account(serve, SMALL | LONG | PNG, hook=save))

    assert (ran.checks("fail"), ran.checks("blocked")) == ([], []), ran.stdout
    assert "read.requires-base64" in passed_clauses(ran)
