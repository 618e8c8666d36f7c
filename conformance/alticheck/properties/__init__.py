"""Property suites: generated arguments, state machines and races."""
