"""What a check can ask for."""

import pytest

from alticheck.control import Control
from alticheck.runner.worker import WORKER
from alticheck.session import Session
from alticheck.workspace.existing import readable_project
from alticheck.workspace.files import Project
from alticheck.workspace.people import People
from alticheck.workspace.recipes import Spare, ValidCall, valid_call
from alticheck.workspace.scratch import Scratch
from alticheck_contract import Tool


@pytest.fixture(scope="session")
def session(pytestconfig: pytest.Config) -> Session:
    return pytestconfig.stash[WORKER].session


@pytest.fixture(scope="session")
def scratch(session: Session) -> Scratch:
    return session.kept(Scratch)


@pytest.fixture(scope="session")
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
    return session.kept(Spare).of(tool)


@pytest.fixture
def existing_project(session: Session) -> Project:
    return readable_project(session)
