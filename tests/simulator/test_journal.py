import json
import os
import subprocess
import sys
from hashlib import sha256

import pytest

from alticheck_simulator.state import journal

SESSION = """
import sys
from alticheck_simulator import Cloud
cloud = Cloud(3, journal_sink=sys.stdout.buffer)
cloud.answer_list(cloud.tokens["owner"], None)
main = cloud.call("workspaces.list")["projects"][0]["id"]
cloud.call("workspace.files.list", projectId=main)
cloud.call("projects.create", name="a")
own, paths = {"projectId": main, "generation": 1}, [f"new/{name}.sv" for name in "abcdefgh"]
cloud.world.projects[main].files.put_all(dict.fromkeys(paths, b"module top; endmodule"))
cloud.call("workspace.git.status", own)
cloud.call("workspace.git.stage", own, paths=paths)
cloud.call("workspace.git.commit.get", own, hash=cloud.call("workspace.git.commit", own, message="a")["hash"])
manifest = cloud.call("workspace.jobs.estimate", own)["manifestVersion"]
cloud.call("workspace.search", own, manifestVersion=manifest, query="top", paths=paths)
cloud.call("workspace.source.hierarchy", own, manifestVersion=manifest)
cloud.call("project.members.list", projectId=main)
loaded = {"mcp", "starlette", "uvicorn"} & sys.modules.keys()
assert not loaded, loaded
"""


def test_the_same_seed_gives_the_same_journal():
    first, second = (
        subprocess.check_output([sys.executable, "-c", SESSION], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second
    header, *entries = map(json.loads, first.splitlines())
    assert header == {"format": 1, "kind": "journal", "seed": 3}
    assert [entry["sequence"] for entry in entries] == list(range(1, 13))


def test_big_content_is_kept_by_digest(cloud, project):
    project.write("a", "é" * 5000)
    content = cloud.journal.entries()[-1]["arguments"]["content"]
    assert content == {"$sha256": sha256("é".encode() * 5000).hexdigest(), "bytes": 10_000, "head": "é" * 256}


def test_memory_is_bounded(cloud, monkeypatch):
    monkeypatch.setattr(journal, "KEPT_BYTES", 2000)
    for _ in range(50):
        cloud.call("cloud.identity")
    assert len(cloud.journal.entries()) < 10
    assert [entry["sequence"] for entry in cloud.journal.entries(after=48)] == [49, 50]


@pytest.mark.parametrize("unit", ["a", '"'])
def test_the_shortest_long_text_is_kept_by_digest(cloud, project, unit):
    for length, kind in ((journal.TEXT_CHARACTERS, str), (journal.TEXT_CHARACTERS + 1, dict)):
        project.write(f"file{length}", unit * length)
        assert type(cloud.journal.entries()[-1]["arguments"]["content"]) is kind
