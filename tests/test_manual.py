"""The manual's commands run, its links lead somewhere, and its generated page is current."""

import re
import shlex
import shutil
import subprocess
import sys
import time

import pytest

from support.command import ALTICHECK, alticheck, environment
from support.servers import ROOT, simulator

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
NARROWED = {"check": ["--tool", "cloud.identity"], "client": ["--scenario", "read/*"]}


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    lines = [line for block in blocks for line in block.splitlines() if line.startswith("alticheck ")]
    return [shlex.split(line, comments=True)[1:] for line in lines if "typescript-client" not in line]


def serve_briefly(folder, words):
    """Serve on a free port until it is ready, then stop it."""
    info = folder / "ready.json"
    info.unlink(missing_ok=True)
    command = [*ALTICHECK, *words, "--port", "0", "--info", info]
    with subprocess.Popen(command, cwd=folder, env=environment(folder, {}), stdin=subprocess.PIPE) as server:
        while not info.exists() and server.poll() is None:
            time.sleep(0.05)
        server.stdin.close()
        server.terminate()
    assert info.exists()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the examples, and the earlier reports that the commands name."""
    folder = tmp_path_factory.mktemp("manual")
    for example in ("world", "python-client"):
        shutil.copytree(ROOT / "examples" / example, folder / "examples" / example)
    for shard in "123":
        alticheck(folder, "check", *NARROWED["check"], "--shard", f"{shard}/3", "--out", f"shard-{shard}")
    for out in ("old", "new", "runs/1", "runs/2"):
        alticheck(folder, "check", *NARROWED["check"], "--out", out)
    return folder


@pytest.mark.parametrize("page", [each for each in PAGES if commands_in(each)], ids=lambda page: page.name)
def test_commands_run(folder, page):
    with simulator(folder) as server:
        known = {"http://127.0.0.1:8000/mcp": [server.url], "runs/*/report.json": ["runs/1", "runs/2"]}
        for written in commands_in(page):
            words = [part for word in written for part in known.get(word, [word])]
            words = [re.sub("^python ", f"{sys.executable} ", word) for word in words]
            if words[0] == "serve" and "--describe" not in words:
                serve_briefly(folder, words)
                continue
            ran = alticheck(folder, *words, *NARROWED.get(words[0], []), ALTICHECK_TOKEN=server.info["tokens"]["owner"])
            # No client has used these journals, so the judge must read them and pass nothing.
            assert ran.code == 0 or (words[0] == "judge" and "alticheck:" not in ran.stderr), (written, ran.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))

    assert [each for each in targets if not (page.parent / each).exists()] == []


def test_example_settings_load(tmp_path):
    from alticheck import settings

    [example] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/settings.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "alticheck.toml").write_text(example, "utf-8")

    assert settings.load(tmp_path / "alticheck.toml").fixtures.repository.installation_id == "7890"


def test_reference_is_current():
    generated = subprocess.run([sys.executable, "-m", "tools.reference"], cwd=ROOT, capture_output=True, check=True)

    assert generated.stdout == (ROOT / "docs/reference.md").read_bytes()
