"""How modules add themselves to the simulator without being imported by name."""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Generic, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Answer = TypeVar("Answer")


class Hook(Generic[Parameters, Answer]):
    """A decorator that collects functions, to be run in the order of their modules' names."""

    def __init__(self) -> None:
        self._functions: list[Callable[Parameters, Answer]] = []

    def __call__(self, function: Callable[Parameters, Answer]) -> Callable[Parameters, Answer]:
        self._functions.append(function)
        self._functions.sort(key=lambda each: each.__module__)
        return function

    def run(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> list[Answer]:
        return [function(*args, **kwargs) for function in self._functions]


@cache
def discover(package: str) -> None:
    """Import each module of one of the simulator's packages, so that its decorators run."""
    parent = import_module(f"alticheck_simulator.{package}")
    for module in pkgutil.iter_modules(parent.__path__):
        import_module(f"{parent.__name__}.{module.name}")
