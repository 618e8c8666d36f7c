"""Reading history, listings, commits and diffs."""

from collections.abc import Callable
from hashlib import sha256

from alticheck_contract import limits
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    FULL_SIZE,
    Mistake,
    Run,
    around,
    chooses,
    defaults,
    edits,
    holds,
    ignores,
    maps,
    rewrites,
    says,
    sent,
    shows,
)
from alticheck_simulator.defects.paging import steps
from alticheck_simulator.defects.reads import units
from alticheck_simulator.defects.wiring import enforces, unbounded
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import next_offset
from alticheck_simulator.git.objects import Commit
from alticheck_simulator.state.refusals import Json
from alticheck_simulator.topics.git import repository

topic = Topic("git")

HISTORY, STATUS, REFS, GET, FILE, DIFF = (
    f"workspace.git.{name}" for name in ("history", "status", "refs", "commit.get", "commit.file", "diff")
)


def hashed(value: object) -> str:
    return sha256(str(value).encode()).hexdigest()


def _commit(call: Call) -> Commit:
    return repository(call).require_commit(call.arguments["hash"])


def _short(tool: str) -> str:
    return tool.removeprefix("workspace.git.").replace(".", "-")


plant = topic.on(HISTORY, "git.history-page")
plant("history-default-of-51", "The default page has 51 commits.", defaults(limit=51), FULL_SIZE)
plant("history-limit-101", "`limit: 101` is accepted.", enforces("limit", maximum=101))
plant(
    "history-limit-0",
    "`limit: 0` is taken for the default.",
    enforces("limit", minimum=0),
    maps("limit", lambda limit: limit or 50),
)
plant("history-limit-100-refused", "`limit: 100` is refused.", enforces("limit", maximum=99))
plant("history-limit-ignored", "`limit` is ignored.", ignores("limit"))
plant("history-offset-10001", "`offset: 10001` is accepted.", enforces("offset", maximum=10_001))
plant("history-offset-10000-refused", "`offset: 10000` is refused.", enforces("offset", maximum=9999))
plant("history-offset-ignored", "`offset` is ignored.", ignores("offset"))
plant("history-path-ignored", "`path` is ignored.", ignores("path"))
plant("history-continuation-skips", "The continuation passes over one commit.", steps("nextOffset", 1))
plant("history-ends-early", "Each page says that it is the last.", says(nextOffset=None, hasMore=False))


@plant.wrapper("`path` filters a page after it was cut, and that page ends the history.")
def history_filtered_after_paging(call: Call, run: Run) -> Result:
    page, given = run(call), call.arguments
    recent = {each.hash for each in repository(call).history(None, 0, int(given.get("limit", 50)))}
    kept = [each for each in page["commits"] if each["hash"] in recent]
    return page | {"commits": kept, "nextOffset": None, "hasMore": False} if "path" in given else page


def _completed(call: Call) -> Json:
    start = call.arguments["hash"]
    return {"hash": next((each for each in repository(call).commits if each.startswith(start)), start)}


topic.on(HISTORY, "git.hash")(
    "history-abbreviates-hashes",
    "History gives 12 digits of each hash.",
    shows("commits", lambda commits: [each | {"hash": each["hash"][:12]} for each in commits]),
)
for tool in (GET, FILE):
    plant = topic.on(tool, "git.hash")
    plant(
        f"{_short(tool)}-takes-capitals",
        "A hash in capitals is accepted.",
        enforces("hash", pattern="^[0-9a-fA-F]{40}$"),
        maps("hash", str.lower),
    )
    plant(
        f"{_short(tool)}-takes-abbreviations",
        "An abbreviated hash is accepted.",
        enforces("hash", pattern="^[0-9a-f]{7,40}$"),
        rewrites(_completed),
    )


def _hash_of_the_page(items: str) -> Mistake:
    return edits(lambda call, page: {"snapshotSha256": hashed((page["snapshotSha256"], page[items]))})


def _first_page_again(call: Call, run: Run) -> Result:
    offset = call.arguments.get("offset", 0)
    page = run(sent(call, offset=0))
    return page | {"offset": offset, "nextOffset": None if offset else page["nextOffset"]}


for tool, items in ((STATUS, "entries"), (REFS, "refs"), (GET, "files")):
    name = _short(tool)
    plant = topic.on(tool, "git.metadata-page", token_alone=tool != REFS)
    plant(f"{name}-page-of-51", "A page holds 51 items.", holds(51, of=limits.GIT_PAGE_ITEMS))
    plant(f"{name}-next-offset-skips", "`nextOffset` passes over one entry.", steps("nextOffset", 1))
    topic.on(tool, "git.metadata-page")(
        f"{name}-offset-ignored",
        "Every page is the first, whatever `offset` it names.",
        around(_first_page_again),
    )
    plant = topic.on(tool, "git.snapshot-hash")
    plant(f"{name}-hash-per-page", "`snapshotSha256` differs from page to page.", _hash_of_the_page(items))
    plant(
        f"{name}-hash-constant",
        "`snapshotSha256` never changes.",
        edits(lambda call, page: {"snapshotSha256": hashed(call.project.id)}),
    )

