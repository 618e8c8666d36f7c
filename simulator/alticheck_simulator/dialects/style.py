"""The choices that a seed makes."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar, get_args

from alticheck_simulator.dialects import synonyms
from alticheck_simulator.state.choices import Choices

Option = TypeVar("Option")

Nesting = Literal["plain", "flat", "grouped"]
Extras = Literal["none", "beside", "meta"]
Results = Literal["both", "structured", "text"]
Envelope = Literal["text", "json", "structured", "json-rpc", "http"]
Codes = Literal["UPPER_SNAKE", "lower_snake", "cloud_prefixed", "PascalCase", "coarse"]
Start = Literal["empty", "files", "committed"]


def pick(seed: int, point: str, options: Sequence[Option]) -> Option:
    """Each point draws for itself, so that a new point leaves a seed's other choices as they were."""
    return random.Random(f"{seed} {point}").choice(options)


@dataclass(frozen=True)
class Style:
    seed: int
    snake_case: bool
    nesting: Nesting
    wrapper: str | None
    extras: Extras
    results: Results
    output_schemas: bool
    envelope: Envelope
    error_wrapper: str | None
    error_keys: tuple[str, str]
    codes: Codes
    terse_messages: bool
    first_generation: int
    workspace_delay: float
    start: Start
    dearest_first: bool
    progress: dict[str, str]
    changes: dict[str, str]
    receipts: dict[str, str]
    severities: dict[str, str]
    choices: Choices

    def name(self, meaning: str, options: Sequence[str] = ()) -> str:
        """This dialect's name for a meaning in the table, or one of `options`."""
        return self.spell(pick(self.seed, meaning, options or synonyms.SYNONYMS[meaning]))

    def spell(self, name: str) -> str:
        if not self.snake_case or name in synonyms.KEPT:
            return name
        return re.sub("(?<=[a-z0-9])([A-Z]+)", r"_\1", name.replace("MiB", "Mib")).lower()


def draw(seed: int) -> Style:
    def one(point: str, *options: Option) -> Option:
        return pick(seed, point, options)

    results: Results = one("results", *get_args(Results))
    envelope: Envelope = one("envelope", *get_args(Envelope))
    workspace = one("workspace", "ready", "ready", "delayed", "provision-first")
    # SDK clients hold structured content against the output schema, an error's too.
    may_have_schemas = results != "text" and envelope != "structured"
    return Style(
        seed=seed,
        snake_case=one("snake case", False, False, True),
        nesting=one("nesting", *get_args(Nesting)),
        wrapper=one("wrapper", None, None, "data", "result"),
        extras=one("extras", *get_args(Extras)),
        results=results,
        output_schemas=may_have_schemas and one("output schemas", True, True, False),
        envelope=envelope,
        error_wrapper=one("error wrapper", "error", None),
        error_keys=one("error keys", ("code", "message"), ("errorCode", "detail"), ("type", "description")),
        codes=one("codes", *get_args(Codes)),
        terse_messages=one("terse messages", False, True),
        first_generation=one("first generation", 1, 1, 2, 7, 1042),
        workspace_delay=0.25 if workspace == "delayed" else 0.0,
        start=one("start", *get_args(Start)),
        dearest_first=one("dearest first", False, True),
        progress=one("progress", *synonyms.PROGRESS),
        changes=one("changes", *synonyms.CHANGES),
        receipts=one("receipts", *synonyms.RECEIPTS),
        severities=one("severities", *synonyms.SEVERITIES),
        choices=Choices(
            page_share=one("pages", 1.0, 1.0, 0.6, 0.25),
            chunk_share=one("chunks", 1.0, 1.0, 0.75, 0.3),
            slowness=one("slowness", 0.0, 1.0, 3.0, 8.0),
            state_names=one("run states", *synonyms.RUN_STATES),
            provision_first=workspace == "provision-first",
            lifecycle_raises_generation=one("lifecycle generation", False, False, True),
            resumes_by_provision_id=one("resume id", False, True),
            jobs_need_runtime=one("jobs need runtime", False, True),
            tools_per_page=one("tools a page", 100, 25, 7),
            lists_unavailable_tools=one("unavailable tools", False, True),
            nda_settings_key=one("nda key", "nda", "ndaProtection", "confidentiality"),
        ),
    )
