"""The diagnostics history."""
