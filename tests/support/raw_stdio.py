"""A stdio MCP server that misbehaves on request: `raw_stdio.py HABIT`, and a method for each fault."""

import json
import os
import signal
import subprocess
import sys
import time

HABIT = sys.argv[1]
seen, held = [], []


def write(text):
    sys.stdout.write(text)
    sys.stdout.flush()


def line(id, result):
    return json.dumps({"jsonrpc": "2.0", "id": id, "result": result}) + "\n"


def discover(id):
    if HABIT == "dies-on-probe":
        sys.exit(1)
    if HABIT == "legacy":
        write(json.dumps({"jsonrpc": "2.0", "id": id, "error": {"code": -32602, "message": "no"}}) + "\n")
    elif HABIT != "ignores-probe":
        write(line(id, {"supportedVersions": ["2026-07-28"]}))


def forever(text):
    while True:
        write(text)


def ask(id):
    write('{"jsonrpc":"2.0","id":"s1","method":"ping"}\n')
    write(line(id, json.loads(sys.stdin.readline())))


def spawn(id):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], pass_fds=[os.open(sys.argv[2], 1)])
    write(line(id, {"child": child.pid}))
    time.sleep(60)


METHODS = {
    "server/discover": discover,
    "initialize": lambda id: write(line(id, {"protocolVersion": "2025-06-18", "serverInfo": {"name": "raw"}})),
    "echo": lambda id: write(line(id, {"id": id, "token": os.environ.get("ALTICHECK_TOKEN"), "seen": seen})),
    "die": lambda id: sys.exit(f"{'noise ' * 100_000}boom {os.environ['ALTICHECK_TOKEN']}"),
    "log": lambda id: write('{"level":30,"msg":"hello"}\n' + line(id, {})),
    "twice": lambda id: write(line(id, {}) * 2),
    "wrong-id": lambda id: write(line(id + 1000, {})),
    "bad-json": lambda id: write('{"jsonrpc":"2.0","result":{"text":"private\n'),
    "huge": lambda id: write(line(id, {"text": "x" * (17 << 20)})),
    "endless": lambda id: forever('{"jsonrpc":"2.0","method":"notifications/message"}\n'),
    "late": held.append,
    "deaf": lambda id: (write(line(id, {})), time.sleep(60)),
    "ask": ask,
    "spawn": spawn,
}

if HABIT == "banner":
    write("Server listening\x1b[0m on stdio\n")
if HABIT == "slow":
    time.sleep(0.3)
for received in sys.stdin:
    message = json.loads(received)
    seen.append(message["method"])
    while held:
        write(line(held.pop(), {"late": True}))
    if "id" in message:
        METHODS[message["method"]](message["id"])
