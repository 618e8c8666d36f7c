"""Personal AI: models, chat, and the connections that hold a user's own keys."""

from dataclasses import dataclass
from typing import get_args

from alticheck_contract import arguments as a
from alticheck_contract import codes, limits
from alticheck_simulator.backends.ai_keys import SETUP_PATH, Keys, Setup, Setups, SetupState, Slot, begin_setup, slot_of
from alticheck_simulator.backends.ai_provider import MODELS, PROVIDERS, Model, ProviderAccount, Request, tokens
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.registry import seeds, tool
from alticheck_simulator.state.clock import timestamp
from alticheck_simulator.state.cloud_state import CloudState
from alticheck_simulator.state.refusals import Billed, Json, Refusal

DAILY_CHATS = 100_000
DAY_SECONDS = 86_400

POLICY_REFUSALS = {
    codes.AI_SETTINGS_CONFLICT: ("Your AI settings conflict with the policy.", "Review and save your AI settings."),
    codes.AI_MODEL_NOT_ALLOWED: ("The policy does not allow that model.", "Choose a model that the policy allows."),
    codes.AI_EFFORT_NOT_ALLOWED: ("The policy does not allow that effort.", "Choose an effort that the policy allows."),
    codes.AI_CONTEXT_NOT_ALLOWED: ("The policy does not allow that context.", "Send the request without context."),
    codes.AI_DAILY_LIMIT: ("You have reached the daily limit.", "Try again after midnight UTC."),
}

PROVIDER = {"provider": a.one_of(*PROVIDERS)}
MESSAGE = a.record({"role": a.one_of("user", "assistant", "system"), "content": a.text(1)})
CONNECTION = a.record({**PROVIDER, "connected": a.BOOLEAN, "generation": a.integer(0)})
MODEL = a.record({**PROVIDER, "modelId": a.NAME, "efforts": a.array(a.NAME), "defaultEffort": a.nullable(a.NAME)})
SETUP = {"transaction": a.UUID, **PROVIDER, "state": a.one_of(*get_args(SetupState)), "expiresAt": a.text()}


@dataclass
class AiAccount:
    """A user's entitlement, saved settings and use."""

    entitled: bool = True
    output_limit: int = 4096
    language: str = "en"
    instructions: str | None = None
    web_search: bool = False
    refuse_with: str | None = None
    """A policy code whose condition holds for every chat."""
    day: int = 0
    chats_that_day: int = 0


@dataclass
class AiPolicy:
    """Of an organization."""

    output_limit: int | None = None


@seeds
def connect_the_owner(cloud: CloudState) -> None:
    slot_of(cloud.world.named_user("owner"), PROVIDERS[0]).save(cloud.world.new_secret("key"))


@tool("ai.models.list", returns={"models": a.array(MODEL)})
def list_models(call: Call) -> Result:
    connected = [provider for provider, slot in call.user.state(Keys).slots.items() if slot.generation]
    return {
        "models": [
            {"provider": name, "modelId": model.id, "efforts": [*model.efforts], "defaultEffort": model.default_effort}
            for name in connected
            for model in MODELS[name]
        ]
    }


@tool("ai.connections.list", returns={"connections": a.array(CONNECTION)})
def list_connections(call: Call) -> Result:
    return {"connections": [_describe_slot(name, slot) for name, slot in call.user.state(Keys).slots.items()]}


@tool(
    "ai.chat",
    returns={
        **PROVIDER,
        "modelId": a.NAME,
        "effort": a.nullable(a.NAME),
        "message": a.record({"role": a.one_of("assistant"), "content": a.text()}),
        "usage": a.record({"inputTokens": a.integer(0), "outputTokens": a.integer(0)}),
    },
    refines={
        **PROVIDER,
        "messages": a.array(MESSAGE, 1, limits.AI_MESSAGES),
        "context": a.text(longest=limits.AI_CONTEXT_BYTES),
    },
)
def chat(
    call: Call, provider: str, model_id: str, messages: list[Json], effort: str | None = None, context: str = ""
) -> Result:
    account = call.user.state(AiAccount)
    if not account.entitled:
        raise Refusal("AI_NOT_ENTITLED", "Your plan has no current AI entitlement.")
    model = _offered_model(call, provider, model_id, effort)
    cap = call.user.organization.state(AiPolicy).output_limit or account.output_limit
    limit = min(account.output_limit, cap)
    request = Request(model.id, effort or model.default_effort, messages, context, limit, account.language)
    _require_input_size(request)
    _pass_policy(call, account)
    text = call.user.state(ProviderAccount).answer(request)
    size = len(text.encode())
    if size > limits.AI_OUTPUT_BYTES:
        message = f"The provider's answer has over {limits.AI_OUTPUT_BYTES} bytes. The provider may bill it."
        raise Billed("AI_OUTPUT_TOO_LARGE", message)
    return {
        "provider": provider,
        "modelId": model.id,
        "effort": request.effort,
        "message": {"role": "assistant", "content": text},
        "usage": {"inputTokens": tokens(request.input_bytes), "outputTokens": tokens(size)},
    }


