"""What a file of checks imports."""

from alticheck.calls.connection import OMIT, Connection
from alticheck.calls.reply import Reply
from alticheck.control import Control
from alticheck.outcomes import Blocked, NoFixture, Untested, Violation
from alticheck.runner.marks import checks, checks_together
from alticheck.session import Session
from alticheck.workspace.files import Project
from alticheck.workspace.people import People
from alticheck.workspace.recipes import ValidCall
from alticheck.workspace.scratch import Scratch

__all__ = [
    "OMIT",
    "Blocked",
    "Connection",
    "Control",
    "NoFixture",
    "People",
    "Project",
    "Reply",
    "Scratch",
    "Session",
    "Untested",
    "ValidCall",
    "Violation",
    "checks",
    "checks_together",
]
