"""Helpers that let a check read like its clause: a file per topic, each with its fields and its valid calls."""