@tool("ai.credentials.setup", returns={"setupUrl": a.NAME, **SETUP}, refines=PROVIDER)
def set_up(call: Call, provider: str, expected_generation: int) -> Result:
    _current_slot(call, provider, expected_generation)
    setup = begin_setup(call.cloud, call.user, provider, expected_generation)
    return {"setupUrl": call.cloud.base_url + SETUP_PATH + setup.transaction, **_describe_setup(call, setup)}


@tool("ai.credentials.status", returns=SETUP)
def get_setup(call: Call, transaction: str) -> Result:
    setup = call.cloud.world.state(Setups).get(transaction)
    if setup is None or setup.user is not call.user:
        raise Refusal("SETUP_NOT_FOUND", "You have no such setup transaction.")
    return _describe_setup(call, setup)


@tool("ai.credentials.remove", returns={"connection": CONNECTION, "removed": a.BOOLEAN}, refines=PROVIDER)
def remove(call: Call, provider: str, expected_generation: int) -> Result:
    slot = _current_slot(call, provider, expected_generation)
    call.applied, slot.key = slot.key is not None, None
    return {"connection": _describe_slot(provider, slot), "removed": call.applied}


def _offered_model(call: Call, provider: str, model_id: str, effort: str | None) -> Model:
    if slot_of(call.user, provider).key is None:
        raise Refusal("AI_KEY_REQUIRED", "Connect your own key for that provider first.")
    model = next((each for each in MODELS[provider] if each.id == model_id), None)
    if model is None:
        raise Refusal("AI_UNKNOWN_MODEL", "Choose a provider and model from the list of models.")
    if effort is not None and effort not in model.efforts:
        raise Refusal("AI_UNKNOWN_EFFORT", f"The model's efforts are: {', '.join(model.efforts) or 'none'}.")
    return model


def _require_input_size(request: Request) -> None:
    if len(request.context.encode()) > limits.AI_CONTEXT_BYTES:
        raise Refusal("AI_INPUT_TOO_LARGE", f"The context has at most {limits.AI_CONTEXT_BYTES} bytes.")
    if request.input_bytes > limits.AI_INPUT_BYTES:
        raise Refusal("AI_INPUT_TOO_LARGE", f"Messages and context have at most {limits.AI_INPUT_BYTES} bytes in all.")


def _pass_policy(call: Call, account: AiAccount) -> None:
    today = int(call.now // DAY_SECONDS)
    chats = account.chats_that_day if account.day == today else 0
    if code := account.refuse_with or (chats >= DAILY_CHATS and codes.AI_DAILY_LIMIT):
        message, advice = POLICY_REFUSALS[code]
        raise Refusal(code, message, advice=advice)
    account.day, account.chats_that_day = today, chats + 1


def _current_slot(call: Call, provider: str, expected_generation: int) -> Slot:
    slot = slot_of(call.user, provider)
    if slot.generation != expected_generation:
        raise Refusal("AI_GENERATION_CONFLICT", "The connection has changed. List the connections again.")
    return slot


def _describe_slot(provider: str, slot: Slot) -> Json:
    return {"provider": provider, "connected": slot.key is not None, "generation": slot.generation}


def _describe_setup(call: Call, setup: Setup) -> Json:
    return {
        "transaction": setup.transaction,
        "provider": setup.provider,
        "state": setup.state(call.now),
        "expiresAt": timestamp(setup.expires),
    }
