"""Seeded dialects: each is a correct server, as another team might have written it."""

from dataclasses import asdict, dataclass

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.dialects import behaviour
from alticheck_simulator.dialects.presenter import DialectPresenter
from alticheck_simulator.dialects.shapes import result_shape
from alticheck_simulator.dialects.style import Style, draw
from alticheck_simulator.engine.registry import DECLARED_TOOLS
from alticheck_simulator.state.hooks import discover
from alticheck_simulator.state.refusals import Json

__all__ = ["Dialect", "dialect"]


@dataclass(frozen=True)
class Dialect:
    """A modifier of a Cloud. It replaces the presenter and the choices, so it goes before those that change them."""

    style: Style

    def __call__(self, cloud: Cloud) -> None:
        cloud.choices = self.style.choices
        cloud.presenter = DialectPresenter(self.style)
        behaviour.reshape_arguments(cloud, self.style)
        behaviour.start_projects(cloud, self.style)
        behaviour.bound_git_pages(cloud)
        if self.style.dearest_first:
            behaviour.list_the_dearest_first(cloud)

    def describe(self) -> Json:
        """Every choice, and by tool the dialect's path of each field that it renames or moves, inside any wrapper."""
        discover("topics")
        tools = sorted(DECLARED_TOOLS.items())
        return {
            **asdict(self.style),
            "fields": {
                tool.contract.short: result_shape(self.style, tool.contract, tool.output_schema).renamings()
                for _, tool in tools
            },
            "arguments": {
                tool.contract.short: behaviour.argument_shape(self.style, tool).renamings(
                    f".{argument}", f".{argument}"
                )
                for name, tool in tools
                if (argument := behaviour.OPEN_ARGUMENTS.get(name))
            },
        }


def dialect(seed: int) -> Dialect:
    return Dialect(draw(seed))
