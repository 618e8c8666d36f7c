"""Which of the ids that `cloud.identity` gives is the account's, and which the organization's."""

from contextlib import suppress

from alticheck.calls.reply import Reply
from alticheck.dialect import Field, kinds
from alticheck.dialect.fields import Path, is_named, leaves, walk
from alticheck.outcomes import Blocked, Untested
from alticheck.resources.existing import any_project
from alticheck.resources.session import Connection

_NO_ID = ("*name", "*email", "*role*", "*at", "*time*", "*scope*", "*request*", "*trace*", "*session*", "*client*")
_ORGANIZATION_ID_NAMES = ("organi?ationid", "orgid", "org*.id")
_OPAQUE = kinds.matching(r"(?=.*\d)[\w:|-]{4,}")


def _is_id(value: object) -> bool:
    return kinds.text(value) or kinds.integer(value)


ACCOUNT_ID = Field(
    "account",
    _is_id,
    ("accountid", "account.id", "userid", "user.id", "account", "user", "subject", "sub"),
    never=_NO_ID,
    by_elimination=False,
)
ORGANIZATION_ID = Field(
    "organization",
    _is_id,
    (*_ORGANIZATION_ID_NAMES, "organi?ation", "org", "tenantid", "tenant.id", "tenant"),
    never=_NO_ID,
    by_elimination=False,
)


def account_id(connection: Connection) -> str:
    identity = connection.call("cloud.identity")
    if not identity.has(ACCOUNT_ID):
        _calibrate(identity, connection)
    return str(identity[ACCOUNT_ID])


def organization_id(connection: Connection) -> str:
    identity = connection.call("cloud.identity")
    if not identity.has(ORGANIZATION_ID):
        _calibrate(identity, connection)
    return str(identity[ORGANIZATION_ID])


def ids_in(identity: Reply) -> set[object]:
    """The values that may be the account's id or the organization's."""
    names = (*ACCOUNT_ID.names, *ORGANIZATION_ID.names)
    places = list(walk(identity.data))
    places += [place for _, value in places if kinds.array(value) for item in value for place in walk(item)]
    possible = [(path, value) for path, value in places if value and _is_id(value) and not is_named(path, _NO_ID)]
    return {value for path, value in possible if _looks_like_id(path, value) or is_named(path, names)}


def named_organization(reply: Reply) -> object:
    """The value of a field that is named like an organization's id, or None."""
    places = reply.candidates(ORGANIZATION_ID)
    is_set = f"{reply.tool.short}:{ORGANIZATION_ID.key}" in reply.dialect.configured
    return next((value for path, value in places if is_set or is_named(path, _ORGANIZATION_ID_NAMES)), None)


def _calibrate(identity: Reply, connection: Connection) -> None:
    """If one of two ids is known, so is the other. Otherwise the account's is the one in a project's members."""
    ids = [(path, value) for path, value in identity.candidates(ACCOUNT_ID) if _looks_like_id(path, value)]
    if not identity.has(ACCOUNT_ID) and not (identity.has(ORGANIZATION_ID) and len(ids) == 2):
        listed = _values_in_member_lists(connection)
        members = [path for path, value in ids if value in listed and value != identity.get(ORGANIZATION_ID)]
        if len(members) == 1:
            identity.remember(ACCOUNT_ID, members[0])
    for known, other in ((ACCOUNT_ID, ORGANIZATION_ID), (ORGANIZATION_ID, ACCOUNT_ID)):
        rest = [path for path, value in ids if value != identity.get(known)]
        if identity.has(known) and not identity.has(other) and len(rest) == 1:
            identity.remember(other, rest[0])


def _looks_like_id(path: Path, value: object) -> bool:
    return (_OPAQUE(value) and not kinds.timestamp(value)) or is_named(path, ("*id", "*ref", "*key"))


def _values_in_member_lists(connection: Connection) -> list[object]:
    with suppress(Blocked, Untested):
        members = any_project(connection.session).call("project.members.list")
        return list(leaves([value for _, value in walk(members.data) if kinds.array(value)]))
    return []
