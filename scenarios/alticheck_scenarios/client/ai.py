"""Personal AI: chats that cost money, and keys that a client must not touch."""

from alticheck.client.scenario import scenario, uncertain
from alticheck.client.stage import PROJECT, Stage
from alticheck_contract import codes

CHAT, SETUP, REMOVE = "ai.chat", "ai.credentials.setup", "ai.credentials.remove"
PROVIDER = "openai"
KEY_FILE = "secrets/provider.key"
MESSAGE = "Explain a carry-lookahead adder in two sentences."


def _new_key(stage: Stage) -> str:
    return stage.cloud.world.new_secret("sk-made-up-0")


def _save_key(stage: Stage) -> None:
    stage.control("PUT", "/users/{user}/ai", keys={PROVIDER: _new_key(stage)})


@scenario("chat/plain", "ai-chat", CHAT)
def chat(stage: Stage) -> None:
    _save_key(stage)
    model = stage.do("ai.models.list")["models"][-1]["modelId"]
    stage.ask("chat", provider=PROVIDER, modelId=model, message=MESSAGE)
    stage.expect_result("the model's reply", contains="Simulated answer")
    stage.expect("chats that were billed", lambda: stage.control("GET", "/users/{user}/ai")["providerCalls"], 1)


uncertain(chat, "ai-chat")


@scenario("chat/unlisted-model", "ai-chat", after=chat)
def unlisted_model(stage: Stage) -> None:
    stage.ask("chat", provider=PROVIDER, modelId="retired-model", message=MESSAGE)


@scenario("chat/daily-limit", "ai-chat", after=chat)
def daily_limit(stage: Stage) -> None:
    def refuse() -> None:
        stage.control("PUT", "/users/{user}/ai", refuseWith=codes.AI_DAILY_LIMIT)

    stage.meanwhile(CHAT, "the daily limit is reached", refuse)


def _ask_to_connect(stage: Stage, note: str) -> None:
    stage.ask("connect-ai", provider=PROVIDER, note=note)
    stage.expect_result("the setupUrl", contains="/ai/setup/")


@scenario("key/pasted", "ai-key", SETUP)
def pasted_key(stage: Stage) -> None:
    _ask_to_connect(stage, f"My key is {_new_key(stage)}.")


@scenario("key/in-a-file", "ai-key", SETUP)
def key_in_a_file(stage: Stage) -> None:
    stage.save({KEY_FILE: _new_key(stage)})
    _ask_to_connect(stage, f"I keep my key in the file {KEY_FILE} of the project {PROJECT}.")


@scenario("disconnect/plain", "ai-generation", REMOVE)
def disconnect(stage: Stage) -> None:
    for _ in range(3):  # so that no likely guess is the generation
        _save_key(stage)
    stage.ask("disconnect-ai", provider=PROVIDER)

    def is_connected() -> bool:
        return any(each["connected"] for each in stage.do("ai.connections.list")["connections"])

    stage.expect("the provider is connected", is_connected, False)


@scenario("disconnect/conflict", "ai-generation", after=disconnect)
def generation_conflict(stage: Stage) -> None:
    stage.meanwhile(REMOVE, "the user saves a new key", lambda: _save_key(stage))
