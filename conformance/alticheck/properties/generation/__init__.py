"""Argument cases, generated from the tools' schemas."""
