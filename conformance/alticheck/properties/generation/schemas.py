"""A server's input schema against the contract: where it is stricter, and where it is looser."""

from collections.abc import Iterator, Sequence

from alticheck.properties.generation import rules
from alticheck.properties.generation.declared import Declared
from alticheck_contract import Tool
from alticheck_contract import arguments as stated
from alticheck_contract.arguments import Schema

_HEX = "0123456789abcdef" * 4
_FORMS = {
    stated.UUID["pattern"]: (
        "a UUID",
        ["5f0c9a52-3b1e-4c7d-9a86-2e4b7d1c0f63", "019a4f52-3b1e-7c7d-9a86-2e4b7d1c0f63"],
    ),
    stated.SHA256["pattern"]: ("a SHA-256 hash", [_HEX, _HEX.upper(), f"sha256:{_HEX}"]),
    stated.COMMIT_HASH["pattern"]: ("a commit hash", [_HEX[:40]]),
    stated.NUMERIC["pattern"]: ("a numeric string", ["1234567"]),
}
_SIZES = (*rules.LOWER, *rules.UPPER)
_STARTS = ("offset", "bodyOffset", "page", "generation", "expectedGeneration")


def ruled_out(tool: Tool, declared: Declared) -> Iterator[str]:
    """What the contract explicitly allows, and the schema does not."""
    for name, schema in tool.input_schema["properties"].items():
        if "null" in schema.get("type", ()) and not declared.admits(name, None):
            yield f"null as `{name}`"
        if not schema or rules.has_open_type(tool, name):
            continue
        kind = schema["type"][0] if isinstance(schema["type"], list) else schema["type"]
        if not declared.takes_type((name,), kind):
            yield f"`{name}` of type {kind}"
            continue
        for what, samples in _allowed(tool, name, schema):
            if not any(declared.admits(name, each) for each in samples):
                yield f"{what} as `{name}`"
        for keyword, size in (rules.notes_on(tool, name).sizes or dict(_allowed_sizes(tool, name, schema))).items():
            if not _takes_size(declared, name, keyword, size):
                yield _sized(name, keyword, size)


def left_open(tool: Tool, declared: Declared) -> Iterator[str]:
    """What a clause rules out, and the schema does not. The server may refuse it all the same."""
    listed = {name: schema for name, schema in tool.input_schema["properties"].items() if declared.lists(name)}
    if listed and not declared.is_closed:
        yield "unknown arguments"
    for name, schema in listed.items():
        if name in tool.input_schema["required"] and not declared.requires(name):
            yield f"a call without `{name}`"
        for keyword in (keyword for keyword in schema if rules.stating(tool, name, keyword) in rules.VALUES):
            if keyword in _SIZES:
                size = schema[keyword] + (1 if keyword in rules.UPPER else -1)
                if _takes_size(declared, name, keyword, size):
                    yield _sized(name, keyword, size)
            elif keyword != "type" and declared.admits(name, "any text?"):
                yield f"any text as `{name}`"


def _allowed(tool: Tool, name: str, schema: Schema) -> Iterator[tuple[str, Sequence[object]]]:
    """Where a form is partly open, there are several samples, and one of them is enough."""
    for value in schema.get("enum", ()):
        yield f"`{value}`", [value]
    if schema["type"] == "boolean":
        yield from (("true", [True]), ("false", [False]))
    if schema.get("pattern") in _FORMS:
        yield _FORMS[schema["pattern"]]
    for what, sample in rules.notes_on(tool, name).samples.items():
        yield what, [sample]


def _allowed_sizes(tool: Tool, name: str, schema: Schema) -> Iterator[tuple[str, int]]:
    for keyword in (keyword for keyword in schema if keyword in _SIZES):
        rule = rules.stating(tool, name, keyword)
        # An id or a URL is refused when it is empty, which does not make one character enough.
        is_range = rule in rules.VALUES and name != "branch"
        is_start = keyword == "minimum" and name in _STARTS
        if is_range or is_start or rules.takes_at(tool, name, keyword):
            yield keyword, schema[keyword]


def _takes_size(declared: Declared, name: str, keyword: str, size: int) -> bool:
    if keyword.endswith("Items"):
        return declared.takes_items(name, size)
    if keyword.endswith("Length"):
        return any(declared.admits(name, letter * size) for letter in "a0")
    return declared.admits(name, size)


def _sized(name: str, keyword: str, size: int) -> str:
    measure = (
        "with an item count of" if keyword.endswith("Items") else "of length" if keyword.endswith("Length") else "="
    )
    return f"`{name}` {measure} {size:,}"
