"""Validation against a JSON Schema that a server sent, and that is therefore not trusted.

`jsonschema-rs` decides whether each value is valid. `jsonschema` judges the schema itself and words the failures.
"""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import jsonschema_rs
from jsonschema_rs import ValidationError, ValidationErrorKind

from alticheck.protocol.references import Runaway, objects, require_bounded
from alticheck.targets.jsonrpc import encode, nests_deeper_than

MAX_FLAWS = 3

_EXPLAIN_FULLY_BELOW = 64 * 1024
_EXPLAIN_REFS_TO_DEPTH = 8
_BACKTRACK_UP_TO = 4096
_LINEAR = jsonschema_rs.RegexOptions()
_BACKTRACKING = jsonschema_rs.FancyRegexOptions(backtrack_limit=20_000)
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
# Explaining a recursive schema's branches can take time exponential in the depth.
_TOO_DEEP: list[tuple[list[str | int], str]] = [([], "breaks the schema, and nests too deeply to say where")]
_NO_VERDICT = (
    ValidationErrorKind.BacktrackLimitExceeded,
    ValidationErrorKind.RegexEngineFailure,
    ValidationErrorKind.ContentEncoding,
    ValidationErrorKind.ContentMediaType,
)
# Private-use stand-ins keep each string's length, and keep different strings different.
_STAND_INS = {surrogate: 0xF0000 + surrogate for surrogate in range(0xD800, 0xE000)}
_RESPELLINGS = {r"\0": r"\x00", "[^]": r"[\s\S]", r"\w-": r"\w\-", r"\d-": r"\d\-", r"\s-": r"\s\-"}
_RESPELLABLE = re.compile(r"\\[wds]-|\[\^\]|\\.")


