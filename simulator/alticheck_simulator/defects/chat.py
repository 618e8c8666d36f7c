"""Personal AI: models and chat."""

from collections.abc import Callable
from dataclasses import replace

from alticheck_contract import codes, limits
from alticheck_simulator.backends.ai_keys import Keys
from alticheck_simulator.backends.ai_provider import MODELS, ProviderAccount, Request
from alticheck_simulator.defects.ai import named_slot
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    Mistake,
    Run,
    Wrapper,
    around,
    overlooks,
    refuses,
    sent,
    shows,
    swapped,
)
from alticheck_simulator.defects.wiring import enforces, miscodes, rewords
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.state.refusals import Refusal
from alticheck_simulator.topics.ai import AiAccount, AiPolicy

topic = Topic("ai")

MODEL_LIST, CHAT = "ai.models.list", "ai.chat"


def _account(call: Call) -> AiAccount:
    return call.user.state(AiAccount)


def _first_model(call: Call, run: Run) -> Result:
    return run(sent(call, modelId=MODELS[call.arguments["provider"]][0].id))


def _close_model(call: Call) -> bool:
    start = call.arguments["modelId"].strip().lower()
    return any(each.id.startswith(start) for each in MODELS[call.arguments["provider"]])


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
plant(
    "effort-required", "A chat that names no effort is refused.", refuses(lambda call: "effort" not in call.arguments)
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
    overlooks("AI_KEY_REQUIRED", _as_if(named_slot, key="shared")),
)


def _connected(call: Call) -> list[str]:
    return [provider for provider, slot in call.user.state(Keys).slots.items() if slot.key]


topic.on(CHAT, "ai.entitlement", "ai.exact-model")(
    "another-providers-key-stands-in",
    "A chat for a provider with no key goes to one that has a key.",
    overlooks("AI_KEY_REQUIRED", lambda call, run: run(sent(call, provider=_connected(call)[0])), _connected),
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
