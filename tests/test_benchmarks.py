import time
from pathlib import Path

import msgspec
import pytest

from alticheck_simulator import Cloud
from alticheck_simulator.serving.http import serve_http

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


def test_writing_a_row_keeps_the_others():
    from benchmarks.figures import HEADER, cost, hardware, with_rows

    page = "\n".join(
        ["Measured on paper.", "", *HEADER, "| `a` | old |", "| `a` | older |", "| `b` | old |", "", "End"]
    )
    slow = cost("new", 3, 1, "base", at_most=2).line("a")

    assert slow == "| `a` | new | 3.0 s | 1.0 s, base | 3.00× | ≤ 2× | **no** |"
    expected = [hardware(), "", *HEADER, slow, "| `b` | old |", "", "End"]
    assert with_rows(page, {"a": [slow]}, "ab").split("\n") == expected


def test_the_mix_can_be_sent_again_and_again():
    from benchmarks.mix import record_mix

    cloud, mix = Cloud(), record_mix()
    for tool, arguments in mix * 2:
        cloud.call(tool, arguments)
    assert [entry["error"] for entry in cloud.journal.entries()] == [None] * 2 * len(mix)


@pytest.mark.parametrize("overwritten", [False, True])
def test_endurance_notices_a_lost_write(overwritten, monkeypatch):
    from benchmarks import endurance
    from benchmarks.bench import Server

    cloud = Cloud()
    if overwritten:
        cloud.inject(tool="workspace.file.write", point="after", action="change-file", path="client0/0.txt", content="")
    cloud.inject(tool="workspace.diagnostics.append", action="http-error", status=503)
    with serve_http(cloud) as info:
        server = Server(0, msgspec.to_builtins(info))
        project_id = endurance.running_project(server)
        server.control("/clock", {"seconds": 1})
        writer = endurance.Writer(server, 0, project_id)
        monkeypatch.setattr(endurance, "count", lambda: range(2))
        writer.work(time.monotonic() + 600)
    assert (writer.writes, writer.lost, writer.failures) == (2, overwritten, 1)
