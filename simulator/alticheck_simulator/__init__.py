"""An in-memory Altifigence Cloud."""

from alticheck_simulator.choices import Choices
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.refusals import Dropped, Refusal

__all__ = ["Choices", "Cloud", "Dropped", "Refusal"]
