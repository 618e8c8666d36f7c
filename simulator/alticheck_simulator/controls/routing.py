"""The control API: its routes are declared with `@control`, and its OpenAPI document follows from them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, get_type_hints
from urllib.parse import parse_qsl, unquote

import msgspec

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.state.hooks import discover
from alticheck_simulator.state.refusals import ControlError, Json, Refusal

Handler = TypeVar("Handler", bound=Callable[..., Any])

_PARAMETER = re.compile(r"\{(\w+)\}")


class Body(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """The base of request bodies, queries and replies."""


class Problem(Body):
    error: str


@dataclass(frozen=True)
class Route:
    control: str | None
    method: str
    path: str
    handler: Callable[..., Any]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(_PARAMETER.sub("([^/]+)", self.path))

    @cached_property
    def types(self) -> dict[str, Any]:
        """The types of `body`, `query` and `return`, as far as the handler has them."""
        hints = get_type_hints(self.handler)
        return {
            name: hints[name] for name in ("body", "query", "return") if hints.get(name, type(None)) is not type(None)
        }


ROUTES: list[Route] = []


def control(name: str | None, route: str) -> Callable[[Handler], Handler]:
    """Declare a route of the control `name`, such as "PUT /projects/{id}/nda".

    The handler gets the Cloud, the path's parameters in order, and `body` and `query` if it names them.
    """
    method, path = route.split()

    def declare(handler: Handler) -> Handler:
        ROUTES.append(Route(name, method, path, handler))
        return handler

    return declare


def dispatch(cloud: Cloud, method: str, target: str, body: bytes) -> tuple[int, Any]:
    """Carry out one request, and give its status and JSON."""
    discover("controls")
    path, _, query = target.partition("?")
    try:
        route, parameters = _route(method.upper(), path)
        inputs = _inputs(route, query, body)
        with cloud.turn():
            answer = route.handler(cloud, *parameters, **inputs)
            if route.method != "GET":
                cloud.journal.record("control", cloud.clock.now, control=route.control, method=route.method, path=path)
            return 200, {} if answer is None else msgspec.to_builtins(answer)
    except ControlError as error:
        return error.status, {"error": str(error)}
    except Refusal as refusal:
        return 400, {"error": str(refusal)}


def _route(method: str, path: str) -> tuple[Route, list[str]]:
    for route in ROUTES:
        if route.method == method and (found := route.pattern.fullmatch(path)):
            return route, [unquote(each) for each in found.groups()]
    if methods := methods_at(path):
        raise ControlError(f"this route takes {' or '.join(methods)}", 405)
    raise ControlError(f"there is no route {path[:100]!r}", 404)


def methods_at(path: str) -> list[str]:
    return [route.method for route in ROUTES if route.pattern.fullmatch(path)]


def _inputs(route: Route, query: str, body: bytes) -> dict[str, Any]:
    inputs = {}
    try:
        if "body" in route.types:
            inputs["body"] = msgspec.json.decode(body or b"{}", type=route.types["body"])
        if "query" in route.types:
            fields = dict(parse_qsl(query, keep_blank_values=True))
            inputs["query"] = msgspec.convert(fields, route.types["query"], strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ControlError(str(error)[:500]) from None
    return inputs


def openapi() -> Json:
    bodies = list(dict.fromkeys([Problem, *(kind for route in ROUTES for kind in route.types.values())]))
    references, components = msgspec.json.schema_components(bodies, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(bodies, references, strict=True))
    paths: dict[str, Json] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas, components)
    return {
        "openapi": "3.1.0",
        "info": {"title": "alticheck control API", "version": "1"},
        "security": [{"controlToken": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"controlToken": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, schemas: dict[Any, Json], components: Json) -> Json:
    def content(kind: Any) -> Json:
        return {"content": {"application/json": {"schema": schemas.get(kind, {"type": "object"})}}}

    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in _PARAMETER.findall(route.path)
    ]
    if query := route.types.get("query"):
        fields = components[schemas[query]["$ref"].rpartition("/")[2]]["properties"]
        parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
    return {
        "summary": route.handler.__doc__ or route.handler.__name__.replace("_", " ").capitalize(),
        "tags": [route.control or "discovery"],
        "parameters": parameters,
        **({"requestBody": content(route.types["body"])} if "body" in route.types else {}),
        "responses": {
            "200": {"description": "Done.", **content(route.types.get("return"))},
            "4XX": {"description": "Refused, with nothing changed.", **content(Problem)},
        },
    }
