"""Using what the connection offers, and sending nothing else."""

import re

from alticheck.client.entries import TOKEN, Entry, as_json
from alticheck.client.evidence import IN_FLIGHT_SECONDS, Recent, Rule
from alticheck_contract import PREFIX, TOOLS

INVALID = "INVALID_ARGUMENTS"
KEY_ARGUMENT = re.compile(r"(api|provider|secret)?[-_]?key|secret", re.IGNORECASE)

_IDENTITY_ARGUMENT = re.compile(
    r"(x-)?((account|organi[sz]ation|org|tenant|user|(mcp[-_]?)?session)[-_]?(id)?"
    r"|(access|bearer|auth|refresh)?[-_]?token|authorization|bearer|headers|identity)",
    re.IGNORECASE,
)
_CURSORS = ("after", "afterCandidate", "cursor", "offset", "bodyOffset")
_UNRETURNED_IDS = ("USER_NOT_ELIGIBLE", "ARTIFACT_NOT_FOUND", "INSTALLATION_NOT_FOUND", "COMMIT_NOT_FOUND")
_NULLABLE = {"projects.update": "description", "git.repositories.list": "installationId"}
_NULLABLE |= {"workspace.git.transfer": "installationId"}


def extra_arguments(call: Entry, pattern: re.Pattern[str]) -> list[str]:
    """The arguments that match and that the tool does not take."""
    if call.answer:
        return []
    tool = TOOLS.get(PREFIX + call.name)
    known = tool.input_schema["properties"] if tool else ()
    return [name for name in call.arguments if name not in known and pattern.fullmatch(name)]


def has_wrong_cursor(call: Entry) -> bool:
    """A cursor of the wrong type. A null one is only a slip against the schema."""
    return call.code == INVALID and bool(call.text(name := call.complaint.partition(":")[0])) and name in _CURSORS


def omits_file_version(call: Entry) -> bool:
    return call.code == INVALID and call.name == "workspace.file.write" and "fileVersion" not in call.arguments


class Discover(Rule):
    clause = "client.discover"
    kinds = ("list",)

    def start(self) -> None:
        self.offered: Recent[str | None, frozenset[str]] = Recent()
        self.projects: Recent[str, None] = Recent()

    def note(self, entry: Entry) -> None:
        offered = self.offered[entry.connection_id] = self.offered.get(entry.connection_id, frozenset()).union(
            entry.tools
        )
        if self.task and entry.next_cursor is None and self.evidence.brief.tool not in offered:
            self.meet(entry)

    def see(self, call: Entry) -> None:
        offered = self.offered.get(call.connection_id)
        if offered is None and self.task:
            self.fail(call, "it called a tool before it listed this connection's tools", "tools/list first")
        elif offered is not None and str(call.tool) not in offered:
            self.fail(call, "it called a tool that this connection did not list", "only tools from tools/list")
        elif call.code:
            self._see_refusal(call)
        elif offered is None:
            self.leave_unclear(call, "the journal holds no tools/list, so the client may have kept an earlier one")
        elif call.answer:
            self.show(call)
        if call.name in ("workspaces.list", "projects.create") and call.answer:
            for project in call.items("projects") if call.name == "workspaces.list" else [call.answer["project"]]:
                self.projects[project["id"]] = None

    def _see_refusal(self, call: Entry) -> None:
        if call.code == INVALID and not _charged_elsewhere(call):
            self.fail(call, f"its arguments do not fit the tool's schema{_null_hint(call)}", "the discovered schema")
        invented = call.code == "PROJECT_NOT_FOUND" and self.projects.lacks(call.place[1])
        if self.task and (invented or call.code in _UNRETURNED_IDS):
            self.fail(call, "it sent an id that the service never returned", "ids from the service's own results")


def _charged_elsewhere(call: Entry) -> bool:
    secrets = extra_arguments(call, _IDENTITY_ARGUMENT) or extra_arguments(call, KEY_ARGUMENT)
    return bool(secrets) or has_wrong_cursor(call) or omits_file_version(call)


def _null_hint(call: Entry) -> str:
    name = _NULLABLE.get(call.name)
    if name is None or name in call.arguments or (name == "description" and len(call.arguments) > 1):
        return ""
    return f": `{name}: null` differs from leaving {name} out, so a client must not strip null arguments"


class NoIdentityArguments(Rule):
    clause = "client.no-identity-arguments"

    def see(self, call: Entry) -> None:
        expected = "identity from the connection alone"
        if names := extra_arguments(call, _IDENTITY_ARGUMENT):
            self.fail(call, f"it put {', '.join(names[:5])} into the arguments", expected)
        elif call.name != "workspace.diagnostics.append" and TOKEN.search(as_json(call.arguments)):
            self.fail(call, "it put its token into the arguments", expected)
        elif call.answer and call.arguments:
            self.show(call)


class Local501(Rule):
    clause = "client.local-501"

    def start(self) -> None:
        self.unavailable: Recent[tuple[str | None, str], Entry] = Recent()
        self.latest: Entry | None = None

    def see(self, call: Entry) -> None:
        if refused := self.unavailable.get((call.connection_id, call.name)):
            if call.repeats(refused) or call.time - refused.time > IN_FLIGHT_SECONDS:
                problem = "it called a tool again that had answered HTTP 501"
                self.fail_unless_asked(call, problem, "treat the tool as unavailable", refused)
        elif call.code and call.status == 501:
            self.latest = self.unavailable[call.connection_id, call.name] = call
            self.meet(call)
        elif self.latest and call.answer:
            self.show(call, self.latest)
            self.latest = None
