"""Estimates, jobs and artifacts."""
