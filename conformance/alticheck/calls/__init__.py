"""The path that every tool call takes: guard, pace, wire, audit, transcript."""
