"""What a check can ask for."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial

import pytest

from alticheck.calls.record import Record
from alticheck.outcomes import Blocked, StartOver, Untested
from alticheck.resources.control import Control
from alticheck.resources.existing import readable_project
from alticheck.resources.files import Project
from alticheck.resources.people import People, Person
from alticheck.resources.scratch import Scratch
from alticheck.resources.session import Session
from alticheck.runner.worker import WORKER
from alticheck.topics.ai.driver import can_make_accounts
from alticheck.topics.files import settings
from alticheck.topics.valid_calls import ReusableCall, ValidCall, valid_call
from alticheck_contract import Tool


@pytest.fixture(scope="session")
def session(pytestconfig: pytest.Config) -> Session:
    return pytestconfig.stash[WORKER].session


@pytest.fixture(scope="session")
def scratch(session: Session) -> Scratch:
    return session.kept(Scratch)


@pytest.fixture(autouse=True)
def _as_made_user(request: pytest.FixtureRequest, session: Session) -> Iterator[None]:
    """Rules across tools spend and remove the key of a user whom the run made, where it can make one.

    Some of them need the founder for every tool. If the founder will do for the others too, all share one spare call.
    A flawed `scope` may land in the user's `ide` settings, so the founder sends it too.
    """
    tool = request.getfixturevalue("tool") if "tool" in request.fixturenames else None
    uses_key = isinstance(tool, Tool) and tool.scope in ("ai.infer", "ai.credentials.write")
    case, people = request.config.stash[WORKER].cases[request.node.nodeid], session.kept(People)
    shares = case.cuts_across or (not case.spec.verifies and "spare" in request.fixturenames)
    as_founder = (uses_key and can_make_accounts(session)) or (shares and people.can_use_own_organization)
    varies_scope = isinstance(tool, Tool) and tool.short == settings.UPDATE and case.id.startswith("arguments/")
    with people.as_founder() if as_founder or (varies_scope and people.can_found) else nullcontext():
        yield


@pytest.fixture(autouse=True)
def _tidying_a_fixture(session: Session) -> Iterator[None]:
    yield
    record, session.record = session.record, Record(session.record.check_id)  # a failure shows the check's own calls
    with suppress(Blocked, Untested, StartOver, AssertionError):
        settings.tidy_fixture(session)
    session.record = record


@pytest.fixture
def people(session: Session) -> People:
    return session.kept(People)


@pytest.fixture(scope="session")
def control(session: Session) -> Control:
    return session.control


@pytest.fixture
def project(scratch: Scratch) -> Project:
    """A scratch project that other checks have used before: it may hold their files and settings."""
    return scratch.shared()


@pytest.fixture
def fresh_project(scratch: Scratch) -> Project:
    """A scratch project for this check alone."""
    return scratch.fresh()


@pytest.fixture
def call(session: Session, tool: Tool) -> ValidCall:
    """A valid call of `tool`, not yet sent."""
    return valid_call(session, tool)


@pytest.fixture
def spare(session: Session, tool: Tool) -> ValidCall:
    """A valid call of `tool` whose control has succeeded, to be sent only with a flaw."""
    return session.kept(ReusableCall).of(tool)


@pytest.fixture
def take(session: Session, tool: Tool) -> Callable[[], ValidCall]:
    """Gives a valid call of `tool` whose control has succeeded, to be used up."""
    return partial(session.kept(ReusableCall).take, tool)


@pytest.fixture
def founder(session: Session) -> Iterator[Person]:
    """The check acts as the owner of an organization that the run made. Name it before the fixtures that it affects."""
    with session.kept(People).as_founder() as person:
        yield person


@pytest.fixture
def existing_project(session: Session) -> Project:
    return readable_project(session)
