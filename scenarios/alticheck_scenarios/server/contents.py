"""What results hold: identity, projects, files, settings, search and diagnostics. Other topics are in `contents_*`."""

from contextlib import suppress
from dataclasses import replace

from alticheck.checking import Blocked, Project, Session, Untested, ValidCall, checks
from alticheck.dialect import kinds, parts
from alticheck.dialect.contents import CLAUSE, Part, assert_holds, leaves_of, nothing_to_show
from alticheck.dialect.fields import leaves
from alticheck.dialect.parts import field, items, mentioning
from alticheck.resources.existing import any_project
from alticheck.resources.files import LIST_MANIFEST
from alticheck.resources.removal import marked_ids
from alticheck.topics.projects import source
from alticheck_contract import Tool

_LET_IT_WRITE = "add `write` to --allow, or name another project as `fixtures.project` in alticheck.toml"
_DETAILS = r"(name|slug|title|description)$"
_OTHER_IDS = r"org|tenant|owner|account|user|by$"


def _unless_made(call: ValidCall, what: str) -> Untested | None:
    """An existing project may have none of what the run would put into its own."""
    return None if call.content else nothing_to_show(what, _LET_IT_WRITE)


@checks(CLAUSE, tool=["cloud.identity"])
def test_account_and_organization(call: ValidCall) -> None:
    others = r"(session|client|connection|grant|device)\.?id$|scope"
    account = r"(account|user|subject|principal)\.?(id|uuid)?$|(^|\.)sub$"
    organization = r"(org|organi[sz]ation|tenant)s?\.?(id|uuid)?$"

    assert_holds(
        call.send(),
        parts.identifier("account", "the account's id", account, never=others),
        parts.identifier("organization", "the organization's id", organization, never=others),
    )


@checks(CLAUSE, tool=["workspaces.list"], basic=True)
def test_projects(session: Session, call: ValidCall) -> None:
    unless: Untested | None = nothing_to_show("project", _LET_IT_WRITE)
    with suppress(Untested, Blocked):
        if any_project(session).details().succeeded:
            unless = None
            session.pace.poll(lambda: any(map(parts.listed, leaves_of(call.send()))), "a project to be listed", 10)

    assert_holds(
        call.send(), items("projects", "the projects", "projects|workspaces", unless=unless), field("nextCursor")
    )


def _any_project_at_all(session: Session) -> Project:
    """A new project is not usable if its details are wanting, but the list still shows it."""
    try:
        return any_project(session)
    except Blocked:
        for made in marked_ids(session.owner, session.plan.marker):
            return Project(session.owner, made)
        raise


@checks(CLAUSE, tool=["workspaces.get"], basic=True)
def test_project_and_workspace(session: Session) -> None:
    version = r"version|generation|revision|epoch|etag|(^|\.)(rev|gen)$"
    # The project has a state of its own, which may or may not stand for the workspace's.
    state = rf"(?<!project)(?<!project\.){parts.STATE_NAMES}"

    reply = _any_project_at_all(session).details()

    has_none = any(each.value is None and each.is_named("workspace$") for each in leaves_of(reply))
    unless = nothing_to_show("workspace", _LET_IT_WRITE) if has_none else None
    assert_holds(
        reply,
        Part(
            "project", "the project's details", _DETAILS, known=mentioning(session.plan.marker), could=parts.free_text
        ),
        parts.state(
            "state", "the workspace's state", state, never=r"role$|(^|\.)nda|protect|visibility|region", unless=unless
        ),
        Part(
            "generation",
            "its version",
            version,
            could=lambda leaf: parts.number(leaf) or parts.digest(leaf),
            unless=unless,
        ),
    )


@checks(CLAUSE, tool=["projects.create"])
def test_new_project(call: ValidCall) -> None:
    named = mentioning(call.arguments["name"])

    assert_holds(
        call.send(),
        parts.identifier("id", "the project's id", r"(^|\.|project|workspace)(id|uuid)$", never=_OTHER_IDS),
        Part(
            "project",
            "its details",
            known=named,
            echoes=True,
            unless=Untested("the result names the project only by its id"),
        ),
    )


@checks(CLAUSE, tool=["projects.update"])
def test_updated_project(session: Session, call: ValidCall) -> None:
    call.send().require()
    assert call.project

    reply = call.project.call(call.tool, {"description": session.unique()})

    named = mentioning(call.arguments["name"])
    assert_holds(reply, Part("project", "the project", r"(name|slug)$", known=named, could=parts.free_text))


@checks(CLAUSE, tool=["projects.delete"])
def test_deletion_and_its_operation(call: ValidCall) -> None:
    """That the deletion was accepted shows in the success itself."""
    assert call.project
    stamps = [each for each in leaves_of(call.project.details()) if each.is_named("requestid$")]
    names, others = r"(operation|op|deletion|job|task)\.?(id|uuid)?$", rf"{_OTHER_IDS}|workspace\.?id$"
    operation = parts.identifier("operation", "an operation id", names, never=others)

    assert_holds(
        call.send(),
        replace(operation, kind=parts.id_like),
        keeping="(?!)" if stamps else "requestid$",
    )


@checks(CLAUSE, tool=[source.GET])
def test_source_or_null(session: Session, call: ValidCall) -> None:
    assert call.project
    if session.guard.owns(call.project.id) and session.offers(source.PUT):
        call.project.do(source.PUT, source.new_source(call.project))

    reply = call.send()

    assert_holds(reply, replace(field("source"), shown=reply.data is None and bool(reply.result.get("content"))))


@checks(CLAUSE, tool=[source.PUT])
def test_saved_source(call: ValidCall) -> None:
    saved = Part(
        "source", "the saved `source`", known=lambda leaf: "source" in leaf.path and leaf.is_filled, echoes=True
    )

    assert_holds(call.send(), saved)


