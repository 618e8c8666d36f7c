"""Runs the suite against source mutants of the simulator's tools: `python -m tools.mutants --help`."""
