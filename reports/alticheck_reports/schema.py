"""The JSON Schema of `report.json`, made from the model. `alticheck report --schema` prints it."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise

import msgspec

from alticheck_reports import model


def render() -> str:
    schema = msgspec.json.schema(model.Report)
    for struct, field, text in _field_docs():
        stored = getattr(model, struct)
        key = stored.__struct_encode_fields__[stored.__struct_fields__.index(field)]
        schema["$defs"][struct]["properties"][key]["description"] = text
    report = schema["$defs"]["Report"]
    report["properties"]["format"] = {"const": model.FORMAT}
    report["required"].insert(0, "format")
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "alticheck report"}
    return json.dumps(head | schema, indent=2, ensure_ascii=False) + "\n"


def _field_docs() -> Iterator[tuple[str, str, str]]:
    """Python keeps no docstring of a field, so they are read from the source."""
    for struct in ast.parse(inspect.getsource(model)).body:
        if isinstance(struct, ast.ClassDef):
            for pair in pairwise(struct.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                        yield struct.name, field, text
