"""The error for a report or baseline that cannot be used."""


class BadFile(Exception):
    """The message is one line: the file, the line where that is known, and the cause."""
