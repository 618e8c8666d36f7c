"""Searching."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from alticheck_contract import limits
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.files import current_manifest
from alticheck_simulator.defects.kit import (
    FULL_SIZE,
    Mistake,
    Run,
    Wrapper,
    across,
    around,
    defaults,
    ignores,
    maps,
    overlooks,
    refuses,
    rewrites,
    says,
    sent,
    shows,
)
from alticheck_simulator.defects.paging import skips_one
from alticheck_simulator.defects.reads import units
from alticheck_simulator.defects.wiring import enforces
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import make_cursor, read_cursor
from alticheck_simulator.state.refusals import Json
from alticheck_simulator.state.store import File

topic = Topic("search")

SEARCH = "workspace.search"


def as_pattern(query: str) -> str:
    """A query that is no regular expression is taken literally. So is one that could backtrack for long."""
    try:
        re.compile(query)
    except (re.error, OverflowError, RecursionError):
        return re.escape(query)
    return query if sum(map(query.count, "*+{")) <= 1 and not re.fullmatch(query, "") else re.escape(query)


def _covered(call: Call) -> dict[str, File]:
    files = call.project.files
    chosen = {each for path in call.arguments.get("paths", ()) for each in files.under(path)}
    return {path: file for path, file in files.items() if "paths" not in call.arguments or path in chosen}


def _searching(
    pattern: Callable[[str], str] = re.escape,
    measure: Callable[[str], int] = units,
    text_of: Callable[[File], str | None] = lambda file: file.text,
) -> Wrapper:
    """A second search, with no limits, whose parts can be swapped for wrong ones. Its cursor counts matches."""

    def matches(call: Call) -> Iterator[Json]:
        query = call.arguments["query"]
        for path, file in _covered(call).items():
            text = text_of(file) or ""
            for found in re.finditer(pattern(query), text):
                before = text[: found.start()]
                place = {
                    "offset": measure(before),
                    "length": measure(found[0] or query),
                    "line": before.count("\n") + 1,
                }
                yield {
                    "path": path,
                    "fileVersion": file.version,
                    **place,
                    "preview": text[found.start() :][:60].partition("\n")[0],
                }

    def wrapper(call: Call, run: Run) -> Result:
        given, covered = call.arguments, _covered(call)
        call.project.files.require_manifest(given["manifestVersion"])
        listing = repr((given["manifestVersion"], given["query"], list(covered)))
        start, size = read_cursor(listing, given.get("cursor"), 0), int(given.get("limit", limits.SEARCH_PAGE_ITEMS))
        found = list(islice(matches(call), start, start + size + 1))
        skipped = sum(text_of(file) is None for file in covered.values())
        return {
            "manifestVersion": given["manifestVersion"],
            "matches": found[:size],
            "nextCursor": make_cursor(listing, start + size) if len(found) > size else None,
            "searchedFiles": len(covered) - skipped,
            "skippedInvalidUtf8": skipped,
        }

    return wrapper


def _within_limits(wrong: Wrapper) -> Mistake:
    """The real search runs first, for its refusals."""

    def wrapper(call: Call, run: Run) -> Result:
        given = call.arguments
        run(sent(call, cursor=None))
        call.arguments = given
        return wrong(call, run)

    return around(wrapper)


def _bytes(call: Call) -> int:
    return sum(len(file.data) for file in _covered(call).values())


plant = topic.on(SEARCH, "search.snapshot")


def under_the_sent_manifest(call: Call, run: Run) -> Result:
    manifest = call.arguments["manifestVersion"]
    return run(sent(call, **current_manifest(call))) | {"manifestVersion": manifest}


plant(
    "stale-manifest-gets-new-content",
    "An old manifest is answered with the present files.",
    around(under_the_sent_manifest),
)


class _Overwritten(File):
    def __init__(self, data: bytes, old: File) -> None:
        super().__init__(data)
        self.indexed = _indexed(old)


def _indexed(file: File) -> str | None:
    return file.indexed if isinstance(file, _Overwritten) else file.text


def _keep_the_index(call: Call, run: Run) -> Result:
    files, path = call.project.files, call.arguments["path"]
    old, result = files.get(path), run(call)
    if old:
        files.put(path, _Overwritten(files.require(path).data, old))
    return result


plant(
    "index-misses-overwrites",
    "A file is searched as it was first saved.",
    across("workspace.file.write", around(_keep_the_index)),
    _within_limits(_searching(text_of=_indexed)),
)

plant = topic.on(SEARCH, "search.literal")
plant("query-is-a-regex", "The query is a regular expression.", _within_limits(_searching(as_pattern)))
plant("case-ignored", "Letter case is ignored.", _within_limits(_searching(lambda query: f"(?i){re.escape(query)}")))
plant("matches-overlap", "Matches may overlap.", _within_limits(_searching(lambda query: f"(?={re.escape(query)})")))
plant(
    "one-match-a-line",
    "Only the last match of a line is found.",
    _within_limits(_searching(lambda query: f"{re.escape(query)}(?!.*?{re.escape(query)})")),
)
plant("query-trimmed", "Spaces around the query are dropped.", maps("query", lambda query: query.strip() or query))
plant(
    "folders-not-searched",
    "Only the files at the top level have matches.",
    shows("matches", lambda matches: [each for each in matches if "/" not in each["path"]]),
)
plant("paths-ignored", "`paths` is ignored.", ignores("paths"))
plant("only-the-first-path", "Only the first of `paths` is searched.", maps("paths", lambda paths: paths[:1]))
plant(
    "paths-match-by-prefix",
    "A path also selects the files whose names start with it.",
    rewrites(
        lambda call: {
            "paths": [
                *call.arguments["paths"],
                *(path for path, _ in call.project.files.items() if path.startswith(tuple(call.arguments["paths"]))),
            ]
        },
        lambda call: "paths" in call.arguments,
    ),
)

plant = topic.on(SEARCH, "search.offsets")
plant("offsets-count-code-points", "Offsets count code points.", _within_limits(_searching(measure=len)))
plant(
    "offsets-count-bytes",
    "Offsets count UTF-8 bytes.",
    _within_limits(_searching(measure=lambda text: len(text.encode()))),
)

plant = topic.on(SEARCH, "search.page")
plant("default-of-51", "The default page has 51 matches.", defaults(limit=51), FULL_SIZE)
plant("limit-51", "`limit: 51` gives 51 matches.", enforces("limit", maximum=51), FULL_SIZE)
plant("limit-50-refused", "`limit: 50` is refused.", enforces("limit", maximum=49))
plant("limit-ignored", "`limit` is ignored.", ignores("limit"))
plant("cursor-skips", "Each later page lacks its first match.", skips_one("matches", "cursor"))
plant("cursor-ignored", "`cursor` is ignored.", ignores("cursor"))
plant("ends-early", "The first page says that it is the last.", says(nextCursor=None))

plant = topic.on(SEARCH, "search.limits")
plant(
    "501-files-searched",
    "A search covers any number of files.",
    overlooks("SEARCH_TOO_LARGE", _searching(), lambda call: _bytes(call) <= limits.SEARCH_BYTES),
)
plant(
    "over-16-mib-searched",
    "A search covers any number of bytes.",
    overlooks("SEARCH_TOO_LARGE", _searching(), lambda call: len(_covered(call)) <= limits.SEARCH_FILES),
)
plant(
    "500-files-refused",
    "A search of exactly 500 files is refused.",
    refuses(lambda call: len(_covered(call)) == limits.SEARCH_FILES),
)
plant(
    "limit-of-16-million-bytes",
    "A search covers only 16,000,000 bytes.",
    refuses(lambda call: _bytes(call) > 16_000_000),
)

plant = topic.on(SEARCH, "search.invalid-utf8")
plant(
    "invalid-utf8-searched",
    "Invalid UTF-8 is decoded with replacements and searched.",
    _within_limits(_searching(text_of=lambda file: file.data.decode(errors="replace"))),
)
plant("invalid-utf8-not-counted", "Skipped files are not counted.", says(skippedInvalidUtf8=0))
plant(
    "invalid-utf8-refuses-the-search",
    "One binary file refuses the search.",
    refuses(lambda call: any(file.text is None for file in _covered(call).values())),
)
