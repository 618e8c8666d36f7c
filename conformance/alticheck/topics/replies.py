"""Ways of reading replies that several topics share."""

from alticheck.calls.reply import Reply
from alticheck.dialect.fields import is_named, walk


def values_named(data: object, *names: str) -> list[object]:
    """The values whose names match one of these globs, shallowest first. Lists are not entered."""
    return [value for path, value in walk(data) if is_named(path, names)]


def assert_ok(page: Reply) -> Reply:
    """Wrap each page in this in a check of the paged tool. Otherwise a refused first page only blocks the check."""
    assert page.ok, "a successful result"
    return page
