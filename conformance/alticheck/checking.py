"""What a file of checks imports."""

from alticheck.calls.caller import OMIT
from alticheck.calls.reply import Reply
from alticheck.dialect import Field, kinds, stated
from alticheck.marks import checks, checks_each, checks_together
from alticheck.outcomes import Blocked, NoFixture, Untested, Violation
from alticheck.resources.control import Control
from alticheck.resources.files import Project
from alticheck.resources.people import People
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Connection, Session
from alticheck.topics.refusals import assert_refused
from alticheck.topics.valid_calls import ReusableCall, ValidCall

__all__ = [
    "OMIT",
    "Blocked",
    "Connection",
    "Control",
    "Field",
    "NoFixture",
    "People",
    "Project",
    "Reply",
    "ReusableCall",
    "Scratch",
    "Session",
    "Untested",
    "ValidCall",
    "Violation",
    "assert_refused",
    "checks",
    "checks_each",
    "checks_together",
    "kinds",
    "stated",
]
