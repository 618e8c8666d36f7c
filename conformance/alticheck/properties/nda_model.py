"""Files, search, settings, diagnostics and Git in one project, while its NDA state and generation change."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import ClassVar

from alticheck.calls.reply import Reply
from alticheck.json_types import Arguments
from alticheck.outcomes import Blocked
from alticheck.resources import runtime
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.topics.diagnostics.driver import APPEND, LIST, History
from alticheck.topics.files import settings
from alticheck.topics.files.saved_files import READ, WRITE
from alticheck.topics.files.settings import GET, UPDATE
from alticheck.topics.git.driver import Repository
from alticheck.topics.git.model import DIFF, STAGE
from alticheck.topics.modelling.machine import Machine, UnknownState
from alticheck.topics.modelling.rules import rule
from alticheck.topics.search.driver import SEARCH
from alticheck_contract import tool_named
from alticheck_contract.codes import NDA_PROTECTED, NDA_UNVERIFIED

_FILE, _STAGED_FILE = "model/secret.txt", "model/staged.txt"
_READERS = {WRITE: READ, UPDATE: GET, APPEND: LIST, STAGE: DIFF}
"""For each changing tool, the tool that shows what it did."""
_CLAUSES = ("generation.current", "nda.refused", "nda.unverified", "nda.no-content", "nda.final-check")
_REFUSALS = {"protected": ("nda.refused", NDA_PROTECTED), "unverifiable": ("nda.unverified", NDA_UNVERIFIED)}
_IN_MID_CALL = ("protect-nda", "unverify-nda", "raise-generation")
_DISRUPTIONS = ("generation", *_REFUSALS, *_IN_MID_CALL)
"""What a step does to the project, before its call or in the middle of it."""


@dataclass(frozen=True)
class Change:
    word: str
    """Shows in the project only once the change has applied."""
    arguments: Arguments


def _rule_for(tool: str, *uses: str) -> Callable[["Crossing", str], None]:
    def step(self: "Crossing", disruption: str) -> None:
        self.call_disrupted(tool, disruption)

    step.__name__ = tool.removeprefix("workspace.").replace(".", "_")
    if tool_named(tool).takes_generation:
        return rule(tool, *uses, disruption=_DISRUPTIONS)(step)
    return rule(tool, *uses, controls=["nda"], disruption=_DISRUPTIONS[1:])(step)


class Crossing(Machine):
    judges: ClassVar = {**dict.fromkeys([*_READERS, *_READERS.values(), SEARCH], _CLAUSES), READ: _CLAUSES[1:]}
    uses = ("projects.create", "workspace.files.list", WRITE, READ)
    rounds = 2
    billable = 2

    file_write, file_read, search = _rule_for(WRITE), _rule_for(READ), _rule_for(SEARCH)
    settings_update, settings_get = _rule_for(UPDATE, GET), _rule_for(GET, UPDATE)
    diagnostics_append, diagnostics_list = _rule_for(APPEND, LIST), _rule_for(LIST, APPEND)
    git_stage, git_diff = _rule_for(STAGE, DIFF), _rule_for(DIFF, STAGE)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.project = session.kept(Scratch).fresh()
        self.words: list[str] = []
        """Every word that the project may hold. No refusal may reveal one."""
        self.saved: dict[str, str] = {}
        """By changing tool, the word that it is known to have left in this generation."""
        self._numbers = count()

    def call_disrupted(self, tool: str, disruption: str) -> None:
        """Call the tool under NDA or in another generation, after the same call has worked undisturbed."""
        changer = tool if tool in _READERS else next((k for k, v in _READERS.items() if v == tool), WRITE)
        if not self._can(disruption):
            disruption = "generation" if tool_named(tool).takes_generation else "protected"
        stale = self._other_generation() if disruption == "generation" else None
        self._save_a_word(changer)
        if tool == SEARCH:
            self.project.do(SEARCH, self._reading(SEARCH))
        change = self._change(tool) if tool == changer else None
        arguments = change.arguments if change else self._reading(tool)
        if stale is not None:
            reply, clause = self.project.call(tool, {**arguments, "generation": stale}), "generation.current"
            self.refused(reply, clause, "a generation that is not the project's")
        elif disruption in _REFUSALS:
            reply, clause = self._under_nda(tool, arguments, disruption), _REFUSALS[disruption][0]
        else:
            reply, clause = self._withheld(tool, arguments, disruption), "nda.final-check"
        if change and disruption in _IN_MID_CALL:
            self.saved.pop(changer, None)  # it may or may not have applied, until a later step saves a word again
            self.words.append(change.word)
        elif change:
            has_run = self._shows(changer, change.word)
            self.expect(tool, clause, not has_run, "the tool not to run", "its change in the project")

    def _can(self, disruption: str) -> bool:
        nda = [] if disruption.endswith("generation") else ["nda"]
        fault = [f"fault:{disruption}"] if disruption in _IN_MID_CALL else []
        return self.session.control.has(*nda, *fault)

    def _other_generation(self) -> int:
        """An earlier generation if it can be raised, else the next one. Saved words may not outlast a raise."""
        if self.session.control.has("generation") or self.project.current_generation() == 1:
            self._raise_generation()
        generation = self.project.current_generation()
        return generation - 1 or generation + 1

    def _raise_generation(self) -> None:
        """Without the control this takes a restart, and one that fails leaves the project's state unknown."""
        if not runtime.may_raise_generation(self.session):
            return
        self.saved.clear()
        if not runtime.try_raising_generation(self.project):
            raise UnknownState

    def _under_nda(self, tool: str, arguments: Arguments, state: str) -> Reply:
        clause, code = _REFUSALS[state]
        with self.session.control.nda(self.project.id, state):
            reply = self.project.call(tool, arguments, mode="limited" if state == "unverifiable" else "normal")
        self.expect(tool, clause, reply.has_code(code), code, reply.describe())
        self._expect_no_content(reply, "nda.no-content")
        return reply

    def _withheld(self, tool: str, arguments: Arguments, action: str) -> Reply:
        control = self.session.control
        with control.fault(tool, "after", action, projectId=self.project.id) as fault:
            try:
                reply = self.project.call(tool, arguments, mode="raw")
            finally:
                if action.endswith("-nda"):
                    control.set_nda(self.project.id, "open")
            self.unless_rate_limited(reply)
            fault.require_fired()
        if action == "raise-generation":
            self.saved.clear()
        if not (reply.succeeded and tool == STAGE):  # a bare acknowledgement may not count as content
            self.expect(tool, "nda.final-check", reply.refused, "the result to be withheld", reply.describe())
        self._expect_no_content(reply, "nda.final-check")
        return reply

    def _expect_no_content(self, reply: Reply, clause: str) -> None:
        self.expect(reply.tool, clause, not any(map(reply.reveals, self.words)), "no project content", "some of it")

    def _save_a_word(self, changer: str) -> None:
        if changer in self.saved:
            return
        change = self._change(changer)
        if changer == STAGE:
            self._git.do("stage", **change.arguments)
        else:
            self.project.do(changer, change.arguments)
        if not self._shows(changer, change.word):
            reader = tool_named(_READERS[changer])
            raise Blocked(f"{reader.short} does not show what {changer} saved", needs=reader)
        self.saved[changer] = change.word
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

    def _reading(self, tool: str) -> Arguments:
        if tool == SEARCH:
            return {"manifestVersion": self.project.manifest, "query": "canary", "paths": [_FILE]}
        by_tool: dict[str, Arguments] = {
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
