"""Files, search, settings, diagnostics and Git in one project, while its NDA state and generation change."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, ClassVar

from alticheck.calls.reply import Reply
from alticheck.outcomes import Blocked, StartOver
from alticheck.resources import runtime
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.diagnostics.driver import APPEND, LIST, History
from alticheck.topics.files import settings
from alticheck.topics.files.saved_files import READ, WRITE
from alticheck.topics.git.driver import Repository
from alticheck.topics.git.model import DIFF, STAGE
from alticheck.topics.modelling.machine import Machine, Unsettled
from alticheck.topics.modelling.rules import rule
from alticheck.topics.search.driver import SEARCH
from alticheck_contract import tool_named
from alticheck_contract.codes import NDA_PROTECTED, NDA_UNVERIFIED

GET, UPDATE = "workspace.settings.get", "workspace.settings.update"

_FILE, _STAGED_FILE = "model/secret.txt", "model/staged.txt"
_READERS = {WRITE: READ, UPDATE: GET, APPEND: LIST, STAGE: DIFF}
"""For each changing tool, the tool that shows what it did."""
_CLAUSES = ("generation.current", "nda.refused", "nda.unverified", "nda.no-content", "nda.final-check")
_REFUSALS = {"protected": ("nda.refused", NDA_PROTECTED), "unverifiable": ("nda.unverified", NDA_UNVERIFIED)}
_IN_MID_CALL = ("protect-nda", "unverify-nda", "raise-generation")
_UPSETS = ("generation", *_REFUSALS, *_IN_MID_CALL)


@dataclass(frozen=True)
class Change:
    word: str
    """Stands in the project only once the change has applied."""
    arguments: dict[str, Any]


def _crossing(tool: str, *uses: str) -> Callable[["Crossing", str], None]:
    def cross(self: "Crossing", upset: str) -> None:
        self.cross(tool, upset)

    cross.__name__ = tool.removeprefix("workspace.").replace(".", "_")
    if tool_named(tool).takes_generation:
        return rule(tool, *uses, upset=_UPSETS)(cross)
    return rule(tool, *uses, controls=["nda"], upset=_UPSETS[1:])(cross)


class Crossing(Machine):
    judges: ClassVar = {**dict.fromkeys([*_READERS, *_READERS.values(), SEARCH], _CLAUSES), READ: _CLAUSES[1:]}
    uses = ("projects.create", "workspace.files.list", WRITE, READ)
    rounds = 2
    billable = 2

    file_write, file_read, search = _crossing(WRITE), _crossing(READ), _crossing(SEARCH)
    settings_update, settings_get = _crossing(UPDATE, GET), _crossing(GET, UPDATE)
    diagnostics_append, diagnostics_list = _crossing(APPEND, LIST), _crossing(LIST, APPEND)
    git_stage, git_diff = _crossing(STAGE, DIFF), _crossing(DIFF, STAGE)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.project = session.kept(Scratch).fresh()
        self.words: list[str] = []
        """Every one that the project may hold, none of which a refusal may give away."""
        self.held: dict[str, str] = {}
        """By changing tool, the word that it is known to have left in this generation."""
        self._numbers = count()

    def cross(self, tool: str, upset: str) -> None:
        """The same call without the upset has to work first."""
        changer = tool if tool in _READERS else next((k for k, v in _READERS.items() if v == tool), WRITE)
        upset = upset if self._can(upset) else "generation" if tool_named(tool).takes_generation else "protected"
        stale = self._other_generation() if upset == "generation" else None
        self._hold_a_word(changer)
        if tool == SEARCH:
            self.project.do(SEARCH, self._reading(SEARCH))
        change = self._change(tool) if tool == changer else None
        arguments = change.arguments if change else self._reading(tool)
        if stale is not None:
            reply, clause = self.project.call(tool, {**arguments, "generation": stale}), "generation.current"
            self.refused(reply, clause, "a generation that is not the project's")
        elif upset in _REFUSALS:
            reply, clause = self._under_nda(tool, arguments, upset), _REFUSALS[upset][0]
        else:
            reply, clause = self._withheld(tool, arguments, upset), "nda.final-check"
        if change and upset in _IN_MID_CALL:
            self.held.pop(changer, None)  # it may or may not have applied, until a later step saves a word again
            self.words.append(change.word)
        elif change:
            has_run = self._shows(changer, change.word)
            self.expect(tool, clause, not has_run, "the tool not to run", "its change in the project")

    def _can(self, upset: str) -> bool:
        needs = {"generation": (), "raise-generation": (f"fault:{upset}",)}
        return self.session.control.has(*needs.get(upset, ("nda", *[f"fault:{upset}"] * (upset in _IN_MID_CALL))))

    def _other_generation(self) -> int:
        """One that has been the project's, if the generation can be raised. What outlasts that is open."""
        if self.session.control.has("generation") or self.project.current_generation() == 1:
            self._raise_generation()
        generation = self.project.current_generation()
        return generation - 1 or generation + 1

    def _raise_generation(self) -> None:
        """Without the control this takes a restart, and one that fails leaves the project in doubt."""
        if not runtime.may_raise_generation(self.session):
            return
        self.held.clear()
        if not runtime.try_raising_generation(self.project):
            raise Unsettled

    def _under_nda(self, tool: str, arguments: dict[str, Any], state: str) -> Reply:
        clause, code = _REFUSALS[state]
        with self.session.control.nda(self.project.id, state):
            reply = self.project.call(tool, arguments, mode="limited" if state == "unverifiable" else "normal")
        self.expect(tool, clause, reply.has_code(code), code, reply.describe())
        self._gives_nothing_away(reply, "nda.no-content")
        return reply

    def _withheld(self, tool: str, arguments: dict[str, Any], action: str) -> Reply:
        control = self.session.control
        with control.fault(tool, "after", action, projectId=self.project.id) as fault:
            try:
                reply = self.project.call(tool, arguments, mode="raw")
            finally:
                if action.endswith("-nda"):
                    control.set_nda(self.project.id, "open")
            if reply.error and reply.error.kind == "rate-limit":
                self.session.quota.sit_out_rate_limit()
                raise StartOver(f"{tool} kept meeting the request limit")
            fault.require_fired()
        if action == "raise-generation":
            self.held.clear()
        if not (reply.succeeded and tool == STAGE):  # whether a bare acknowledgement is content is open
            self.expect(tool, "nda.final-check", reply.refused, "the result to be withheld", reply.describe())
        self._gives_nothing_away(reply, "nda.final-check")
        return reply

    def _gives_nothing_away(self, reply: Reply, clause: str) -> None:
        self.expect(reply.tool, clause, not any(map(reply.reveals, self.words)), "no project content", "some of it")

    def _hold_a_word(self, changer: str) -> None:
        if changer in self.held:
            return
        change = self._change(changer)
        if changer == STAGE:
            self._git.do("stage", **change.arguments)
        else:
            self.project.do(changer, change.arguments)
        if not self._shows(changer, change.word):
            reader = tool_named(_READERS[changer])
            raise Blocked(f"{reader.short} does not show what {changer} saved", needs=reader)
        self.held[changer] = change.word
        self.words.append(change.word)

    def _change(self, tool: str) -> Change:
        word = f"canary{next(self._numbers):05}x"
        if tool == WRITE:
            return Change(word, self.project.write_arguments(_FILE, word))
        if tool == UPDATE:
            settings.need_any_key(self.project, "project")
            return Change(word, {"scope": "project", "patch": {settings.OWN_KEY: word}})
        if tool == APPEND:
            history = History(self.project)
            return Change(word, {"entries": [history.render(history.entry(message=word))]})
        self._git.project.write(_STAGED_FILE, word)
        if self._shows(STAGE, word):
            raise Blocked(f"{DIFF} shows a change as staged that is not", needs=tool_named(DIFF))
        return Change(word, {"paths": [_STAGED_FILE]})

    def _reading(self, tool: str) -> dict[str, Any]:
        if tool == SEARCH:
            return {"manifestVersion": self.project.manifest, "query": "canary", "paths": [_FILE]}
        by_tool: dict[str, dict[str, Any]] = {
            READ: {"path": _FILE, "encoding": "utf-8"},
            GET: {"scope": "project"},
            DIFF: {"path": _STAGED_FILE, "staged": True},
        }
        return by_tool.get(tool, {})

    def _shows(self, changer: str, word: str) -> bool:
        if changer == APPEND:
            return any(page.mentions(word) for page in History(self.project).pages())
        if changer == STAGE:
            return self._git.staged_diff_shows(_STAGED_FILE, word)
        return self.project.do(_READERS[changer], self._reading(_READERS[changer])).mentions(word)

    @cached_property
    def _git(self) -> Repository:
        return Repository(self.project).ready()
