from uuid import UUID

import pytest


def entry(number, **fields):
    usual = {"timestamp": "2027-01-01T00:00:00Z", "level": "info", "source": "lint", "code": "W1", "message": "Note"}
    return {"id": str(UUID(int=number)), **usual, **fields}


def append(project, *entries):
    return project.call("workspace.diagnostics.append", entries=entries)


def sequences(project, **filters):
    found, more = [], {}
    while True:
        page = project.call("workspace.diagnostics.list", **filters, **more)
        found += [each["sequence"] for each in page["records"]]
        if page["nextCursor"] is None:
            return found
        more = {"cursor": page["nextCursor"]}


def test_an_id_is_stored_once_and_other_content_conflicts(project, refused):
    first = append(project, entry(1))
    again = append(project, entry(1), entry(1, message="Other"))
    assert (again["records"], again["conflictingIds"]) == (first["records"], [entry(1)["id"]])
    with refused("INVALID_ARGUMENTS"):
        append(project, entry(2), entry(3, timestamp="2027-13-01T00:00:00Z"))
    assert sequences(project) == [1]


def test_filters(project):
    append(project, entry(1, level="error"), entry(2, code="W10"), entry(3, message="A Latch"))
    found = [
        sequences(project, **each) for each in ({"level": "error"}, {"code": "W1", "limit": 1}, {"query": "latch"})
    ]
    assert found == [[1], [3, 1], [3]]


def test_only_an_owner_deletes_and_newer_records_stay(project, refused):
    watermark = append(project, entry(1))["highWatermark"]
    append(project, entry(2))
    with refused("FORBIDDEN"):
        project.call("workspace.diagnostics.delete", throughSequence=watermark, token="admin")
    project.call("workspace.diagnostics.delete", throughSequence=watermark)
    assert sequences(project) == [2]


def test_retention_by_count_and_age(cloud, project):
    for start in range(0, 2000, 20):
        append(project, *map(entry, range(start, start + 20)))
    cloud.clock.advance(29 * 86_400)
    append(project, entry(2000))
    assert sequences(project, limit=40) == list(range(2001, 1, -1))
    cloud.clock.advance(2 * 86_400)
    assert sequences(project) == [2001]


def test_messages_full_of_escapes_are_stored_whole(project):
    message = "\x01" * 2000
    assert append(project, *(entry(number, message=message) for number in range(20)))["abridged"]
    assert project.call("workspace.diagnostics.list")["records"][0]["message"] == message
    assert len(sequences(project)) == 20


@pytest.mark.parametrize(
    "text", ["Bearer {}", "password={}", '"api_key": "{}"', "https://me:{}@example.com", "ghp_{}", "sk-{}"]
)
def test_secrets_are_redacted(project, text):
    secret = "q" * 24
    append(project, entry(1, message=f"Failed with {text.format(secret)} twice"))
    stored = project.call("workspace.diagnostics.list")["records"][0]["message"]
    assert secret not in stored
    assert stored.startswith("Failed with ") and stored.endswith(" twice")
