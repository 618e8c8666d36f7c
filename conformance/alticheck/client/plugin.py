"""The `altifigence` fixture. Every pytest run loads this module, so it imports nothing more until a test asks."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from alticheck.client.simulation import Simulation

_SIMULATION: "pytest.StashKey[Simulation]" = pytest.StashKey()


@pytest.fixture
def altifigence(request: pytest.FixtureRequest) -> Iterator["Simulation"]:
    """A fresh simulator of Altifigence Cloud. The test fails if its client breaks a clause."""
    from alticheck.client.simulation import Simulation

    with Simulation() as simulation:
        request.node.stash[_SIMULATION] = simulation
        yield simulation
    del request.node.stash[_SIMULATION]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Judging here, and not in the fixture's teardown, makes a breach a failure and not an error."""
    yield
    if (simulation := item.stash.get(_SIMULATION, None)) and (finding := simulation.unjudged_finding()):
        pytest.fail(finding, pytrace=False)
