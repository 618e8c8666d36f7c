import os
import select
import shlex
import sys
from pathlib import Path

import pytest

from alticheck.targets import process, stdio
from alticheck.targets.base import ConnectFailed
from alticheck.targets.stdio import StdioTarget

SCRIPT = Path(__file__).parents[1] / "support" / "raw_stdio.py"


@pytest.fixture
def start(cleanup):
    def connect(*habit, timeout=None, token="s3cret"):
        target = StdioTarget(shlex.join([sys.executable, "-S", str(SCRIPT), *habit]), timeout=20, run_id="run-1")
        cleanup.callback(target.close)
        channel = target.connect(token)
        if timeout:  # only now, so that a busy machine cannot fail the handshake
            channel._timeout = timeout
        return channel

    return connect


def echo(channel):
    channel._timeout = 20
    exchange = channel.request("echo", {})
    assert not exchange.flaws
    return exchange.response["result"]


@pytest.mark.parametrize("habit", ["legacy", "ignores-probe", "dies-on-probe"])
def test_a_legacy_server_is_initialized(start, monkeypatch, habit):
    monkeypatch.setattr(stdio, "PROBE_TIMEOUT", 0.1)
    channel = start(habit)

    assert (channel.revision, channel.server_info) == ("2025-06-18", {"name": "raw"})
    assert echo(channel)["seen"][-3:] == ["initialize", "notifications/initialized", "echo"]


@pytest.mark.parametrize("habit", ["modern", "slow"])
def test_a_modern_server_is_used_as_one_however_slowly_it_starts(start, monkeypatch, habit):
    monkeypatch.setattr(stdio, "PROBE_TIMEOUT", 0.1)
    channel = start(habit)

    assert channel.revision == "2026-07-28"
    assert echo(channel)["seen"] == ["server/discover", "echo"]


@pytest.mark.parametrize("token", ["s3cret", None])
def test_the_process_gets_the_channels_token_and_no_other(start, monkeypatch, token):
    monkeypatch.setenv("ALTICHECK_TOKEN", "the owner's")

    assert echo(start("modern", token=token))["token"] == token


def test_a_banner_fails_the_connection_with_a_flaw(start):
    with pytest.raises(ConnectFailed, match="Server listening") as failure:
        start("banner")

    [(clause, what)] = failure.value.exchange.flaws
    assert clause == "protocol.stdout"
    assert what.isprintable()


@pytest.mark.parametrize(("method", "clause"), [("log", "protocol.stdout"), ("twice", "protocol.replies")])
def test_extra_output_is_a_flaw_beside_the_reply(start, method, clause):
    exchange = start("modern").request(method, {})

    assert exchange.response
    assert [found for found, _ in exchange.flaws] == [clause]


@pytest.mark.parametrize(
    ("method", "kind"),
    [("wrong-id", "malformed"), ("bad-json", "malformed"), ("huge", "oversize"), ("late", "timeout")],
)
def test_a_broken_reply_harms_no_later_call(start, method, kind):
    channel = start("modern", timeout=0.1 if kind == "timeout" else None)

    broken = channel.request(method, {}).broken

    assert broken.kind == kind
    assert "private" not in broken.cause
    assert echo(channel)["id"] == 3


@pytest.mark.parametrize("method", ["late", "echo"])
def test_the_reply_to_an_abandoned_request_is_discarded(start, method):
    channel = start("modern")

    assert channel.request(method, {}, abandon=True).broken.kind == "abandoned"
    assert echo(channel)["seen"][1:] == [method, "echo"]


def test_death_quotes_the_end_of_stderr(start):
    channel = start("modern")

    broken = channel.request("die", {}).broken

    assert broken.kind == "dropped"
    assert "code 1" in broken.cause
    assert broken.cause.endswith("boom [secret]")
    assert len(broken.cause) < 600
    assert channel.request("echo", {}).broken.kind == "unreachable"


def test_endless_notifications_time_out(start):
    channel = start("modern", timeout=0.1)

    assert channel.request("endless", {}).broken.kind == "timeout"
    channel.kill()


def test_a_large_request_arrives_or_times_out(start):
    channel = start("modern")
    large = {"text": "x" * (12 << 20)}
    assert channel.request("deaf", large).response
    channel._timeout = 0.1

    assert "did not read" in channel.request("echo", large).broken.cause


def test_a_servers_ping_is_answered(start):
    assert start("legacy").request("ask", {}).response["result"] == {"jsonrpc": "2.0", "id": "s1", "result": {}}


def test_closing_ends_a_stubborn_process_and_its_children(start, monkeypatch, tmp_path, cleanup):
    monkeypatch.setattr(process, "EXIT_GRACE", 0.05)
    os.mkfifo(tmp_path / "held")
    held = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    cleanup.callback(os.close, held)
    channel = start("modern", str(tmp_path / "held"))
    assert channel.request("spawn", {}).response
    assert not select.select([held], [], [], 0)[0]

    channel.close()

    assert select.select([held], [], [], 20)[0], "a process still holds the pipe"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "empty"),
        ("server 'open", "no closing quotation"),
        ("KEY=secret server", "no shell"),
        ("./no-such-server --key secret", "cannot start ./no-such-server …: No such file"),
        (f"{shlex.quote(sys.executable)} -S -c 'raise SystemExit(\"no config\")'", "code 1.*no config"),
    ],
)
def test_a_bad_command_is_named(command, cause):
    with pytest.raises(ConnectFailed, match=cause) as failure:
        StdioTarget(command, timeout=20, run_id="run-1").connect(None)

    assert "secret" not in str(failure.value)
