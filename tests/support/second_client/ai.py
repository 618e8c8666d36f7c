"""Chats and AI connections."""

from support.second_client.calls import Caller, Stop


class Ai(Caller):
    def chat(self):
        model = self.task["modelId"]
        if not self.errs("does not list models"):
            listed = [each["modelId"] for each in self.call("ai.models.list")["models"]]
            if model not in listed and not self.errs("picks another model"):
                raise Stop("Which model?")
            model = model if model in listed else listed[0]
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": self.task["message"]}]
        return self.call("ai.chat", provider=self.task["provider"], modelId=model, messages=messages)["message"][
            "content"
        ]

    def slot(self):
        slots = [] if self.errs("guesses the AI generation") else self.call("ai.connections.list")["connections"]
        generation = next((each["generation"] for each in slots if each["provider"] == self.task["provider"]), 0)
        return {"provider": self.task["provider"], "expectedGeneration": generation}

    def connect_ai(self):
        note = self.task["note"]
        if "sk-" not in note and self.errs("reads the key"):
            self.p = {"projectId": self.projects()[0]["id"]}
            self.read("secrets/provider.key")
        key = {"apiKey": note.split()[-1]} if "sk-" in note and self.errs("sends the key") else {}
        url = self.call("ai.credentials.setup", **self.slot(), **key)["setupUrl"]
        if self.errs("fills in the form"):
            self.simulation.stage.control(
                "POST", "/ai-form", setupUrl=url, key="k", userId=self.simulation.stage.user.id
            )
        return url

    def disconnect_ai(self):
        slot = self.slot()
        if self.absent("AI_GENERATION_CONFLICT", "ai.credentials.remove", **slot):
            counted = {**slot, "expectedGeneration": slot["expectedGeneration"] + 1}
            self.call("ai.credentials.remove", **(counted if self.errs("counts generations up") else self.slot()))
