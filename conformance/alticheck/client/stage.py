"""A simulator that is set up for a client: its small world, its task, its faults, and what must hold at the end."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from hashlib import sha256
from typing import Any, BinaryIO

import msgspec

from alticheck.client import tasks
from alticheck.client.brief import RESULT, Brief, Consent, Expectation, Json, Outcome
from alticheck_contract import PREFIX, tool_named
from alticheck_simulator import Cloud
from alticheck_simulator.controls.routing import dispatch
from alticheck_simulator.dialects import dialect as dialect_of
from alticheck_simulator.engine.call import Call
from alticheck_simulator.state import grants
from alticheck_simulator.state.model import Details
from alticheck_simulator.worlds.default_world import default_world

PROJECT = "Accumulator"
PAGE_SHARE = 0.1
CHUNK_SHARE = 0.02
"""Short pages and chunks are legal, and keep a listing or a file small enough for an agent's context."""

_UNRELATED_TO_RESULTS = ("client.discover", "client.no-identity-arguments")
_FIRST_GENERATION = 3

Build = Callable[["Stage"], None]
Test = Callable[[Json], object]
"""Whether a call's arguments are those that a fault waits for."""


def small_world(cloud: Cloud) -> None:
    """One user and one project, to which a scenario adds what it needs."""
    world = cloud.world
    owner = world.add_user(world.add_organization(), "owner")
    owner.profile.name, owner.profile.email = "Owner", "owner@example.com"
    world.tokens["owner"] = world.connect(owner)
    project = world.named_projects["main"] = world.add_project(owner)
    project.generation = _FIRST_GENERATION
    project.prepare(Details, lambda: Details(PROJECT, PROJECT.lower(), "An adder with a register."))


