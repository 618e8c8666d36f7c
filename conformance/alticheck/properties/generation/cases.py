"""A case is a valid call with one value changed, and what the contract then asks of the server."""

import json
import random
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

import jsonschema_rs

from alticheck.calls.caller import OMIT
from alticheck.json_types import Arguments
from alticheck.properties.generation import rules
from alticheck.properties.generation.declared import Declared, json_type
from alticheck.properties.generation.slots import Slot, slots_of
from alticheck.properties.generation.values import boundary_values, fuzzed_values
from alticheck.resources.session import Session
from alticheck.selection import tool_selected
from alticheck.topics.valid_calls import ValidCall
from alticheck_contract import TOOLS, Tool
from alticheck_contract.arguments import Schema

_FUZZING_SECONDS = 60.0
_FUZZING_SHARE = 0.15
_CHECKS_PER_TOOL = 3
_SCOPING = ("projectId", "generation")
_WORDS = {
    "minimum": "below its minimum",
    "maximum": "above its maximum",
    "minLength": "too short",
    "maxLength": "too long",
    "minItems": "with too few items",
    "maxItems": "with too many items",
    "enum": "outside its values",
    "pattern": "not in its form",
}
_TYPE_WORDS = {"null": "null", "number": "a fraction", "string": "a string", "boolean": "a boolean"}


@dataclass(frozen=True)
class Case:
    slot: Slot
    value: object
    how: str
    """In words, and without the value."""
    breaks: str | None
    """The schema keyword that a validator finds broken."""
    rule: rules.Rule | None
    """The rule under which the call has to be refused, if a clause states one."""
    near: bool
    """It is a near miss of the live value."""

    @property
    def is_common_mistake(self) -> bool:
        """It probes a mistake that servers often make: off by one, a null let through, a near miss taken as good."""
        if self.breaks in (*rules.LOWER, *rules.UPPER):
            return not self.near
        return self.near or self.value is None

    @property
    def changes(self) -> Arguments:
        return {self.slot.name: self.slot.with_value(self.value)}

    def __str__(self) -> str:
        item = "an item of " if isinstance(self.slot.path[-1], int) else ""
        return f"{item}`{self.slot.label}` {self.how}"


WRONG_TYPE = rules.Rule(rules.TYPES, ())


class Cases:
    """The cases of one valid call."""

    def __init__(self, call: ValidCall) -> None:
        self._session, self._tool = call.session, call.tool
        self._declared = Declared(call.session.catalogue.declared(call.tool))
        self._slots = slots_of(call)

    def chosen(self, wanted: Callable[[Case], bool]) -> Iterator[Case]:
        """The boundary cases, common mistakes first. At deep depth, random ones follow for a share of the time."""
        plan = self._session.plan
        cases = [case for slot in self._slots for case in self._boundary_cases(slot) if wanted(case)]
        yield from _interleaved(cases, random.Random(f"{plan.seed}/{self._tool.name}"))
        slots = list({case.slot.path: case.slot for case in cases}.values())
        if plan.depth == "deep" and slots:
            yield from self._session.kept(_Fuzzing).within_share(self._fuzzed_cases(slots, wanted))

    def at_limits(self, bounds: tuple[str, ...]) -> Arguments:
        """Every argument that has to be accepted at such a bound, at that bound."""
        return {
            slot.name: slot.fitted(next(each for each in boundary_values(slot.shape) if _size(each) == limit))
            for slot in self._slots
            for keyword, limit in slot.shape.items()
            if keyword in bounds and rules.takes_at(self._tool, slot.label, keyword)
        }

    def _boundary_cases(self, slot: Slot) -> Iterator[Case]:
        near = list(slot.near_misses())
        if slot.required and isinstance(slot.path[-1], str) and len(slot.path) > 1:
            near.append(("left out", OMIT))
        seen = [(type(slot.live), slot.live)]
        for how, value in [*near, *(("", slot.fitted(each)) for each in boundary_values(slot.shape))]:
            if (type(value), value) not in seen:
                seen.append((type(value), value))
                yield self._case(slot, value, how)

    def _fuzzed_cases(self, slots: list[Slot], wanted: Callable[[Case], bool]) -> Iterator[Case | None]:
        """Yields None for an unwanted or repeated case, so that the caller still gets to check the time."""
        seen = set()
        for turn in count():
            for slot in slots:
                for value in fuzzed_values(slot.shape, self._session.plan.seed * 1_000_003 + turn):
                    case = self._case(slot, slot.fitted(value), "")
                    key = slot.path, json.dumps(value)
                    yield case if wanted(case) and key not in seen else None
                    seen.add(key)

    def _case(self, slot: Slot, value: object, how: str) -> Case:
        near = bool(how)
        if value is OMIT:
            return Case(slot, value, how, "required", WRONG_TYPE, near)
        kind, broken = json_type(value), _broken_keyword(slot.shape, value) or _broken_keyword(slot.schema, value)
        live_kind = json_type(slot.live) if slot.live is not OMIT else None
        if kind != live_kind and (broken == "type" or not self._declared.takes_type(slot.path, kind)):
            rule = WRONG_TYPE if broken == "type" and self._rules_out(slot, kind) else None
            if rule and near:
                rule = rules.stating(self._tool, slot.label, "type") or rule
            return Case(slot, value, how or f"as {_TYPE_WORDS.get(kind, f'an {kind}')}", "type", rule, near)
        if broken is None or broken == "type":
            return Case(slot, value, how or "with a valid value", None, None, near)
        # Only a commit hash is said to be in lower case.
        folded = isinstance(slot.live, str) and broken == "pattern" and str(value).lower() == slot.live.lower()
        stated = not (folded and slot.name != "hash") and not isinstance(slot.path[-1], int)
        rule = rules.stating(self._tool, slot.label, broken) if stated else None
        return Case(slot, value, how or _WORDS[broken], broken, rule, near)

    def _rules_out(self, slot: Slot, kind: str) -> bool:
        """Whether the server's own schema or the contract's text does."""
        if not self._declared.takes_type(slot.path, kind):
            return True
        if not slot.schema or rules.has_open_type(self._tool, slot.label):
            return False
        if kind == "number" and slot.schema["type"] == "integer":
            return rules.must_be_whole(self._tool, slot.label)
        return kind != "null" or slot.required  # a server may read a null as an argument left out


