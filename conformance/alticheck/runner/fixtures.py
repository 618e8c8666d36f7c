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
from alticheck.topics.valid_calls import ReusableCall, ValidCall, declaration_of, valid_call
from alticheck_contract import Tool


@pytest.fixture(scope="session")
def session(pytestconfig: pytest.Config) -> Session:
    return pytestconfig.stash[WORKER].session


@pytest.fixture(scope="session")
def scratch(session: Session) -> Scratch:
    return session.kept(Scratch)


@pytest.fixture(autouse=True)
def _restore_fixture_settings(session: Session) -> Iterator[None]:
    yield
    record, session.record = session.record, Record(session.record.check_id)  # a failure shows the check's own calls
    with suppress(Blocked, Untested, StartOver, AssertionError):
        settings.tidy_fixture(session)
    session.record = record


@pytest.fixture
def founder(session: Session) -> Iterator[Person]:
    """The check acts as the founder: the owner of an organization that the run made."""
    with session.kept(People).as_founder() as person:
        yield person


@pytest.fixture
def ide_settings_owner(session: Session, tool: Tool) -> Iterator[None]:
    """If flawed arguments of `tool` can reach the caller's IDE settings, the founder sends them, where there is one."""
    people = session.kept(People)
    with people.as_founder() if declaration_of(tool).reaches_ide_settings and people.can_found else nullcontext():
        yield


@pytest.fixture
def _sender(request: pytest.FixtureRequest, session: Session, tool: Tool) -> Iterator[None]:
    """Where it can, the founder sends calls that use an AI key, to protect the caller's, and all spare calls.

    Some rules across tools need the founder, and one spare call serves all the rules only if they act as one user.
    """
    people = session.kept(People)
    uses_key = tool.scope in ("ai.infer", "ai.credentials.write") and can_make_accounts(session)
    shares = "spares" in request.fixturenames and people.can_use_own_organization
    with people.as_founder() if uses_key or shares else nullcontext():
        yield


@pytest.fixture
def _identity(request: pytest.FixtureRequest) -> None:
    """Sets up first the fixtures that say whom the check acts as, so that the order of its arguments is free."""
    for name in ("founder", "_sender"):
        if name in request.fixturenames:
            request.getfixturevalue(name)


@pytest.fixture
def people(session: Session, _identity: None) -> People:
    return session.kept(People)


@pytest.fixture(scope="session")
def control(session: Session) -> Control:
    return session.control


@pytest.fixture
def project(scratch: Scratch, _identity: None) -> Project:
    """A scratch project that other checks have used before: it may hold their files and settings."""
    return scratch.shared()


@pytest.fixture
def fresh_project(scratch: Scratch, _identity: None) -> Project:
    """A scratch project for this check alone."""
    return scratch.fresh()


@pytest.fixture
def existing_project(session: Session, _identity: None) -> Project:
    return readable_project(session)


@pytest.fixture
def call(session: Session, tool: Tool, _sender: None, _identity: None) -> ValidCall:
    """A valid call of `tool`, not yet sent."""
    return valid_call(session, tool)


@pytest.fixture
def spares(session: Session, _sender: None, _identity: None) -> ReusableCall:
    """For a check that has something to prepare before it asks for `spares.of(tool)`."""
    return session.kept(ReusableCall)


@pytest.fixture
def spare(spares: ReusableCall, tool: Tool) -> ValidCall:
    """A valid call of `tool`, to be sent only with a flaw. Another like it has succeeded."""
    return spares.of(tool)


@pytest.fixture
def last_spare(spare: ValidCall) -> ValidCall:
    """The spare call, for a check that lets it succeed, and so runs after those that send it with a flaw."""
    return spare


@pytest.fixture
def take(spares: ReusableCall, tool: Tool) -> Callable[[], ValidCall]:
    """Gives a valid call of `tool` to use up. Another like it has succeeded."""
    return partial(spares.take, tool)
