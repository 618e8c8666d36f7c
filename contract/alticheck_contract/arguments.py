"""JSON Schemas of the arguments. They hold what the contract states and leave its open points open."""

from typing import Any

from alticheck_contract import limits

Schema = dict[str, Any]


def text(shortest: int | None = None, longest: int | None = None) -> Schema:
    return _present({"type": "string", "minLength": shortest, "maxLength": longest})


def integer(least: int, most: int | None = None) -> Schema:
    return _present({"type": "integer", "minimum": least, "maximum": most})


def array(items: Schema, fewest: int | None = None, most: int | None = None) -> Schema:
    return _present({"type": "array", "items": items, "minItems": fewest, "maxItems": most})


def matching(pattern: str) -> Schema:
    return {"type": "string", "pattern": f"^{pattern}$"}


def one_of(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


def nullable(schema: Schema) -> Schema:
    return {**schema, "type": [schema["type"], "null"]}


def record(properties: dict[str, Schema]) -> Schema:
    """A closed object. A name that ends in `?` is optional."""
    return {
        "type": "object",
        "properties": {name.removesuffix("?"): schema for name, schema in properties.items()},
        "required": [name for name in properties if not name.endswith("?")],
        "additionalProperties": False,
    }


def _present(schema: Schema) -> Schema:
    return {keyword: value for keyword, value in schema.items() if value is not None}


OPEN: Schema = {}
OBJECT: Schema = {"type": "object"}
BOOLEAN: Schema = {"type": "boolean"}
UUID = {**matching("[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"), "format": "uuid"}
SHA256 = matching("[0-9a-f]{64}")
COMMIT_HASH = matching("[0-9a-f]{40}")
NUMERIC = matching("[0-9]+")
NAME = text(1)
PATH = text(1)
CURSOR = text()
OFFSET = integer(0)
GIT_OFFSET = integer(0, limits.GIT_OFFSET_UNITS)
ENCODING = one_of("utf-8", "base64")
GIT_PROVIDER = one_of("github", "gitlab")
SETTINGS_SCOPE = one_of("ide", "project")
ROLE = one_of("owner", "editor", "viewer")
PROJECT_NAME = text(1, limits.PROJECT_NAME_CHARACTERS)
SLUG = text(1, limits.PROJECT_SLUG_CHARACTERS)
DESCRIPTION = text(longest=limits.PROJECT_DESCRIPTION_CHARACTERS)
STAGE_PATHS = array(PATH, 1, limits.STAGE_PATHS)

PROJECT = {"projectId": UUID}
WORKSPACE = {**PROJECT, "generation": integer(1)}
SNAPSHOT = {**WORKSPACE, "manifestVersion": SHA256}
LIFECYCLE = {**WORKSPACE, "operationId": UUID}
JOB = {**WORKSPACE, "jobId": UUID}
TERMINAL = {**WORKSPACE, "sessionId": NAME}
TERMINAL_SIZE = {"cols": integer(*limits.TERMINAL_COLUMNS), "rows": integer(*limits.TERMINAL_ROWS)}
MEMBER = {**PROJECT, "userId": NAME}
MEMBER_PAGE = {"limit?": integer(1, limits.MEMBER_PAGE_ITEMS), "after?": CURSOR}
AI_SLOT = {"provider": NAME, "expectedGeneration": integer(0)}
