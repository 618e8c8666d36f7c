"""Changing files and settings."""
