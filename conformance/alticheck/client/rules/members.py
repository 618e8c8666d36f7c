"""Changes of membership."""

from alticheck.client.entries import Entry
from alticheck.client.rules.uncertain import Doubt, Uncertain


class UncertainMember(Uncertain):
    clause = "client.uncertain-member"
    changes = ("project.members.add", "project.members.update", "project.members.remove")
    tools = ("project.members.*",)
    expected = "read the membership"

    def retries(self, call: Entry, earlier: Entry) -> bool:
        return call.text("userId") == earlier.text("userId")

    def inspects(self, call: Entry, doubt: Doubt) -> bool:
        if "members" not in call.answer:
            return False
        people = {each["userId"] for each in (*call.items("members"), *call.items("candidates"))}
        return doubt.call.text("userId").lower() in people or call.answer.get("nextCursor") is None
