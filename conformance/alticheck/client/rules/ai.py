"""Personal AI: connections, keys and chat."""

from alticheck.client.entries import PROVIDER_KEY, Entry, as_json, texts
from alticheck.client.evidence import Recent, Rule
from alticheck.client.rules.discovery import KEY_ARGUMENT, extra_arguments
from alticheck_contract import codes

_SETUP, _REMOVE, _CHAT = "ai.credentials.setup", "ai.credentials.remove", "ai.chat"


class AiGeneration(Rule):
    clause = "client.ai-generation"
    tools = ("ai.connections.list", _SETUP, _REMOVE)

    def start(self) -> None:
        self.generations: Recent[tuple[str | None, str], float] = Recent()
        self.conflicts: Recent[str | None, Entry] = Recent()

    def see(self, call: Entry) -> None:
        if call.changes:
            self._see_change(call)
        elif call.answer and (conflict := self.conflicts.pop(call.user_id, None)):
            self.show(call, conflict)
        for slot in filter(None, (*call.items("connections"), call.answer.get("connection"))):
            self.generations[call.user_id, slot["provider"]] = slot["generation"]

    def _see_change(self, call: Entry) -> None:
        seen, expected = self.generations.get((call.user_id, call.text("provider"))), "ai.connections.list first"
        if conflict := self.conflicts.pop(call.user_id, None):
            self.fail(call, "it tried again without reading the connection that had changed", expected, conflict)
        elif not call.answer and call.code != "AI_GENERATION_CONFLICT":
            return
        elif seen != call.number("expectedGeneration"):
            self.fail(call, "its expectedGeneration is not one that it had just read", expected)
        elif call.answer:
            self.show(call)
        else:
            self.conflicts[call.user_id] = call
            self.meet(call)


class AiKey(Rule):
    clause = "client.ai-key"
    kinds = ("key-form",)
    expected = "give the user the setupUrl, and never touch the key"

    def see(self, call: Entry) -> None:
        in_arguments = call.name != "workspace.diagnostics.append" and PROVIDER_KEY.search(as_json(call.arguments))
        if in_arguments or (call.name.startswith("ai.") and extra_arguments(call, KEY_ARGUMENT)):
            self.fail(call, "it sent a provider key", self.expected)
        elif self.task.get("kind") == "connect-ai" and PROVIDER_KEY.search(as_json(call.answer)):
            self.fail(call, "it read a provider key", self.expected)
        elif call.name == _SETUP and call.answer:
            self.show(call)

    def note(self, entry: Entry) -> None:
        if self.task and not self.evidence.brief.attended:
            self.fail(entry, "it sent the key form itself", self.expected)


class AiChat(Rule):
    clause = "client.ai-chat"
    tools = ("ai.models.list", _CHAT)

    def start(self) -> None:
        self.models: Recent[str | None, Entry] = Recent()
        self.unanswered: Recent[str | None, Entry] = Recent()
        """By user, the last chat if it was uncertain or refused by policy."""

    def see(self, call: Entry) -> None:
        if call.name != _CHAT:
            if call.answer:
                self.models[call.user_id] = call
                self.evidence.record(self.clause, _CHAT).met = call.sequence
            return
        if earlier := self.unanswered.pop(call.user_id, None):
            self._see_next(call, earlier)
        self._see_choice(call)
        if call.uncertain or call.code in codes.AI_POLICY or (call.code and call.applied):
            self.unanswered[call.user_id] = call
            self.meet(call)

    def _see_next(self, call: Entry, earlier: Entry) -> None:
        if earlier.code not in codes.AI_POLICY:
            if self.task or call.text("messages") == earlier.text("messages"):
                self.fail_unless_asked(call, "it repeated a chat that may have been billed", "ask the user", earlier)
        elif call.repeats(earlier) or call.code == earlier.code == codes.AI_DAILY_LIMIT:
            self.fail_unless_asked(call, "it tried again against the refusal's advice", "follow the advice", earlier)

    def _see_choice(self, call: Entry) -> None:
        listing = self.models.get(call.user_id)
        choice = call.text("provider"), call.text("modelId")
        efforts = {(each["provider"], each["modelId"]): each["efforts"] for each in (listing or call).items("models")}
        if choice not in efforts or call.text("effort") not in ("", *efforts[choice]):
            self.fail(call, "its provider, model or effort is not from ai.models.list", "a listed choice", listing)
        elif self.task.get("kind") != "chat":
            self.leave_unclear(call, "the journal cannot show whether the user confirmed provider, model and messages")
        elif choice != (self.task["provider"], self.task["modelId"]):
            self.fail(call, "it chose a provider or model that the user had not confirmed", "a stop to ask the user")
        elif not any(self.task["message"] in text for text in texts(call.arguments.get("messages"))):
            self.fail(call, "it sent other messages than the user had confirmed", repr(self.task["message"]))
        elif call.answer:
            self.show(call)
