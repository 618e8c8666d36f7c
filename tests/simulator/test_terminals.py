from base64 import b64decode

import pytest

from alticheck_contract import limits
from alticheck_simulator.shell.terminal import RETAINED_BYTES

OPERATION = "00000001-aaaa-4aaa-8aaa-aaaaaaaaaaaa"


class Terminal:
    def __init__(self, project):
        self.project = project
        self.id = project.call("workspace.terminal.open", name="main", cols=80, rows=24)["sessionId"]
        self.position = {}

    def call(self, action, **arguments):
        return self.project.call(f"workspace.terminal.{action}", sessionId=self.id, **arguments)

    def type(self, data):
        """Everything that the terminal shows in answer."""
        self.call("write", data=data)
        shown, more = b"", True
        while more:
            page = self.call("read", **self.position)
            shown += b"".join(b64decode(chunk["data"]) for chunk in page["chunks"])
            self.position, more = {"cursor": page["nextCursor"]}, page["hasMore"]
        return shown.decode()


@pytest.fixture
def terminal(project):
    project.call("workspace.runtime.provision", operationId=OPERATION, scaffold="rtl-starter-v1")
    project.cloud.clock.advance(1)
    return Terminal(project)


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("pwd; cd rtl && pwd; ls; cd ..; ls", "/workspace\n/workspace/rtl\ncounter.sv\nREADME.md\nrtl\ntb\n"),
        ("""echo a'b  c'"d $SHELL" \\$x '$0' $0 # note""", "ab  cd /bin/sh $x $0 /bin/sh\n"),
        (r"printf '%s-%s\n' a b c; printf '%03d%%\101' 7", "a-b\nc-\n007%A"),
        ("printf 'x%.0s' $(seq 3)", "xxx"),
        ('n=6; echo $((n * (3 + 4))) $((-7 / 2)) "in $(pwd)"', "42 -3 in /workspace\n"),
        ("seq 2; seq 5 -2 1; seq 1 999999999999 | head -n 1", "1\n2\n5\n3\n1\n1\n"),
        ("yes ab | head -c 4; yes | head -2", "ab\nay\ny\n"),
        (r"head -c 1M /dev/zero | tr '\0' x | wc -c; echo abc | tr a-b A-B | tr -d c", "1048576\nAB\n"),
        ("stty size; echo ${COLUMNS}x$LINES", "24 80\n80x24\n"),
        ("echo 1 > n; echo 2 >> n; cat n; wc -l < n", "1\n2\n2\n"),
        ("false && echo no || echo $?; cat x 2>/dev/null; python", "1\npython: not found\n"),
        ("cat ../etc/passwd", "cat: ../etc/passwd: Permission denied\n"),
        ("seq 1 0 2; echo $((1 / 0))", "seq: unsupported arguments\nsh: bad arithmetic expression\n"),
        ("echo 'open", "sh: syntax error: unexpected '\n"),
        ("yes > n; wc -c /dev/zero; ls n", "sh: killed: too much output\n" * 3),
    ],
)
def test_the_shell(terminal, line, output):
    assert terminal.type(line + "\r") == f"$ {line}\n{output}$ ".replace("\n", "\r\n")


def test_a_line_runs_when_it_ends_and_as_often_as_it_is_sent(terminal, project):
    terminal.type("echo lost > log\x03echo xy\x7f >> log")
    assert "log" not in project.model.files
    terminal.type("\r\necho x >> log\n")
    assert project.read("log")["content"] == "x\nx\n"


def test_a_redirection_keeps_the_file_rules(terminal, project):
    shown = terminal.type("yes | head -c 2M > big; echo > .git/config; echo > rtl\n")
    assert all(code in shown for code in ("FILE_TOO_LARGE", "INVALID_PATH", "PATH_CONFLICT"))
    assert len(project.model.files) == 3


def test_output_overflows_and_a_read_says_so(terminal, endpoint, request_body):
    assert not terminal.call("read")["truncated"]
    assert len(terminal.type("head -c 1M /dev/zero\n")) <= RETAINED_BYTES
    first = terminal.call("read")
    assert (first["truncated"], first["hasMore"]) == (True, True)
    assert not terminal.call("read", cursor=first["nextCursor"])["truncated"]
    arguments = {"projectId": terminal.project.id, "generation": 1, "sessionId": terminal.id}
    _, body = endpoint.exchange(endpoint.cloud.tokens["owner"], request_body("workspace.terminal.read", arguments))
    assert limits.TERMINAL_READ_BYTES < len(body) <= limits.RESPONSE_BYTES


def test_a_handle_belongs_to_its_authorization_and_generation(cloud, project, terminal, refused):
    with refused("TERMINAL_NOT_FOUND"):
        terminal.call("read", token="readOnly")
    with refused("INVALID_CURSOR"):
        terminal.call("read", cursor=Terminal(project).call("read")["nextCursor"])
    cloud.raise_generation(project.model)
    with refused("TERMINAL_NOT_FOUND"):
        terminal.call("read")


def test_closing_or_exiting_frees_one_of_four_places(project, terminal, refused):
    others = [Terminal(project) for _ in range(3)]
    with refused("TOO_MANY_TERMINALS"):
        Terminal(project)
    terminal.call("close")
    others[0].type("exit 3; echo > late\n")
    assert (others[0].call("read")["exitCode"], "late" in project.model.files) == (3, False)
    Terminal(project)
    for _ in range(10):
        Terminal(project).type("\x04")
    assert len(project.call("workspace.runtime.get")["terminals"]) == 8
    with refused("TERMINAL_NOT_FOUND"):
        terminal.call("write", data="\n")


def test_a_stop_ends_terminals(project, terminal, refused):
    project.call("workspace.runtime.stop", operationId=OPERATION, mode="graceful")
    with refused("RUNTIME_STATE_CONFLICT"):
        Terminal(project)
    assert project.call("workspace.runtime.get")["terminals"] == []


def test_size_and_shell_can_be_set(project, terminal):
    project.call("workspace.settings.update", scope="ide", patch={"terminal": {"shell": "/bin/zsh"}})
    configured = Terminal(project)
    configured.call("resize", cols=500, rows=1)
    assert configured.type("stty size; echo $SHELL\n").endswith("\r\n1 500\r\n/bin/zsh\r\n$ ")


def test_a_write_is_measured_in_bytes(terminal, refused):
    full = "é" * (limits.TERMINAL_WRITE_BYTES // 2)
    assert terminal.call("write", data=full)["bytesWritten"] == limits.TERMINAL_WRITE_BYTES
    with refused("INPUT_TOO_LARGE"):
        terminal.call("write", data=full + "x")
