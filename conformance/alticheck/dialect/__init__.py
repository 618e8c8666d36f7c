"""Finds values in replies whose field names the contract leaves open."""

from alticheck.dialect.fields import Field, stated
from alticheck.dialect.nodes import Dialect, Node

__all__ = ["Dialect", "Field", "Node", "stated"]
