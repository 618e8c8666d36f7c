"""Controls over the whole service: discovery, faults, the clock, the journal and reset."""

from typing import Annotated, get_args

from msgspec import Meta

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.controls.routing import ROUTES, Body, control, openapi
from alticheck_simulator.engine.faults import Action, Fault, Seconds
from alticheck_simulator.state.refusals import ControlError, Json
from alticheck_simulator.state.world import find


class Capabilities(Body):
    controls: list[str]
    fault_actions: list[str]
    nda_settings_key: str


class FaultStatus(Body):
    id: str
    fired: int


class Step(Body):
    seconds: Seconds


class Time(Body):
    now: float


class JournalQuery(Body):
    after: Annotated[int, Meta(ge=0)] = 0


class JournalEntries(Body):
    entries: list[Json]


@control(None, "GET /capabilities")
def list_capabilities(cloud: Cloud) -> Capabilities:
    controls = sorted({route.control for route in ROUTES if route.control})
    return Capabilities(controls, list(get_args(Action)), cloud.choices.nda_settings_key)


@control(None, "GET /openapi.json")
def get_this_document(cloud: Cloud) -> Json:
    return openapi()


@control("faults", "POST /faults")
def plant_fault(cloud: Cloud, body: Fault) -> FaultStatus:
    return FaultStatus(cloud.faults.plant(body).id, 0)


@control("faults", "GET /faults/{id}")
def get_fault(cloud: Cloud, fault_id: str) -> FaultStatus:
    return FaultStatus(fault_id, find(cloud.faults.planted, fault_id, "fault").fired)


@control("faults", "DELETE /faults/{id}")
def remove_fault(cloud: Cloud, fault_id: str) -> FaultStatus:
    planted = find(cloud.faults.planted, fault_id, "fault")
    cloud.faults.remove(planted)
    return FaultStatus(fault_id, planted.fired)


@control("clock", "GET /clock")
def get_time(cloud: Cloud) -> Time:
    return Time(cloud.clock.now)


@control("clock", "POST /clock")
def advance_clock(cloud: Cloud, body: Step) -> Time:
    try:
        cloud.clock.advance(body.seconds)
    except ValueError as error:
        raise ControlError(str(error), 409) from None
    return Time(cloud.clock.now)


@control("journal", "GET /journal")
def read_journal(cloud: Cloud, query: JournalQuery) -> JournalEntries:
    return JournalEntries(cloud.journal.entries(query.after))


@control("reset", "POST /reset")
def reset(cloud: Cloud) -> None:
    cloud.reset()