class Schema:
    """A compiled schema. Nothing is ever fetched, and `format` is only an annotation."""

    def __init__(self, document: Any, revision: str | None = None) -> None:
        self.problem: str | None = None
        """Why the schema cannot be used. Such a schema finds no flaws."""
        self.remote = False
        """The problem is a `$ref` to another document."""
        self._malformed = False
        self._document = document
        self._validator: jsonschema_rs.Validator | None = None
        self._compile(document)
        if self.problem and revision == "2025-06-18" and isinstance(document, dict) and self.invalid:
            # That revision names no default dialect, and its SDKs wrote draft 7.
            older = Schema({"$schema": _DRAFT_7, **document})
            if not older.invalid:
                vars(self).update(vars(older))

    @cached_property
    def invalid(self) -> str | None:
        """How the schema breaks JSON Schema itself. Other problems only keep the harness from using it."""
        from alticheck.protocol.wording import metaschema_flaw

        if isinstance(self._document, dict) and (flaw := metaschema_flaw(self._document)):
            return f"it is not valid JSON Schema {_first_line(flaw)}"
        return self.problem if self._malformed else None

    def accepts(self, value: object) -> bool:
        return not self._failures(value)

    def flaws(self, value: object) -> list[str]:
        """Where the value breaks the schema, by path and keyword. The value is never quoted."""
        found = self._failures(value)
        if found and found != _TOO_DEEP and isinstance(self._document, dict):
            from alticheck.protocol.wording import failures

            found = failures(self._document, value, 10 * MAX_FLAWS, _matches) or found
        return list(dict.fromkeys(f"{self._path(path)} {words}" for path, words in found))[:MAX_FLAWS]

    def _failures(self, value: Any) -> list[tuple[list[str | int], str]]:
        try:
            if self._validator is None or self._validator.is_valid(value):
                return []
            if "$ref" in self._declared_names and nests_deeper_than(_EXPLAIN_REFS_TO_DEPTH, value):
                return _TOO_DEEP
            errors = [each for each in _errors(self._validator, value) if not isinstance(each.kind, _NO_VERDICT)]
        except UnicodeEncodeError:
            return self._failures(_without_surrogates(value))
        return [(each.instance_path, f"breaks `{_keyword(each)}`") for each in errors]

    def _compile(self, document: object) -> None:
        if not isinstance(document, dict | bool):
            self.problem, self._malformed = "it is not a JSON Schema object", True
            return
        try:
            require_bounded(document)
            self._validator = _tolerant_validator(_without_surrogates(document))
        except ValidationError as error:
            self._explain(error)
        except (Runaway, ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
            self.problem = f"it cannot be used: {_first_line(str(error))}"

    def _explain(self, error: ValidationError) -> None:
        message = _first_line(error.message)
        if "is not present in a registry" in message:
            self.remote = True
            address = message.split("'")[1].partition("?")[0]
            self.problem = f"it has a remote $ref, which is never fetched: {address}"
        elif message.startswith("Unknown meta-schema"):
            self.problem = f"its dialect is not supported: {message.partition('. ')[0]}"
        elif _is_regex_error(error):
            self.problem = f"it has a regular expression that cannot be used: {message}"
        else:
            self._malformed = True
            where = "/".join(map(str, error.instance_path))
            self.problem = f"it is not valid JSON Schema at #/{where}: {message}"

    @cached_property
    def _declared_names(self) -> set[str]:
        return {name for node in objects(self._document) for name in node}

    def _path(self, steps: Sequence[str | int]) -> str:
        """A key that the schema does not name may be a user's data, such as a file name."""
        return "$" + "".join(
            f"[{step}]" if isinstance(step, int) else f".{step}" if step in self._declared_names else ".*"
            for step in steps
        )


def _errors(validator: jsonschema_rs.Validator, value: Any) -> list[ValidationError]:
    """All errors in a small value, and the first in a large one."""
    if len(encode(value)) < _EXPLAIN_FULLY_BELOW:
        return list(validator.iter_errors(value))
    try:
        validator.validate(value)
    except ValidationError as first:
        return [first]
    return []


def _keyword(error: ValidationError) -> str:
    return "pattern" if isinstance(error.kind, ValidationErrorKind.Custom) else error.kind.name


def _matches(pattern: str, value: object) -> bool:
    return Schema({"pattern": pattern}).accepts(value)


def _refuse_to_fetch(uri: str) -> NoReturn:
    raise LookupError(uri)


def _validator(
    document: Any, engine: "jsonschema_rs.PatternOptionsType", keywords: dict[str, Any] | None = None
) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(
        document, retriever=_refuse_to_fetch, validate_formats=False, pattern_options=engine, keywords=keywords
    )


def _tolerant_validator(document: Any) -> jsonschema_rs.Validator:
    try:
        return _validator(document, _LINEAR)
    except ValidationError as error:
        if not _is_regex_error(error):
            raise
        return _validator(document, _BACKTRACKING, {"pattern": _EcmaPattern})


def _is_regex_error(error: ValidationError) -> bool:
    return isinstance(error.kind, ValidationErrorKind.Format) and error.kind.format == "regex"


class _EcmaPattern:
    """`pattern`, for a schema with an expression that the linear-time engine refuses.

    It is respelt if that helps. If it needs backtracking, it judges only short strings, and otherwise none.
    """

    def __init__(self, parent_schema: object, value: str, schema_path: list[str | int]) -> None:
        respelt = _RESPELLABLE.sub(lambda found: _RESPELLINGS.get(found[0], found[0]), value)
        self._linear = _pattern_validator(respelt, _LINEAR)
        self._for_short = self._linear or _pattern_validator(respelt, _BACKTRACKING)

    def validate(self, instance: object) -> None:
        if not isinstance(instance, str):
            return
        validator = self._for_short if len(instance) <= _BACKTRACK_UP_TO else self._linear
        errors = validator.iter_errors(instance.translate(_STAND_INS)) if validator else ()
        if any(not isinstance(error.kind, _NO_VERDICT) for error in errors):
            raise ValueError("no match")


def _pattern_validator(pattern: str, engine: "jsonschema_rs.PatternOptionsType") -> jsonschema_rs.Validator | None:
    try:
        return _validator({"pattern": pattern}, engine)
    except ValidationError:
        return None


def _without_surrogates(value: object) -> Any:
    return json.loads(json.dumps(value, ensure_ascii=False).translate(_STAND_INS))


def _first_line(text: str) -> str:
    return text.partition("\n")[0][:300]
