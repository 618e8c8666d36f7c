"""Personal AI."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from alticheck_contract import codes, limits
from alticheck_simulator.ai_keys import Keys, Setup, Setups, SetupState, Slot, slot_of
from alticheck_simulator.ai_provider import MODELS, ProviderAccount, Request
from alticheck_simulator.call import Call, Result
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    Mistake,
    Run,
    Wrapper,
    across,
    around,
    edits,
    overlooks,
    refuses,
    rewrites,
    says,
    sent,
    shows,
    swapped,
    then,
)
from alticheck_simulator.defects.wiring import adds, enforces, lists, miscodes, rewords, validates
from alticheck_simulator.refusals import Json, Refusal
from alticheck_simulator.topics.ai import AiAccount, AiPolicy

topic = Topic("ai")

MODEL_LIST, CONNECTIONS, CHAT = "ai.models.list", "ai.connections.list", "ai.chat"
SETUP, STATUS, REMOVE = (f"ai.credentials.{verb}" for verb in ("setup", "status", "remove"))


def _slot(call: Call) -> Slot:
    return slot_of(call.user, call.arguments["provider"])


def _account(call: Call) -> AiAccount:
    return call.user.state(AiAccount)


def _a_key(call: Call) -> str:
    return next((slot.key for slot in call.user.state(Keys).slots.values() if slot.key), "")


def _current_generation(call: Call) -> Json:
    return {"expectedGeneration": _slot(call).generation}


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


class _Counting(Slot):
    @property
    def generation(self) -> int:
        return self.keys_saved


@topic.on(REMOVE, "ai.generation-conflict").wrapper("Any removal empties the slot and raises its generation.")
def remove_always_acts(call: Call, run: Run) -> Result:
    call.user.state(Keys).slots[call.arguments["provider"]] = _Counting(None, _slot(call).keys_saved + 1)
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
    then(lambda call: _slot(call).save("pending"), lambda call: not _slot(call).key),
)
topic.on(SETUP, "ai.form-only", token_alone=False)(
    "setup-drops-the-old-key",
    "Asking for a link removes the present key.",
    then(lambda call: setattr(_slot(call), "key", None)),
)
topic.on(STATUS, "ai.form-only")(
    "status-completed-at-once", "A setup is completed before its form is sent.", says(state="completed")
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


def _first_model(call: Call, run: Run) -> Result:
    return run(sent(call, modelId=MODELS[call.arguments["provider"]][0].id))


def _close_model(call: Call) -> bool:
    return MODELS[call.arguments["provider"]][0].id.startswith(call.arguments["modelId"].strip().lower())


def _without_effort(call: Call, run: Run) -> Result:
    return run(sent(call, effort=None))


def _takes_efforts(call: Call) -> bool:
    return any(each.efforts for each in MODELS[call.arguments["provider"]] if each.id == call.arguments["modelId"])


plant = topic.on(CHAT, "ai.exact-model")
plant(
    "unknown-model-falls-back", "An unknown model is taken for the first.", overlooks("AI_UNKNOWN_MODEL", _first_model)
)
plant(
    "model-matched-loosely",
    "A model is matched by prefix, in any letter case.",
    overlooks("AI_UNKNOWN_MODEL", _first_model, _close_model),
)
plant(
    "unknown-effort-dropped",
    "An unknown effort is taken for the default.",
    overlooks("AI_UNKNOWN_EFFORT", _without_effort, _takes_efforts),
)
plant(
    "empty-efforts-allow-any",
    "A model with no efforts takes any.",
    overlooks("AI_UNKNOWN_EFFORT", _without_effort, lambda call: not _takes_efforts(call)),
)
topic.on(MODEL_LIST, "ai.exact-model")(
    "default-effort-not-offered",
    "A model's `defaultEffort` is not one of its `efforts`.",
    shows("models", lambda models: [each | {"defaultEffort": each["defaultEffort"] and "auto"} for each in models]),
)


def _as_if(thing: Callable[[Call], object], **attributes: object) -> Wrapper:
    def wrapper(call: Call, run: Run) -> Result:
        with swapped(thing(call), **attributes):
            return run(call)

    return wrapper


plant = topic.on(CHAT, "ai.entitlement", token_alone=False)
plant("entitlement-unchecked", "A user with no entitlement may chat.", around(_as_if(_account, entitled=True)))
plant(
    "service-key-stands-in",
    "A user with no key chats on the service's.",
    overlooks("AI_KEY_REQUIRED", _as_if(_slot, key="shared")),
)


def _context_bytes(call: Call) -> int:
    return len(call.arguments.get("context", "").encode())


def _input_bytes(call: Call) -> int:
    return _context_bytes(call) + sum(len(each["content"].encode()) for each in call.arguments["messages"])


def _oversize_passes(when: Callable[[Call], bool]) -> Mistake:
    def shortened(call: Call, run: Run) -> Result:
        return run(
            sent(
                call,
                context="",
                messages=[each | {"content": each["content"][:100]} for each in call.arguments["messages"]],
            )
        )

    return overlooks("AI_INPUT_TOO_LARGE", shortened, when)


plant = topic.on(CHAT, "ai.input-limits")
plant("49-messages-accepted", "49 messages are accepted.", enforces("messages", maxItems=49))
plant("48-messages-refused", "48 messages are refused.", enforces("messages", maxItems=47))
plant(
    "context-unbounded",
    "The context has no limit of its own.",
    enforces("context", maxLength=None),
    _oversize_passes(lambda call: _input_bytes(call) <= limits.AI_INPUT_BYTES),
)
plant(
    "context-counts-characters",
    "The context's limit counts characters.",
    _oversize_passes(lambda call: _input_bytes(call) <= limits.AI_INPUT_BYTES),
)
plant(
    "context-of-32-kib-at-most",
    "The context may have only 32 KiB.",
    refuses(lambda call: _context_bytes(call) > 32 * limits.KIB),
)
plant(
    "input-unbounded",
    "The input as a whole has no limit.",
    _oversize_passes(lambda call: _context_bytes(call) <= limits.AI_CONTEXT_BYTES),
)
plant(
    "context-not-part-of-the-input",
    "The context does not count towards the 128 KiB.",
    _oversize_passes(
        lambda call: (
            _context_bytes(call) <= limits.AI_CONTEXT_BYTES
            and _input_bytes(call) - _context_bytes(call) <= limits.AI_INPUT_BYTES
        )
    ),
)
plant(
    "input-of-64-kib-at-most",
    "The input as a whole gets the context's limit.",
    refuses(lambda call: _input_bytes(call) > limits.AI_CONTEXT_BYTES + limits.KIB),
)


def _provider(call: Call) -> ProviderAccount:
    return call.user.state(ProviderAccount)


def _whole_answer(call: Call, run: Run) -> Result:
    size = min(_provider(call).reply_bytes or 0, 120 * limits.KIB)
    result = _as_if(_provider, reply_bytes=1)(call, run)
    return result | {"message": result["message"] | {"content": ("The answer goes on. " * size)[:size]}}


plant = topic.on(CHAT, "ai.output-limit", token_alone=False)
plant("output-over-96-kib", "An answer over 96 KiB is passed on.", overlooks("AI_OUTPUT_TOO_LARGE", _whole_answer))
plant(
    "output-silently-cut",
    "An answer over 96 KiB is cut, and passed on as whole.",
    overlooks("AI_OUTPUT_TOO_LARGE", _as_if(_provider, reply_bytes=limits.AI_OUTPUT_BYTES)),
)
plant(
    "output-of-64-kib-at-most",
    "An answer over 64 KiB is refused.",
    refuses(lambda call: (_provider(call).reply_bytes or 0) > 64 * limits.KIB),
)


def _asks(change: Callable[[AiAccount, Request], Request]) -> Mistake:
    """The provider gets another request."""

    def wrapper(call: Call, run: Run) -> Result:
        provider = _provider(call)
        with swapped(
            provider, answer=lambda request: ProviderAccount.answer(provider, change(_account(call), request))
        ):
            return run(call)

    return around(wrapper)


plant = topic.on(CHAT, "ai.saved-settings", token_alone=False)
plant(
    "saved-output-limit-ignored",
    "The saved output limit does not apply.",
    around(_as_if(_account, output_limit=AiAccount.output_limit)),
)
plant(
    "saved-language-ignored",
    "The saved language does not apply.",
    _asks(lambda saved, request: replace(request, language="en")),
)
plant(
    "policy-cap-ignored",
    "The saved output limit may exceed the policy's.",
    around(_as_if(lambda call: call.user.organization.state(AiPolicy), output_limit=None)),
)
plant(
    "instructions-applied",
    "Saved custom instructions apply.",
    _asks(lambda saved, request: replace(request, instructions=saved.instructions)),
)
plant(
    "web-search-applied",
    "The saved web search setting applies.",
    _asks(lambda saved, request: replace(request, web_search=saved.web_search)),
)


def _ask_then_refuse(call: Call, run: Run) -> Result:
    _as_if(_account, refuse_with=None)(call, run)
    return run(call)


plant = topic.on(CHAT, "ai.policy-first", token_alone=False)
plant(
    "settings-conflict-ignored",
    "Settings that conflict with the policy do not stop the chat.",
    overlooks(codes.AI_SETTINGS_CONFLICT, _as_if(_account, refuse_with=None)),
)
plant("model-policy-miscoded", "A forbidden model gets `FORBIDDEN`.", miscodes(codes.AI_MODEL_NOT_ALLOWED, "FORBIDDEN"))
plant(
    "effort-policy-without-advice",
    "A forbidden effort gets the code alone.",
    rewords(codes.AI_EFFORT_NOT_ALLOWED, lambda call, refusal: Refusal(refusal.code)),
)
plant(
    "context-policy-after-the-provider",
    "A forbidden context is refused after the provider has had it.",
    overlooks(codes.AI_CONTEXT_NOT_ALLOWED, _ask_then_refuse),
)
plant(
    "daily-limit-after-the-provider",
    "The daily limit is checked after the provider has answered.",
    overlooks(codes.AI_DAILY_LIMIT, _ask_then_refuse),
)