class _Fuzzing:
    """One worker's time for random cases, divided evenly among the checks."""

    def __init__(self, session: Session) -> None:
        plan = session.plan
        self._left = _FUZZING_SECONDS if plan.max_time is None else _FUZZING_SHARE * session.quota.seconds_left
        tools = sum(tool_selected(plan, each) and session.catalogue.offers(each) for each in TOOLS.values())
        self._share = self._left * plan.workers / (_CHECKS_PER_TOOL * max(tools, 1))

    def within_share(self, cases: Iterable[Case | None]) -> Iterator[Case]:
        began, share = time.monotonic(), min(self._share, self._left)
        try:
            for case in cases if share > 0 else ():
                if time.monotonic() - began >= share:
                    return
                if case:
                    yield case
        finally:
            self._left -= time.monotonic() - began


def unknown_arguments(tool: Tool) -> list[Arguments]:
    """For a tool that takes none: schemathesis's own unknown argument, also with values that look like no value."""
    names = [name for each in boundary_values(tool.input_schema) if isinstance(each, dict) for name in each]
    return [{name: value} for name in names for value in (None, "")]


def _interleaved(cases: list[Case], chance: random.Random) -> list[Case]:
    """One case of each flaw in each slot before any second one, and `projectId` and `generation` later."""
    chance.shuffle(cases)
    cases.sort(key=lambda case: not case.is_common_mistake)
    turns: dict[object, Iterator[int]] = {}

    def rank(case: Case) -> int:
        flaw = case.slot.path, case.breaks if case.breaks in (*rules.LOWER, *rules.UPPER) else None
        return next(turns.setdefault(flaw, count())) + 2 * (case.slot.name in _SCOPING)

    return sorted(cases, key=rank)


def _size(value: object) -> int | None:
    return len(value) if isinstance(value, str) else value if type(value) is int else None


def _broken_keyword(schema: Schema, value: Any) -> str | None:
    """A keyword that the value breaks at the schema's top level, preferring `type`."""
    errors = _validator(json.dumps(schema)).iter_errors(value)
    keywords = [error.kind.name for error in errors if not error.instance_path and error.kind.name in (*_WORDS, "type")]
    return "type" if "type" in keywords else next(iter(keywords), None)


@cache
def _validator(schema: str) -> jsonschema_rs.Validator:
    return jsonschema_rs.Draft202012Validator(json.loads(schema), validate_formats=False)