plant = topic.on(STATUS, "git.metadata-page")


@plant.wrapper("A page holds 50 entries, however far past 32 KiB their paths take it.")
def status_page_unbounded_in_bytes(call: Call, run: Run) -> Result:
    page, entries = run(call), repository(call).status(call.project.files).entries
    end = page["offset"] + limits.GIT_PAGE_ITEMS
    return page | {"entries": entries[page["offset"] : end], "nextOffset": next_offset(end, len(entries))}


@plant.wrapper("Offsets count pages, not entries.", FULL_SIZE)
def status_offset_counts_pages(call: Call, run: Run) -> Result:
    number = int(call.arguments.get("offset", 0))
    page = run(sent(call, offset=number * limits.GIT_PAGE_ITEMS))
    return page | {"offset": number, "nextOffset": page["nextOffset"] and number + 1}


topic.on(REFS, "git.metadata-page")(
    "refs-next-offset-never-null",
    "The last page has the number of entries as `nextOffset`.",
    edits(lambda call, page: {"nextOffset": page["offset"] + len(page["refs"])}),
)
topic.on(GET, "git.metadata-page")(
    "added-files-unlisted",
    "A commit's file list lacks the files that it added.",
    shows("files", lambda files: [each for each in files if each["change"] != "added"]),
)


topic.on(STATUS, "git.snapshot-hash")(
    "status-hash-of-paths-alone",
    "`snapshotSha256` covers the paths, and not what is staged.",
    edits(
        lambda call, page: {
            "snapshotSha256": hashed([each["path"] for each in repository(call).status(call.project.files).entries])
        }
    ),
)

plant = topic.on(GET, "git.body-chunks", token_alone=False)
plant("body-chunk-of-8193", "A body chunk holds 8,193 units.", chooses(chunk_share=8193.5 / limits.GIT_CHUNK_UNITS))
plant("next-body-offset-skips", "`nextBodyOffset` is one too far.", steps("nextBodyOffset", 1))
plant = topic.on(GET, "git.body-chunks")
plant(
    "body-hash-per-chunk",
    "`bodySha256` hashes the chunk.",
    edits(lambda call, page: {"bodySha256": hashed(page["body"])}),
)
plant(
    "body-length-per-chunk",
    "`bodyLength` is the chunk's length.",
    edits(lambda call, page: {"bodyLength": units(page["body"])}),
)
plant(
    "body-paged-with-the-files",
    "`offset` also moves the body.",
    rewrites(lambda call: {"bodyOffset": call.arguments.get("offset", 0)} | call.arguments),
)


@plant.wrapper("Body offsets count code points.")
def body_offsets_count_code_points(call: Call, run: Run) -> Result:
    start, body = int(call.arguments.get("bodyOffset", 0)), _commit(call).body.text or ""
    page = run(sent(call, bodyOffset=units(body[:start])))
    following = page["nextBodyOffset"] and start + len(page["body"])
    return page | {"bodyOffset": start, "nextBodyOffset": following, "bodyLength": len(body)}


plant = topic.on(GET, "git.truncation")
plant(
    "subject-not-cut",
    "A long subject comes whole.",
    unbounded,
    edits(lambda call, page: {"subject": _commit(call).subject, "subjectTruncated": False}),
)
plant("subject-cut-unmarked", "A cut subject has no mark.", says(subjectTruncated=False))
plant(
    "subject-cut-at-1000",
    "A subject is cut at 1,000 characters.",
    edits(lambda call, page: {"subject": page["subject"][:1000], "subjectTruncated": len(page["subject"]) > 1000}),
)
plant(
    "whole-subject-marked",
    "A subject of exactly 1,024 characters is marked as cut.",
    edits(lambda call, page: {"subjectTruncated": len(page["subject"]) == 1024}),
)


def _cut_in_bytes(field: str) -> Mistake:
    def cut(call: Call, page: Result) -> Json:
        kept = page[field].encode()[: limits.GIT_HEADLINE_CHARACTERS].decode(errors="ignore")
        return {field: kept, f"{field}Truncated": page[f"{field}Truncated"] or kept != page[field]}

    return edits(cut)


plant("subject-cut-in-bytes", "A subject is cut at 1,024 bytes.", _cut_in_bytes("subject"))
plant = topic.on(GET, "git.truncation", token_alone=False)
plant("author-cut-in-bytes", "An author is cut at 1,024 bytes.", _cut_in_bytes("author"))
plant(
    "author-not-cut",
    "A long author comes whole.",
    unbounded,
    edits(lambda call, page: {"author": _commit(call).author.name, "authorTruncated": False}),
)
plant("author-cut-unmarked", "A cut author has no mark.", says(authorTruncated=False))


