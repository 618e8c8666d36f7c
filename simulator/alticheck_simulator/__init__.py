"""An in-memory Altifigence Cloud."""

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.state.choices import Choices
from alticheck_simulator.state.refusals import Dropped, Refusal

__all__ = ["Choices", "Cloud", "Dropped", "Refusal"]
