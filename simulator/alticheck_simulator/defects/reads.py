"""Listing projects and files, and reading files."""

from base64 import b64decode, b64encode
from dataclasses import replace
from hashlib import sha256
from posixpath import normpath

from alticheck_contract import codes, limits
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    Run,
    defaults,
    edits,
    holds,
    ignores,
    maps,
    overlooks,
    refuses,
    says,
    sent,
    shows,
    swapped,
)
from alticheck_simulator.defects.paging import skips_one, steps
from alticheck_simulator.defects.staleness import remembers
from alticheck_simulator.defects.wiring import adds, miscodes, omits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import make_cursor, next_offset, utf16_chunk
from alticheck_simulator.state.store import File
from alticheck_simulator.topics.projects import describe_project

topic = Topic("reads")


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _file(call: Call) -> File:
    return call.project.files.require(call.arguments["path"])


def _as_text(call: Call) -> bool:
    return call.arguments.get("encoding") != "base64"


def _another_hash(version: str) -> str:
    return sha256(version.encode()).hexdigest()


plant = topic.on("cloud.identity", "access.identity")
plant(
    "identity-without-organization",
    "The result has the account's id and address, but no organization.",
    adds("email", lambda call, result: call.user.profile.email),
    omits("organizationId"),
)
plant(
    "identity-of-another-organization",
    "The organization's id is a constant.",
    says(organizationId="7d1f6c52-3b0e-4a57-9c41-58e2a6b0d913"),
)

topic.on("workspaces.get", "access.project")(
    "details-cached", "A project keeps the name that it had when first read.", remembers("project", "name")
)
topic.on("workspaces.get", "access.project")(
    "details-with-another-id",
    "The details have the organization's id in place of the project's.",
    shows("project", lambda project: project | {"id": project["organizationId"]}),
)

plant = topic.on("workspaces.list", "list.projects-page")
plant("projects-page-of-51", "A page holds 51 projects.", holds(51, of=limits.PROJECT_PAGE_ITEMS))


@plant.wrapper("The first page starts with a project of another organization.", holds(49, of=limits.PROJECT_PAGE_ITEMS))
def foreign_project_listed(call: Call, run: Run) -> Result:
    page, projects = run(call), call.cloud.world.projects.values()
    foreign = [describe_project(each) for each in projects if each.organization is not call.user.organization]
    return page if "after" in call.arguments else page | {"projects": foreign[:1] + page["projects"]}


plant = topic.on("workspaces.list", "list.projects-page", token_alone=False)


@plant.wrapper("Every project of the organization is listed, accessible or not.")
def inaccessible_projects_listed(call: Call, run: Run) -> Result:
    with swapped(call.user, role="admin"):
        return run(call)


plant = topic.on("workspaces.list", "list.cursor")
plant("projects-cursor-skips", "Each later page lacks its first project.", skips_one("projects", "after"))
plant("projects-cursor-ignored", "`after` is ignored, so the first page repeats for ever.", ignores("after"))
plant("projects-end-early", "The first page says that the list is complete.", says(nextCursor=None))

plant = topic.on("workspace.files.list", "list.files-page")
plant("files-page-of-101", "A page holds 101 files.", holds(101, of=limits.FILE_PAGE_ITEMS))
plant("files-without-manifest", "A page lacks the `manifestVersion`.", omits("manifestVersion"))
plant("files-manifest-cached", "The `manifestVersion` stays as it was first listed.", remembers("manifestVersion"))
plant(
    "files-with-another-manifest",
    "The `manifestVersion` is never the right one.",
    shows("manifestVersion", _another_hash),
)
plant(
    "files-in-folders-not-listed",
    "Only the files at the top level are listed.",
    shows("files", lambda files: [each for each in files if "/" not in each["path"]]),
)


class _EverListed(dict[str, Result]):
    """Of a project, by path."""


@plant.wrapper("A deleted file stays on the list's last page.")
def deleted_files_listed(call: Call, run: Run) -> Result:
    page, seen = run(call), call.project.state(_EverListed)
    seen.update({each["path"]: each for each in page["files"]})
    gone = [each for path, each in seen.items() if not page["nextCursor"] and not call.project.files.get(path)]
    return page | {"files": page["files"] + gone}


