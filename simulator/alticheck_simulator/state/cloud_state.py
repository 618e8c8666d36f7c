"""The part of a Cloud that tools read and change."""

from collections.abc import Callable

from alticheck_simulator.state.choices import Choices
from alticheck_simulator.state.clock import Clock
from alticheck_simulator.state.hooks import Hook
from alticheck_simulator.state.journal import Journal
from alticheck_simulator.state.model import Project
from alticheck_simulator.state.world import World

_UNSERVED = "http://simulator.invalid"


class CloudState:
    """`Cloud` sets these fields, and adds the tools, the pipeline and the presenter."""

    seed: int
    base_url: str = _UNSERVED
    """Where the web pages are, once the Cloud is served."""
    choices: Choices
    clock: Clock
    world: World
    journal: Journal

    @property
    def on_http(self) -> bool:
        return self.base_url != _UNSERVED

    def raise_generation(self, project: Project) -> None:
        project.generation += 1
        on_generation_rise.run(self, project)

    def transition(self, seconds: float, action: Callable[[], object]) -> None:
        """Finish a change later, as slowly as the choices say."""
        self.clock.after(seconds * self.choices.slowness, action)


on_generation_rise: Hook[[CloudState, Project], None] = Hook()