def _each_side(field: str, value: Callable[[str], object]) -> Mistake:
    """The field is worked out from the chunk."""

    def change(call: Call, chunk: Result) -> Json:
        texts = {name: side for name in ("before", "after") if (side := chunk[name]) and not side["binary"]}
        return {name: side | {field: value(side["content"])} for name, side in texts.items()}

    return edits(change)


def _end_with_the_shorter_side(call: Call, chunk: Result) -> Json:
    lengths = [side["length"] or 0 for side in (chunk["before"], chunk["after"]) if side]
    return {"nextOffset": chunk["nextOffset"] and next_offset(chunk["nextOffset"], min(lengths))}


def _count_code_points(call: Call, run: Run) -> Result:
    start = int(call.arguments.get("offset", 0))
    chunk, end = run(sent(call, offset=0)), start + limits.GIT_CHUNK_UNITS // 2
    repo, path = repository(call), chunk["path"]
    trees = (_commit(call).base, _commit(call).tree) if "hash" in chunk else (repo.tree,)
    files = (*(tree.file(path) for tree in trees), repo.index.get(path), call.project.files.get(path))
    texts = {file.version: file.text for file in files if file and file.text}
    sides = {name: (side, texts.get(side["sha256"], "")) for name in ("before", "after") if (side := chunk[name])}
    cut = {name: side | {"content": text[start:end]} for name, (side, text) in sides.items() if text}
    return chunk | cut | {"offset": start, "nextOffset": next_offset(end, max(len(text) for _, text in sides.values()))}


for tool in (DIFF, FILE):
    name, plant = _short(tool), topic.on(tool, "git.two-sides")
    plant(
        f"{name}-sides-swapped",
        "The old side is given as the new.",
        edits(lambda call, chunk: {"before": chunk["after"], "after": chunk["before"]}),
    )
    plant(f"{name}-chunk-of-8193", "A side's chunk holds 8,193 units.", holds(8193, of=limits.GIT_CHUNK_UNITS))
    plant(f"{name}-hash-per-chunk", "A side's hash is the chunk's.", _each_side("sha256", hashed))
    plant(f"{name}-length-per-chunk", "A side's length is the chunk's.", _each_side("length", units))
    plant(
        f"{name}-ends-with-the-shorter-side",
        "`nextOffset` is null once either side has ended.",
        edits(_end_with_the_shorter_side),
    )
    plant(f"{name}-offsets-count-code-points", "Offsets count code points.", around(_count_code_points))

topic.on(DIFF, "git.two-sides")("diff-ignores-staged", "`staged` is ignored.", maps("staged", lambda staged: False))
topic.on(DIFF, "git.two-sides")(
    "diff-ends-with-offset-0",
    "The last chunk has `nextOffset: 0`, not null.",
    edits(lambda call, chunk: {"nextOffset": chunk["nextOffset"] or 0}),
)

for tool in (STATUS, REFS, GET, FILE, DIFF):
    plant = topic.on(tool, "git.offset-range")
    plant(
        f"{_short(tool)}-offset-past-the-range",
        "`offset: 16777217` is accepted.",
        enforces("offset", maximum=limits.GIT_OFFSET_UNITS + 1),
    )
plant = topic.on(GET, "git.offset-range")
plant("body-offset-unbounded", "`bodyOffset` has no maximum.", enforces("bodyOffset", maximum=None))
plant = topic.on(STATUS, "git.offset-range")
plant(
    "status-offset-fraction",
    "A fraction is accepted as an offset.",
    enforces("offset", type="number"),
    maps("offset", int),
)
plant = topic.on(DIFF, "git.offset-range")
plant(
    "diff-offset-negative",
    "A negative offset is taken for 0.",
    enforces("offset", minimum=None),
    maps("offset", lambda offset: max(0, offset)),
)

topic.on("workspace.git.worktrees", "git.worktrees")(
    "main-worktree-unlisted", "Only linked worktrees are listed, so there are none.", says(worktrees=[])
)


def _at_the_first_commit(items: str, field: str) -> Mistake:
    def change(call: Call, page: Result) -> Json:
        first = next(iter(repository(call).commits), None)
        return {items: [each | {field: first} for each in page[items]]}

    return edits(change)


topic.on(REFS, "git.metadata-page")(
    "refs-never-move", "Every ref is shown at the first commit.", _at_the_first_commit("refs", "hash")
)
topic.on("workspace.git.worktrees", "git.worktrees")(
    "worktree-at-no-commit",
    "A worktree's head is a hash that no commit has.",
    shows("worktrees", lambda trees: [each | {"head": hashed(each["head"])[:40]} for each in trees]),
)
