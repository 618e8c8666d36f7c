"""Ways to get one tool's handler wrong. Each gives a `Mistake`, which changes one Cloud and nothing else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.state.refusals import Json, Refusal, invalid

Run = Callable[[Call], Result]
Wrapper = Callable[[Call, Run], Result]
Condition = Callable[[Call], object]
Mistake = Callable[[Cloud, str], None]
"""Takes the Cloud and the full name of the tool that has the mistake."""

RACE_SECONDS = 0.05
LATE_SECONDS = 2.0


def always(call: Call) -> bool:
    return True


def sent(call: Call, **arguments: Any) -> Call:
    """The call, as if it had come with these arguments."""
    call.arguments = call.arguments | arguments
    return call


@contextmanager
def swapped(thing: object, **attributes: Any) -> Iterator[None]:
    before = {name: getattr(thing, name) for name in attributes}
    vars(thing).update(attributes)
    try:
        yield
    finally:
        vars(thing).update(before)


def across(glob: str, mistake: Mistake) -> Mistake:
    """The mistake is in code that these tools share."""

    def plant(cloud: Cloud, blamed: str) -> None:
        for name, tool in list(cloud.tools.items()):
            if fnmatchcase(tool.contract.short, glob):
                mistake(cloud, name)

    return plant


def around(wrapper: Wrapper) -> Mistake:
    def plant(cloud: Cloud, tool: str) -> None:
        run = cloud.tools[tool].run
        cloud.replace_tool(tool, run=lambda call: wrapper(call, run))

    return plant


def rewrites(arguments: Callable[[Call], Json], when: Condition = always) -> Mistake:
    """The handler gets these arguments in place of those that were sent."""
    return around(lambda call, run: run(sent(call, **arguments(call)) if when(call) else call))


def maps(argument: str, change: Callable[[Any], Any]) -> Mistake:
    """The handler gets the argument, if it was sent, after this change."""
    return rewrites(lambda call: {argument: change(call.arguments[argument])}, lambda call: argument in call.arguments)


def ignores(argument: str, when: Condition = always) -> Mistake:
    def wrapper(call: Call, run: Run) -> Result:
        if when(call):
            call.arguments = {name: value for name, value in call.arguments.items() if name != argument}
        return run(call)

    return around(wrapper)


def defaults(**arguments: Any) -> Mistake:
    return rewrites(lambda call: arguments | call.arguments)


def edits(fields: Callable[[Call, Result], Json]) -> Mistake:
    """The result has these fields in place of its own."""

    def wrapper(call: Call, run: Run) -> Result:
        result = run(call)
        return result | fields(call, result)

    return around(wrapper)


def says(**fields: Any) -> Mistake:
    return edits(lambda call, result: fields)


def shows(field: str, change: Callable[[Any], Any]) -> Mistake:
    """The result has the field, unless it is null, after this change."""
    return edits(lambda call, result: {} if result[field] is None else {field: change(result[field])})


def then(effect: Callable[[Call], object], when: Condition = always) -> Mistake:
    """A successful call also has this effect."""

    def wrapper(call: Call, run: Run) -> Result:
        result = run(call)
        if when(call):
            effect(call)
        return result

    return around(wrapper)


def later(effect: Callable[[Call], object], when: Condition = always) -> Mistake:
    """The call, even if it is then refused, leaves this effect to a background task."""
    return first(lambda call: call.cloud.clock.after(LATE_SECONDS, lambda: effect(call)), when)


def first(effect: Callable[[Call], object], when: Condition = always) -> Mistake:
    def wrapper(call: Call, run: Run) -> Result:
        if when(call):
            effect(call)
        return run(call)

    return around(wrapper)


def refuses(when: Condition) -> Mistake:
    def check(call: Call) -> None:
        if when(call):
            raise invalid("The request exceeds a limit, or is not supported.")

    return first(check)


def crashes(when: Condition = always) -> Mistake:
    def crash(call: Call) -> None:
        raise Refusal("INTERNAL_ERROR", "Internal server error.", status=500)

    return first(crash, when)


def overlooks(code: str, instead: Wrapper, when: Condition = always) -> Mistake:
    """Where the handler would refuse with this code, the call goes on."""

    def wrapper(call: Call, run: Run) -> Result:
        try:
            return run(call)
        except Refusal as refusal:
            if refusal.code != code or not when(call):
                raise
        return instead(call, run)

    return around(wrapper)


def chooses(**choices: Any) -> Mistake:
    """The handler runs with other choices, which may be illegal."""

    def wrapper(call: Call, run: Run) -> Result:
        with swapped(call.cloud, choices=replace(call.cloud.choices, **choices)):
            return run(call)

    return around(wrapper)


def holds(count: int, *, of: int) -> Mistake:
    """A page or chunk whose limit is `of` holds `count`, whatever share the dialect chose."""
    share = (count + 0.5) / of
    return chooses(page_share=share, chunk_share=share)


FULL_SIZE = chooses(page_share=1.0, chunk_share=1.0)
"""Keeps a dialect's short pages and chunks from hiding a wrong size."""


def races(unchecked: Wrapper, *shared: str) -> Mistake:
    """Check, then act: while a call is unanswered, another with the same `shared` arguments goes unchecked.

    A client that waits for each reply never meets it.
    """

    def plant(cloud: Cloud, tool: str) -> None:
        unanswered: dict[str, float] = {}

        def wrapper(call: Call, run: Run) -> Result:
            key, now = repr([call.arguments.get(name) for name in ("projectId", *shared)]), time.monotonic()
            for answered in [each for each, until in unanswered.items() if until <= now]:
                del unanswered[answered]
            if key in unanswered:
                call.delay += RACE_SECONDS
                return unchecked(call, run)
            result = run(call)
            unanswered[key] = now + RACE_SECONDS
            call.delay += RACE_SECONDS
            return result

        around(wrapper)(cloud, tool)

    return plant
