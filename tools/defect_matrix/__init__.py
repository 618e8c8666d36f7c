"""Runs the suite against each planted defect: `python -m tools.defect_matrix --help`."""
