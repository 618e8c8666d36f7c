import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from alticheck_simulator import Cloud
from alticheck_simulator.serving.http import serve_http
from support.command import alticheck, environment

OWN_CHECK = """
import os
from pathlib import Path

from alticheck.checking import checks

@checks("access.identity", tool="cloud.identity", depth="smoke")
def test_runs_elsewhere(session):
    assert session.owner.call("cloud.identity").ok
    Path(os.environ["WITNESS"]).touch()
"""


@contextmanager
def socket_worker(folder, **variables):
    folder.mkdir()
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
    with subprocess.Popen(
        command, cwd=folder, env=environment(folder, variables), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            port = re.search(r"(\d+)\)$", process.stdout.readline())[1]
            yield f"--gateway=socket=127.0.0.1:{port}"
        finally:
            process.kill()


def test_socket_workers_give_the_verdicts_of_one_process(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "mine.py").write_text(OWN_CHECK)
    cloud = Cloud(real_time=True)
    projects = set(cloud.world.projects)
    with serve_http(cloud) as info, ExitStack() as stack:
        token = {"ALTICHECK_TOKEN": info.tokens["owner"]}
        gate = ["check", "--url", info.url, "--allow=write", "--depth=smoke", "--checks=own"]
        gate += ["--tool=cloud.identity", "--tool=workspace.file.*"]
        here = alticheck(tmp_path, *gate, **token, WITNESS=str(tmp_path / "here")).verdicts
        witness = {"WITNESS": str(tmp_path / "elsewhere")}
        gateways = [stack.enter_context(socket_worker(tmp_path / name, **token, **witness)) for name in "ab"]
        remote = alticheck(tmp_path, *gate, *gateways, **token)

    assert (remote.code, remote.verdicts) == (0, here), remote.stdout + remote.stderr
    assert (tmp_path / "elsewhere").exists()
    assert {each.id for each in cloud.world.projects.values() if not each.deletion_id} == projects
