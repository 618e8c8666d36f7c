"""Declarations of the provider tools."""

from alticheck.resources.session import Session
from alticheck.topics.providers.driver import INSTALLATIONS, REPOSITORIES, own_lists
from alticheck.topics.valid_calls import ArgumentNotes, ValidCall, declare


@declare("git.connections.list")
def list_connections(session: Session) -> ValidCall:
    return ValidCall(None)


@declare(INSTALLATIONS)
def list_installations(session: Session) -> ValidCall:
    own_lists(session, INSTALLATIONS)
    return ValidCall(None, {"page": 1})


@declare(REPOSITORIES, arguments={"installationId": ArgumentNotes(open_type=True)})
def list_repositories(session: Session) -> ValidCall:
    return ValidCall(None, {**own_lists(session, REPOSITORIES)[0].arguments, "page": 1})
