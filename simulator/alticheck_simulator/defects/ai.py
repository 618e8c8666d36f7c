"""Personal AI: connections and their keys."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from alticheck_simulator.backends.ai_keys import Keys, Setup, Setups, SetupState, Slot, slot_of
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    Mistake,
    Run,
    across,
    edits,
    overlooks,
    rewrites,
    says,
    sent,
    shows,
    swapped,
    then,
)
from alticheck_simulator.defects.wiring import adds, at_stage, lists, validates
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.pipeline import Stage
from alticheck_simulator.state.refusals import Json

topic = Topic("ai")

CONNECTIONS = "ai.connections.list"
SETUP, STATUS, REMOVE = (f"ai.credentials.{verb}" for verb in ("setup", "status", "remove"))


def named_slot(call: Call) -> Slot:
    return slot_of(call.user, call.arguments["provider"])


def _a_key(call: Call) -> str:
    return next((slot.key for slot in call.user.state(Keys).slots.values() if slot.key), "")


def _current_generation(call: Call) -> Json:
    return {"expectedGeneration": named_slot(call).generation}


def _each_setup(change: Callable[[Setup], Setup]) -> Mistake:
    def save(call: Call, result: Result) -> Json:
        setups = call.cloud.world.state(Setups)
        setups[result["transaction"]] = change(setups[result["transaction"]])
        return {}

    return edits(save)


class _AnyGeneration(int):
    def __ne__(self, other: object) -> bool:
        return False


class _Reusable(Setup):
    def state(self, now: float) -> SetupState:
        return "pending" if now < self.expires else "expired"


def _outcome(call: Call, result: Result) -> Json:
    return {"state": call.cloud.world.state(Setups)[result["transaction"]].outcome or result["state"]}


# To a token alone, such a slot is one whose key was once removed.
topic.on(CONNECTIONS, "ai.empty-slot", token_alone=False)(
    "empty-slot-has-generation-1",
    "An empty slot has generation 1.",
    shows("connections", lambda slots: [each | {"generation": each["generation"] or 1} for each in slots]),
)
topic.on(CONNECTIONS, "ai.empty-slot")(
    "full-slot-has-generation-0",
    "Every slot has generation 0.",
    shows("connections", lambda slots: [each | {"generation": 0} for each in slots]),
)

plant = topic.on(REMOVE, "ai.generation-conflict", token_alone=False)
plant("remove-ignores-the-generation", "A stale removal removes the newer connection.", rewrites(_current_generation))
plant(
    "remove-with-0-always-works",
    "`expectedGeneration: 0` is taken for none.",
    rewrites(_current_generation, lambda call: not call.arguments["expectedGeneration"]),
)


@plant.wrapper("A connection is reported as removed, and its key stays.")
def removed_key_stays(call: Call, run: Run) -> Result:
    with swapped(named_slot(call), key=named_slot(call).key):
        return run(call)


class _Counting(Slot):
    @property
    def generation(self) -> int:
        return self.keys_saved


@topic.on(REMOVE, "ai.generation-conflict").wrapper("Any removal empties the slot and raises its generation.")
def remove_always_acts(call: Call, run: Run) -> Result:
    call.user.state(Keys).slots[call.arguments["provider"]] = _Counting(None, named_slot(call).keys_saved + 1)
    return run(sent(call, **_current_generation(call)))


plant = topic.on(SETUP, "ai.generation-conflict", token_alone=False)
plant("setup-ignores-the-generation", "A stale setup overwrites the newer connection.", rewrites(_current_generation))
plant(
    "form-ignores-the-generation",
    "The generation is checked at setup, but not when the form is sent.",
    _each_setup(lambda setup: replace(setup, expected_generation=_AnyGeneration())),
)

plant = topic.on(SETUP, "ai.setup-link", token_alone=False)
plant(
    "link-lasts-an-hour",
    "The link lasts an hour.",
    _each_setup(lambda setup: replace(setup, expires=setup.expires + 3000)),
)
plant(
    "link-lasts-five-minutes",
    "The link lasts five minutes.",
    _each_setup(lambda setup: replace(setup, expires=setup.expires - 300)),
)
plant(
    "link-works-twice",
    "The link can be used again.",
    _each_setup(
        lambda setup: _Reusable(setup.transaction, setup.user, setup.provider, _AnyGeneration(), setup.expires)
    ),
    across(STATUS, edits(_outcome)),
)
topic.on(SETUP, "ai.setup-link")(
    "link-says-that-it-lasts-an-hour",
    "The result gives the link an hour.",
    shows("expiresAt", lambda end: (datetime.fromisoformat(end) + timedelta(minutes=50)).isoformat()),
)
topic.on(SETUP, "ai.setup-link")(
    "link-is-relative",
    "`setupUrl` is a path with no host.",
    edits(lambda call, result: {"setupUrl": result["setupUrl"].removeprefix(call.cloud.base_url)}),
)

topic.on(SETUP, "ai.form-only")(
    "setup-connects",
    "Asking for a link marks an empty slot as connected.",
    then(lambda call: named_slot(call).save("pending"), lambda call: not named_slot(call).key),
)
topic.on(SETUP, "ai.form-only", token_alone=False)(
    "setup-drops-the-old-key",
    "Asking for a link removes the present key.",
    then(lambda call: setattr(named_slot(call), "key", None)),
)
topic.on(STATUS, "ai.form-only")(
    "status-completed-at-once", "A setup is completed before its form is sent.", says(state="completed")
)
topic.on(STATUS, "ai.form-only")(
    "unknown-transaction-is-the-newest",
    "An unknown transaction gets the state of the user's newest.",
    overlooks(
        "SETUP_NOT_FOUND",
        lambda call, run: run(sent(call, transaction=call.user.state(Keys).transactions[-1])),
        lambda call: call.user.state(Keys).transactions,
    ),
)
topic.on(STATUS, "ai.form-only", token_alone=False)(
    "status-pending-for-ever", "A setup stays pending after its form is sent.", says(state="pending")
)

topic.on(CONNECTIONS, "ai.no-keys")(
    "connections-show-the-key", "The result holds the key.", adds("apiKey", lambda call, result: _a_key(call))
)
topic.on(CONNECTIONS, "ai.no-keys")(
    "connections-hint-at-the-key",
    "The result holds the key's last four characters.",
    adds("label", lambda call, result: f"…{_a_key(call)[-4:]}"),
)
topic.on(STATUS, "ai.no-keys", token_alone=False)(
    "status-shows-the-keys-start",
    "The result holds the key's first twelve characters.",
    adds("detail", lambda call, result: _a_key(call)[:12]),
)
topic.on(SETUP, "ai.no-keys", "access.unknown-arguments")(
    "setup-takes-a-key",
    "Setup takes an `apiKey` argument.",
    validates(lambda schema: schema | {"properties": schema["properties"] | {"apiKey": {}}}),
    lists(
        lambda entry: (
            entry
            | {
                "inputSchema": entry["inputSchema"]
                | {"properties": entry["inputSchema"]["properties"] | {"apiKey": {"type": "string"}}}
            }
        )
    ),
)


def _save_then_validate(call: Call, validate: Stage) -> None:
    if key := call.arguments.get("apiKey"):
        named_slot(call).save(key)
    validate(call)


topic.on(SETUP, "ai.no-keys", "ai.form-only")(
    "refused-key-is-saved", "Setup refuses an `apiKey`, and saves it.", at_stage("arguments", _save_then_validate)
)