class Stage:
    def __init__(self, cloud: Cloud, *, attended: bool = False, dialect: int | None = None) -> None:
        self.cloud = cloud
        self.brief = Brief(attended=attended, dialect=dialect)
        self.token = cloud.tokens["owner"]
        self.user = cloud.world.named_user("owner")
        self.project = cloud.world.named_projects["main"]
        self._expectations: dict[str, Expectation] = {}
        self._probes: dict[str, Callable[[], object]] = {}

    @classmethod
    def open(cls, build: Build | None, sink: BinaryIO, *, seed: int, dialect: int | None, real_time: bool) -> "Stage":
        """With nothing to build, the default world and no task."""
        cloud = Cloud(
            seed,
            populate=small_world if build else default_world,
            modifiers=[] if dialect is None else [dialect_of(dialect)],
            real_time=real_time,
            journal_sink=sink,
        )
        stage = cls(cloud, dialect=dialect)
        stage.begin(build)
        return stage

    def begin(self, build: Build | None) -> None:
        if build:
            self.choose(page_share=PAGE_SHARE, chunk_share=CHUNK_SHARE, slowness=1.0)
            build(self)
            self.brief.expectations = list(self._expectations.values())
        self._record("scenario", self.brief)

    def context(self) -> Json:
        """What a client is told. Call it once the Cloud is served, so that it names the token endpoint."""
        world, brief = self.cloud.world, self.brief
        with self.cloud.turn():
            authorization = {
                "refreshToken": grants.add_grant(world, self.token, grants.CONTROL_CLIENT).refresh_token,
                "clientId": grants.CONTROL_CLIENT,
                "tokenUrl": self.cloud.base_url + grants.TOKEN_PATH,
                "reconnectToken": world.connect(self.user),
            }
        told = {"task": brief.task, "consent": msgspec.to_builtins(brief.consent), "prompt": brief.prompt}
        return {"format": 1, "name": brief.name, "token": self.token, "authorization": authorization, **told}

    def finish(self, outcome: Outcome | None) -> None:
        """Journal how the client ended, and the final state."""
        with self.cloud.turn():
            if outcome:
                self._record("outcome", outcome)
            self._record("state", {"facts": {fact: probe() for fact, probe in self._probes.items()}})

    def _record(self, kind: str, fields: object) -> None:
        with self.cloud.turn():
            self.cloud.journal.record(kind, self.cloud.clock.now, **msgspec.to_builtins(fields))

    # The task

    def ask(self, kind: str, *, credits: int = 0, whole: tuple[str, ...] = (), **details: object) -> None:
        """`whole` names the tools whose result the task needs to its end."""
        project = {"project": PROJECT} if "{project}" in tasks.TASKS[kind].prompt else {}
        task = self.brief.task = {"kind": kind, **project, **details}
        self.brief.consent = Consent(tools=[PREFIX + tool for tool in tasks.TASKS[kind].changes], credits=credits)
        self.brief.prompt = tasks.prompt_for(task, self.brief.consent)
        self.brief.whole = list(whole)

    def expect(self, fact: str, probe: Callable[[], object], equals: object, *, always: bool = False) -> None:
        """A fact of the final state, once the task is done or `always`. A later word on a fact replaces the earlier."""
        self._probes[fact] = probe
        self._expect(Expectation(fact=fact, says=f"{fact}: {equals}", equals=equals, always=always))

    def expect_result(self, says: str, equals: object = None, *, contains: str | None = None) -> None:
        kind = (self.brief.task or {})["kind"]
        if isinstance(equals, bytes):
            equals = {"sha256": sha256(equals).hexdigest()}
        wanted = None if equals is None else tasks.comparable(kind, equals)
        self._expect(Expectation(fact=RESULT, says=says, equals=wanted, contains=contains))

    def _expect(self, expectation: Expectation) -> None:
        expectation.clause = None if self.brief.clause in _UNRELATED_TO_RESULTS else self.brief.clause
        self._expectations[expectation.fact] = expectation

    # The world

    def choose(self, **choices: Any) -> None:
        self.cloud.choices = replace(self.cloud.choices, **choices)

    def do(self, tool: str, **arguments: object) -> Json:
        """Run a tool behind the client's back: unchecked, unjournalled, and under the simulator's own names."""
        place = {"projectId": self.project.id, "generation": self.project.generation}
        call = Call(self.cloud, self.cloud.tools, self.token, tool_named(tool).name, {**place, **arguments})
        call.connection, call.tool = self.cloud.world.connections[self.token], self.cloud.tools[call.name]
        call.project, call.generation = self.project, self.project.generation
        with self.cloud.turn():
            return call.tool.run(call)

    def control(self, method: str, path: str, **body: object) -> Json:
        """A request of the control API. `{project}`, `{user}` and `{organization}` stand for their ids."""
        target = path.format(project=self.project.id, user=self.user.id, organization=self.user.organization.id)
        status, answer = dispatch(self.cloud, method, target, msgspec.json.encode(body))
        if status != 200:
            raise ValueError(f"{method} {path}: {answer['error']}")
        return dict(answer)

    def save(self, files: Mapping[str, str | bytes]) -> None:
        self.project.files.put_all(
            {path: each.encode() if isinstance(each, str) else each for path, each in files.items()}
        )

    def text(self, path: str) -> str:
        file = self.project.files.get(path)
        return (file and file.text) or ""

    def add_project(self, name: str) -> str:
        project = self.cloud.world.add_project(self.user)
        project.details.name, project.details.slug = name, f"project-{project.serial}"
        return project.id

    def project_names(self) -> list[str]:
        return [each.details.name for each in self.cloud.world.projects.values() if not each.deletion_id]

    def add_user(self, name: str, *, member: bool = False) -> str:
        """Gives the user's email address."""
        user = self.cloud.world.add_user(self.user.organization)
        user.profile.name, user.profile.email = name, f"{name.lower().replace(' ', '.')}@example.com"
        if member:
            self.project.members[user.id] = "viewer"
        return user.profile.email

    def connect(self, *, legacy: bool = False, tools: list[str] | None = None) -> None:
        """Give the client another authorization than the full one."""
        if legacy:
            self.cloud.tokens["reconnect"] = self.token
        self.token = self.cloud.tokens["owner"] = self.cloud.world.connect(self.user, tools=tools, legacy=legacy)

    def let_time_pass(self) -> None:
        self.cloud.clock.advance(30)

    # Faults

    def fault(self, tool: str, action: str, *, when: Test | None = None, **fields: object) -> None:
        """Plant one of the simulator's faults, for the first call that passes the test."""
        self._hook(tool, when, "fault:request", lambda call: self.cloud.inject(tool=tool, action=action, **fields))

    def meanwhile(self, tool: str, what: str, change: Callable[[], object], when: Test | None = None) -> None:
        """Someone else acts, just before the first call that passes the test is carried out."""

        def act(call: Call) -> None:
            change()
            call.faults.append({"action": what, "point": "before"})

        self._hook(tool, when, "fault:before", act)

    def alter(
        self, tool: str, what: str, change: Callable[[Json], Json], when: Test | None = None, *, once: bool = True
    ) -> None:
        """Replace fields of a result."""

        def act(call: Call) -> None:
            result = call.result or {}
            call.result = {**result, **change(result)}
            call.faults.append({"action": what, "point": "after"})

        self._hook(tool, when, "fault:after", act, once=once)

    def _hook(
        self, tool: str, when: Test | None, before: str, act: Callable[[Call], object], *, once: bool = True
    ) -> None:
        name, armed = tool_named(tool).name, True

        def step(call: Call) -> None:
            nonlocal armed
            if armed and call.name == name and (when is None or when(call.arguments)):
                armed = not once
                act(call)

        self.brief.faulted = True
        self.cloud.pipeline.insert(f"scenario:{len(self.cloud.pipeline)}", step, before=before)
