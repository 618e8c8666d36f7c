"""The runtime's lifecycle and status."""