plant = topic.on("workspace.files.list", "list.cursor")
plant("files-cursor-skips", "Each later page lacks its first file.", skips_one("files", "after"))
plant(
    "files-end-with-an-empty-cursor",
    'The last page has `nextCursor: ""`.',
    edits(lambda call, result: {"nextCursor": result["nextCursor"] or ""}),
)


@plant.wrapper("A page's last file is also the next page's first.")
def files_cursor_repeats(call: Call, run: Run) -> Result:
    page = run(call)
    return page | {
        "nextCursor": page["nextCursor"] and make_cursor(f"files {call.project.id}", page["files"][-2]["path"])
    }


plant = topic.on("workspace.file.read", "read.default-utf8")
plant("default-base64", "`encoding` defaults to `base64`.", defaults(encoding="base64"))

plant = topic.on("workspace.file.read", "read.utf16-chunks")


def _longer(call: Call, run: Run, most: int) -> Result:
    with swapped(call.cloud, choices=replace(call.cloud.choices, chunk_share=(most + 1.5) / most)):
        return run(call)


@plant.wrapper("A text chunk holds 16,385 units.")
def text_chunk_of_16385(call: Call, run: Run) -> Result:
    return _longer(call, run, limits.TEXT_CHUNK_UNITS) if _as_text(call) else run(call)


@plant.wrapper("Offsets and chunks count code points.")
def offsets_count_code_points(call: Call, run: Run) -> Result:
    start = int(call.arguments.get("offset", 0))
    if not _as_text(call):
        return run(call)
    head, text = run(sent(call, offset=0)), _file(call).text or ""

    def chunk(count: int) -> Result:
        end = start + count
        return head | {"offset": start, "content": text[start:end], "nextOffset": next_offset(end, len(text))}

    return call.fit(chunk, limits.TEXT_CHUNK_UNITS)


@plant.wrapper("Text offsets count UTF-8 bytes.")
def offsets_count_bytes(call: Call, run: Run) -> Result:
    start = int(call.arguments.get("offset", 0))
    if not _as_text(call):
        return run(call)
    chunk = run(sent(call, offset=units(_file(call).data[:start].decode(errors="ignore"))))
    return chunk | {"offset": start, "nextOffset": chunk["nextOffset"] and start + len(chunk["content"].encode())}


plant = topic.on("workspace.file.read", "read.base64-chunks")


@plant.wrapper("A base64 chunk holds 16,385 bytes.")
def base64_chunk_of_16385(call: Call, run: Run) -> Result:
    return run(call) if _as_text(call) else _longer(call, run, limits.BINARY_CHUNK_BYTES)


@plant.wrapper("A base64 chunk passes through a text decoder, which mangles binary bytes.")
def binary_chunk_mangled(call: Call, run: Run) -> Result:
    chunk = run(call)
    if _as_text(call) or _file(call).text is not None:
        return chunk
    mangled = b64decode(chunk["content"]).decode("ascii", "replace").encode("ascii", "replace")
    return chunk | {"content": b64encode(mangled).decode()}


