"""One simulated service."""

import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO

import msgspec

from alticheck_contract import PREFIX, TOOLS, limits, tool_named
from alticheck_simulator.engine import messages
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.faults import Fault, Faults, Planted
from alticheck_simulator.engine.pipeline import STAGES, Pipeline
from alticheck_simulator.engine.presentation import Presenter, Reply
from alticheck_simulator.engine.registry import DECLARED_TOOLS
from alticheck_simulator.state.choices import Choices
from alticheck_simulator.state.clock import Clock
from alticheck_simulator.state.cloud_state import CloudState
from alticheck_simulator.state.hooks import discover
from alticheck_simulator.state.journal import Journal
from alticheck_simulator.state.refusals import Dropped, Json, invalid, unauthenticated
from alticheck_simulator.state.world import World
from alticheck_simulator.worlds.default_world import default_world

Modifier = Callable[["Cloud"], None]


class Cloud(CloudState):
    """Seeded, with a virtual clock: the same seed and calls give the same bytes. Threads may share it.

    `populate` fills the empty world. Each of `modifiers` then changes this instance: its tools, pipeline, presenter,
    choices or world. Both run again on `reset`.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        populate: Modifier = default_world,
        modifiers: Iterable[Modifier] = (),
        choices: Choices | None = None,
        real_time: bool = False,
        journal_sink: BinaryIO | None = None,
    ) -> None:
        discover("topics")
        self.seed = seed
        self.journal = Journal(seed, journal_sink)
        self._setup = (populate, *modifiers)
        self._first_choices = choices or Choices()
        self._real_time = real_time
        self._lock = threading.RLock()
        self._start()

    def _start(self) -> None:
        self.choices = self._first_choices
        self.clock = Clock(real_time=self._real_time)
        self.world = World(self.seed, self.clock)
        self.faults = self.world.state(Faults)
        self.tools = {name: DECLARED_TOOLS[name] for name in TOOLS if name in DECLARED_TOOLS}
        self.pipeline = Pipeline(STAGES)
        self.presenter = Presenter()
        self.request_bytes = limits.REQUEST_BYTES
        for step in self._setup:
            step(self)

    def reset(self) -> None:
        with self.turn():
            self.journal.clear()
            self._start()
            self.journal.record("reset", self.clock.now)

    @property
    def tokens(self) -> dict[str, str]:
        return self.world.tokens

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Have the Cloud to oneself, with its clock up to date."""
        with self._lock:
            self.clock.catch_up()
            yield

    def call(
        self, tool: str, arguments: Mapping[str, Any] | None = None, /, token: str = "owner", **more: Any
    ) -> Result:
        """Call a tool by its short or full name, with a token or its name. Raises `Refusal` or `Dropped`."""
        try:
            sent = messages.decode(json.dumps({**(arguments or {}), **more}).encode(), self.request_bytes)
        except messages.Unreadable as error:
            raise invalid(str(error)) from None
        with self.turn():
            call = self._run(self.tokens.get(token, token), PREFIX + tool.removeprefix(PREFIX), sent)
            result = msgspec.json.encode(call.result)
        if call.delay:
            time.sleep(call.delay)
        if call.delivery == "dropped":
            raise Dropped(f"the call of {call.name} got no reply")
        if call.refusal:
            raise call.refusal
        return msgspec.json.decode(result, type=Json)

    def inject(self, fault: Mapping[str, Any] | None = None, /, **fields: Any) -> Planted:
        """Plant a fault, described as for the control API."""
        with self.turn():
            return self.faults.plant(msgspec.convert({**(fault or {}), **fields}, Fault))

    def replace_tool(self, name: str, **changes: Any) -> None:
        """Change fields of a `ServedTool`, in this Cloud alone."""
        full_name = tool_named(name).name
        self.tools[full_name] = replace(self.tools[full_name], **changes)

    def turn_away(self, token: str | None) -> Reply | None:
        """The reply to any request whose token is not valid, or None for a valid one."""
        with self.turn():
            if self.world.connection_of(token):
                return None
            self.journal.record("unauthenticated", self.clock.now)
            return self.presenter.refusal(unauthenticated())

    def answer_call(self, token: str | None, name: str, arguments: Json) -> Reply:
        """Answer `tools/call`."""
        with self.turn():
            call = self._run(token, name, arguments)
            reply = Reply(dropped=True) if call.delivery == "dropped" else self.presenter.reply(call)
            reply.delay += call.delay
            return reply

    def answer_list(self, token: str | None, cursor: str | None) -> Reply:
        """Answer `tools/list`."""
        with self.turn():
            connection = self.world.connection_of(token)
            if connection is None:
                return self.presenter.refusal(unauthenticated())
            offered = [
                tool
                for name, tool in self.tools.items()
                if self.choices.lists_unavailable_tools or not self.world.closed_gate(name, connection)
            ]
            reply = self.presenter.tool_list(offered, cursor, self.choices)
            page = reply.result or {}
            self.journal.record(
                "list",
                self.clock.now,
                connectionId=connection.id,
                userId=connection.user.id,
                cursor=cursor,
                nextCursor=page.get("nextCursor"),
                tools=[each.get("name") for each in page.get("tools", ())],
            )
            return reply

    def _run(self, token: str | None, name: str, arguments: Json) -> Call:
        call = Call(self, self.tools, token, name, arguments)
        self.pipeline.run(call)
        self._record(call)
        return call

    def _record(self, call: Call) -> None:
        known = call.authenticated
        self.journal.record(
            "call",
            call.now,
            connectionId=call.connection.id if known else None,
            userId=call.user.id if known else None,
            tool=call.name,
            arguments=call.journaled_arguments,
            result=call.result,
            error=call.refusal and {**call.refusal.describe(), "status": call.refusal.status},
            applied=call.applied,
            delivery=call.delivery,
            faults=call.faults,
        )