@checks(CLAUSE, tool=[source.DELETE])
def test_whether_a_source_was_removed(call: ValidCall) -> None:
    first, repeat = call.send().require(), call.send()

    assert_holds(first, parts.whether("whether a connection was removed", first, repeat if repeat.succeeded else None))


@checks(CLAUSE, tool=["workspace.files.list"])
def test_files(session: Session, tool: Tool) -> None:
    """The usual way to save a file reads this very list, so the write here takes only the manifest from it."""
    project, unless = _any_project_at_all(session), None
    manifest = project.call(tool).get(LIST_MANIFEST)
    if manifest and session.guard.owns(project.id) and session.offers("workspace.file.write"):
        project.try_write(project.new_path(), "text", file_version=None, manifest=manifest).require()
    else:
        unless = nothing_to_show("file", _LET_IT_WRITE)

    files = items("files", "the files", "files|entries", unless=unless)
    assert_holds(project.call(tool), files, field("nextCursor"), field("manifestVersion"))


@checks(CLAUSE, tool=["workspace.file.read"])
def test_chunk(call: ValidCall) -> None:
    reply = call.send()

    has_bytes = any(each.is_named(r"(size|bytes|length|nextoffset)$") and each.value for each in leaves_of(reply))
    chunk = Part(
        "text" if call.content else "base64",
        "the chunk",
        r"(content|contents|text|chunk|data|body|base64|bytes)$",
        parts.text,
        known=mentioning(call.content),
        could=lambda leaf: not call.content and parts.free_text(leaf),
        never=r"type$|encoding$",
        unless=None if has_bytes else _unless_made(call, "content"),
    )
    assert_holds(reply, chunk, *map(field, ("encoding", "version", "manifestVersion", "nextOffset")))


@checks(CLAUSE, tool=["workspace.file.write"])
def test_revisions(call: ValidCall) -> None:
    assert call.project
    reply = call.send().require()

    version = mentioning(call.project.version(call.arguments["path"]))
    revision = Part(
        "version",
        "the file's revision",
        "version|revision",
        parts.text,
        version,
        parts.digest,
        never="manifest|prev|old",
    )
    assert_holds(reply, revision, parts.manifest(call.project.manifest))


@checks(CLAUSE, tool=["workspace.file.delete", "workspace.file.rename"])
def test_file_and_manifest(call: ValidCall) -> None:
    assert call.project
    reply = call.send().require()

    is_renamed = "to" in call.arguments
    path = Part(
        "path",
        "the renamed file" if is_renamed else "the deleted path",
        known=mentioning(call.arguments["to" if is_renamed else "path"]),
        could=lambda leaf: is_renamed and leaf.is_named("file") and leaf.is_filled,
        echoes=True,
    )
    assert_holds(reply, path, parts.manifest(call.project.manifest))


def _settings(value: object, unless: Untested | None) -> Part:
    """Settings may stand at the top of the result, under any keys."""
    return Part(
        "settings",
        "the settings",
        r"(settings|values|config|configuration|preferences|prefs|document)\.",
        known=mentioning(value if kinds.text(value) else None),
        could=lambda leaf: leaf.is_filled and not leaf.is_named(r"(version|revision|etag|edat|updated|scope)$"),
        unless=unless,
    )


@checks(CLAUSE, tool=["workspace.settings.get"])
def test_settings(call: ValidCall) -> None:
    assert_holds(call.send(), _settings(call.content, _unless_made(call, "setting")))


@checks(CLAUSE, tool=["workspace.settings.update"])
def test_updated_settings(call: ValidCall) -> None:
    assert_holds(call.send(), _settings(next(leaves(call.arguments["patch"])), None))


@checks(CLAUSE, tool=["workspace.search"])
def test_matches(call: ValidCall) -> None:
    matches = items("matches", "the matches", "matches|hits", never="skip|invalid", unless=_unless_made(call, "match"))

    assert_holds(call.send(), matches, field("nextCursor"))


@checks(CLAUSE, tool=["workspace.search.replace"])
def test_receipts(call: ValidCall) -> None:
    receipts = items("receipts", "a receipt per file", "receipt", never="finalcheck")

    assert_holds(call.send(), receipts, field("finalCheck"))


@checks(CLAUSE, tool=["workspace.source.hierarchy"])
def test_hierarchy_and_its_limits(call: ValidCall) -> None:
    entries = items(
        "entries",
        "the entries",
        "entries|nodes|tree",
        never="limit|candidate|roots",
        unless=_unless_made(call, "module"),
    )
    limits = Part(
        "limits",
        "the limits",
        r"limit|(^|\.)(max|caps|bounds|budget)",
        lambda leaf: leaf.value not in (None, {}) and "limit" in ".".join(leaf.within or ["limit"]).lower(),
        could=lambda leaf: parts.number(leaf) or kinds.boolean(leaf.value),
        never=parts.apart_from(r"total|count$|offset$|hasmore$", but="limit|max|caps|bounds|budget"),
    )

    assert_holds(call.send(), entries, limits, field("nextOffset"))


@checks(CLAUSE, tool=["workspace.diagnostics.list"])
def test_records(call: ValidCall) -> None:
    records = items("records", "the records", "records|entries", unless=_unless_made(call, "record"))

    assert_holds(call.send(), records, field("nextCursor"), field("highWatermark"))


@checks(CLAUSE, tool=["workspace.diagnostics.append"])
def test_saved_records(call: ValidCall) -> None:
    records = items("records", "the saved records", "records|entries", never="conflict")

    assert_holds(call.send(), replace(records, echoes=True), field("conflictingIds"))
