"""Values from schemathesis, made once for each distinct argument schema. Nothing is sent from here."""

import json
import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alticheck_contract.arguments import Schema

if TYPE_CHECKING:
    from schemathesis import APIOperation, Case

_FUZZED_AT_ONCE = 12


def boundary_values(schema: Schema) -> list[object]:
    """Valid values at each bound, and invalid ones for each keyword. They are the same in every run."""
    return _boundary_values(json.dumps(schema))


def fuzzed_values(schema: Schema, seed: int) -> list[object]:
    """A few random values, valid and invalid, which the seed decides."""
    return _fuzzed_values(json.dumps(schema), seed)


@cache
def _boundary_values(schema: str) -> list[object]:
    from schemathesis import GenerationMode

    operation = _operation(schema)
    api = operation.schema
    cases = api.iter_coverage_cases(
        operation, generation_modes=list(GenerationMode), generation_config=api.config.generation
    )
    return _bodies(list(cases))


@cache
def _fuzzed_values(schema: str, number: int) -> list[object]:
    from hypothesis import HealthCheck, Phase, given, seed, settings
    from schemathesis import GenerationMode

    cases: list[Case[Any]] = []
    drawing = settings(
        database=None,
        deadline=None,
        max_examples=_FUZZED_AT_ONCE,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )

    def keep(case: "Case[Any]") -> None:
        cases.append(case)

    operation = _operation(schema)
    strategy = operation.as_strategy(GenerationMode.NEGATIVE) | operation.as_strategy(GenerationMode.POSITIVE)
    seed(number)(drawing(given(strategy)(keep)))()
    return _bodies(cases)


@cache
def _operation(schema: str) -> "APIOperation[Any, Any, Any, Any]":
    """schemathesis knows no MCP, so the schema poses as a request body."""
    import schemathesis
    from hypothesis.configuration import set_hypothesis_home_dir

    # By default Hypothesis caches in the user's folder. Its character tables take over a second to build anew.
    set_hypothesis_home_dir(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "alticheck")
    body = {"required": True, "content": {"application/json": {"schema": json.loads(schema)}}}
    document = {
        "openapi": "3.1.0",
        "info": {"title": "arguments", "version": "1"},
        "paths": {"/": {"post": {"requestBody": body, "responses": {"200": {"description": "unused"}}}}},
    }
    return schemathesis.openapi.from_dict(document, config=schemathesis.Config())["/"]["POST"]


def _bodies(cases: list["Case[Any]"]) -> list[object]:
    """The distinct bodies that are JSON in UTF-8: some cases have none, or raw bytes."""
    distinct: dict[bytes, object] = {}
    for case in cases:
        try:
            distinct[json.dumps(case.body, allow_nan=False, ensure_ascii=False).encode()] = case.body
        except (TypeError, ValueError):
            continue
    return list(distinct.values())
