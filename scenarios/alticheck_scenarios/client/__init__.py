"""Scenarios for a client, a file per topic of the contract."""
