"""Checks of a server, a file per topic of the contract."""
