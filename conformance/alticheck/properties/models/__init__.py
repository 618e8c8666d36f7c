"""The state machines, each with a small model of its topic."""
