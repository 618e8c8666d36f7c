"""What a modifier puts around a Cloud's transports."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.responses import Response

Forward = Callable[["Request"], Awaitable["Response"]]
Middleware = Callable[["Request", Forward], Awaitable["Response"]]


@dataclass
class Wrapping:
    """A state of the world. It is read once, when serving begins."""

    around_mcp: list[Middleware] = field(default_factory=list)
    """Around the HTTP endpoint."""
    before_stdio: list[Callable[[], object]] = field(default_factory=list)
