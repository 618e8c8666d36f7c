"""Terminals and activity."""
