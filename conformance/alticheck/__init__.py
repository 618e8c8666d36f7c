"""The conformance harness for the Altifigence Cloud MCP contract."""

__version__ = "0.1.0"
