"""The error that ends a command with one line and exit code 2."""


class NoVerdict(Exception):
    """Bad usage, bad input or an unusable target. The message names the cause."""
