"""Runs the checks on pytest and turns what they raise into verdicts."""
