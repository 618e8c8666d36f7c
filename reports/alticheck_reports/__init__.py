"""The result format, its renderers, baselines and diffs."""