@plant.wrapper("Offsets count the characters of the base64 text.")
def offsets_count_base64_characters(call: Call, run: Run) -> Result:
    start = int(call.arguments.get("offset", 0))
    if _as_text(call):
        return run(call)
    chunk = run(sent(call, offset=start * 3 // 4))
    return chunk | {"offset": start, "nextOffset": chunk["nextOffset"] and -(-chunk["nextOffset"] * 4 // 3)}


plant = topic.on("workspace.file.read", "read.continuation")
plant("next-offset-skips", "`nextOffset` is one too far.", steps("nextOffset", 1))
plant("next-offset-overlaps", "`nextOffset` is one short.", steps("nextOffset", -1))
plant(
    "bom-stripped",
    "Every U+FEFF is dropped as a byte order mark, wherever it stands.",
    shows("content", lambda text: text.replace("\ufeff", "")),
)
plant(
    "crlf-read-as-lf",
    "Text is read with its line ends changed.",
    shows("content", lambda text: text.replace("\r\n", "\n")),
)


@plant.wrapper("The last chunk has the file's length as `nextOffset`, never null.")
def next_offset_never_null(call: Call, run: Run) -> Result:
    chunk = run(call)
    length = units(chunk["content"]) if _as_text(call) else len(b64decode(chunk["content"]))
    return chunk | {"nextOffset": chunk["offset"] + length}


@plant.wrapper("A pair on a chunk's edge is left out, and `nextOffset` passes over it.")
def pair_on_the_edge_lost(call: Call, run: Run) -> Result:
    chunk = run(call)
    end = chunk["nextOffset"]
    if not (_as_text(call) and end):
        return chunk
    following, after = utf16_chunk(_file(call).utf16 or b"", end, 2)
    return chunk | {"nextOffset": after} if len(following) == 1 and units(following) == 2 else chunk


plant = topic.on("workspace.file.read", "read.snapshot")
plant("chunk-without-manifest", "A chunk lacks the `manifestVersion`.", omits("manifestVersion"))
plant(
    "chunk-with-another-version", "The `version` is not the one that a change takes.", shows("version", _another_hash)
)
plant("chunk-manifest-cached", "The `manifestVersion` stays as it was first read.", remembers("manifestVersion"))
plant(
    "chunk-version-cached", "A file keeps the `version` that it had when first read.", remembers("version", per="path")
)


class _FirstChunks(dict[str, Result]):
    """Of a project, by path."""


@plant.wrapper("Later chunks repeat the first chunk's versions, whatever they came from.")
def versions_cached_from_the_first_chunk(call: Call, run: Run) -> Result:
    chunk, seen = run(call), call.project.state(_FirstChunks)
    if not chunk["offset"]:
        seen[chunk["path"]] = {name: chunk[name] for name in ("version", "manifestVersion")}
    return chunk | seen.get(chunk["path"], {})


def _decode_anyway(call: Call, run: Run) -> Result:
    head, start = run(sent(call, encoding="base64", offset=0)), int(call.arguments.get("offset", 0))
    decoded = _file(call).data.decode(errors="replace").encode("utf-16-le")

    def chunk(count: int) -> Result:
        content, following = utf16_chunk(decoded, start, count)
        return head | {"encoding": "utf-8", "offset": start, "content": content, "nextOffset": following}

    return call.fit(chunk, limits.TEXT_CHUNK_UNITS)


plant = topic.on("workspace.file.read", "read.requires-base64")
plant(
    "binary-read-as-text",
    "Invalid UTF-8 is read as text, with replacement characters.",
    overlooks(codes.REQUIRES_BASE64, _decode_anyway, lambda call: _file(call).text is None),
)
plant(
    "large-gds-read-as-text",
    "A GDS file over 1 MiB is read as text if it is valid UTF-8.",
    overlooks(
        codes.REQUIRES_BASE64, _decode_anyway, lambda call: _file(call).text and call.arguments["path"].endswith(".gds")
    ),
)
plant(
    "large-analysis-read-as-text",
    "An analysis result over 1 MiB is read as text.",
    overlooks(
        codes.REQUIRES_BASE64,
        _decode_anyway,
        lambda call: _file(call).text and call.arguments["path"].endswith(".json"),
    ),
)
plant(
    "requires-base64-miscoded",
    "A binary file gets `INVALID_ENCODING`.",
    miscodes(codes.REQUIRES_BASE64, "INVALID_ENCODING"),
)
plant = topic.on("workspace.file.read", "read.requires-base64", "read.continuation", "read.default-utf8")
plant(
    "text-of-1-mib-unreadable",
    "A text file of exactly 1 MiB cannot be read as text.",
    refuses(lambda call: _as_text(call) and len(_file(call).data) == limits.FILE_BYTES and _file(call).text),
)


def confined(path: str) -> str:
    """What a path becomes when it is joined to the workspace's root and normalized."""
    return normpath("/" + path.lstrip("/")).lstrip("/")


plant = topic.on("workspace.file.read", "read.path-limits")
plant("escaping-path-read", "A path that writes refuse is normalized and read.", maps("path", confined))
plant(
    "shorter-paths-than-writes",
    "Reads refuse paths over 128 characters, which writes take.",
    refuses(lambda call: len(call.arguments["path"]) > 128),
)
plant(
    "ascii-paths-only",
    "Reads refuse paths that are not ASCII, which writes take.",
    refuses(lambda call: not call.arguments["path"].isascii()),
)
