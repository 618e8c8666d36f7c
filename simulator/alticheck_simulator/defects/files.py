"""Writing, deleting and renaming files."""

from base64 import b64decode
from collections.abc import Callable
from hashlib import sha256
from posixpath import basename
from unicodedata import normalize

from alticheck_contract import codes, limits
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import (
    Condition,
    Mistake,
    Run,
    around,
    later,
    maps,
    overlooks,
    races,
    refuses,
    rewrites,
    sent,
    shows,
    then,
)
from alticheck_simulator.defects.projects import start_a_job
from alticheck_simulator.defects.reads import confined
from alticheck_simulator.defects.wiring import at_stage, enforces, miscodes, rewords
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.pipeline import Stage
from alticheck_simulator.state.refusals import Json, Refusal
from alticheck_simulator.state.store import File
from alticheck_simulator.topics.reads import describe_file

topic = Topic("files")

WRITE, DELETE, RENAME = "workspace.file.write", "workspace.file.delete", "workspace.file.rename"
STORAGE = codes.STORAGE_LIMIT[0]


def current_manifest(call: Call) -> Json:
    return {"manifestVersion": call.project.files.manifest_version}


def current_version(call: Call) -> Json:
    file = call.project.files.get(call.arguments.get("from") or call.arguments["path"])
    return {"fileVersion": file.version} if file else {}


def _content(call: Call) -> bytes:
    text: str = call.arguments["content"]
    return b64decode(text) if call.arguments["encoding"] == "base64" else text.encode()


def _size(call: Call) -> int:
    """Without decoding, which fails on content that the handler refuses."""
    text: str = call.arguments["content"]
    return len(text.rstrip("=")) * 3 // 4 if call.arguments["encoding"] == "base64" else len(text.encode())


def _kind(call: Call) -> str:
    path: str = call.arguments["path"]
    return "analysis" if path.startswith("evolve/analysis/results/") else "gds" if path.endswith(".gds") else "ordinary"


def _put(call: Call, file: File) -> Result:
    call.project.files.put(call.arguments["path"], file)
    return describe_file(call.arguments["path"], file) | current_manifest(call)


def _save(call: Call, run: Run) -> Result:
    arguments = call.arguments
    call.project.files.require_current(arguments["manifestVersion"], arguments["path"], arguments["fileVersion"])
    return _put(call, File(_content(call)))


def _old_manifest(call: Call, run: Run) -> Result:
    return run(call) | {"manifestVersion": call.arguments["manifestVersion"]}


def _changes_text(change: Callable[[str], str]) -> Mistake:
    return rewrites(
        lambda call: {"content": change(call.arguments["content"])}, lambda call: call.arguments["encoding"] == "utf-8"
    )


def _too_large_if_not(fits: Condition) -> Mistake:
    return overlooks("FILE_TOO_LARGE", _save, fits)


def _unchecked(call: Call, run: Run) -> Result:
    return run(sent(call, **current_manifest(call), **current_version(call)))


plant = topic.on(WRITE, "file.versions")
plant(
    "short-version", "A write returns 40 digits of the file's version.", shows("version", lambda version: version[:40])
)


@plant.wrapper(
    "A version hashes only the first 64 KiB, so a later change does not show.",
    also=("workspace.file.read", "workspace.source.hierarchy"),
)
def version_hashes_only_the_start(call: Call, run: Run) -> Result:
    run(call)
    file = File(_content(call))
    file.version = sha256(file.data[: 64 * limits.KIB]).hexdigest()
    return _put(call, file)


for tool in (WRITE, DELETE, RENAME):
    verb = tool.rpartition(".")[2]
    plant = topic.on(tool, "file.versions", "file.round-trip")
    plant(
        f"{verb}-returns-the-old-manifest", "The result has the manifest from before the change.", around(_old_manifest)
    )
    plant = topic.on(tool, "file.current-version")
    plant(
        f"{verb}-ignores-the-version",
        "Any file version is accepted.",
        rewrites(current_version, lambda call: call.arguments["fileVersion"]),
    )
    plant = topic.on(tool, "file.current-manifest")
    plant(f"{verb}-ignores-the-manifest", "Any manifest is accepted.", rewrites(current_manifest))
    plant(
        f"{verb}-races",
        "Calls that race with one manifest all win.",
        races(_unchecked, "manifestVersion"),
        transport="http",
    )

plant = topic.on(WRITE, "file.round-trip")
plant("crlf-saved-as-lf", "Line ends are normalized.", _changes_text(lambda text: text.replace("\r\n", "\n")))
plant("text-normalized", "Text is saved in NFC.", _changes_text(lambda text: normalize("NFC", text)))
plant("text-cut-at-nul", "Text is cut at its first NUL.", _changes_text(lambda text: text.partition("\0")[0]))
plant("bom-dropped", "A byte order mark is not saved.", _changes_text(lambda text: text.removeprefix("\ufeff")))
plant(
    "empty-file-refused",
    "Empty content is taken for missing content.",
    refuses(lambda call: not call.arguments["content"]),
)


@plant.wrapper("Base64 content passes through a text decoder, which mangles binary bytes.")
def binary_mangled(call: Call, run: Run) -> Result:
    run(call)
    return _put(call, File(_content(call).decode(errors="replace").encode()))


@plant.wrapper("A shorter content leaves the old file's tail in place.")
def overwrite_does_not_truncate(call: Call, run: Run) -> Result:
    old = call.project.files.get(call.arguments["path"])
    run(call)
    new = _content(call)
    return _put(call, File(new + (old.data[len(new) :] if old else b"")))


@plant.wrapper("Content is stored by file name, so a write also changes its namesakes in other folders.")
def namesakes_overwritten(call: Call, run: Run) -> Result:
    result, files = run(call), call.project.files
    for path in [path for path, _ in files.items() if basename(path) == basename(result["path"])]:
        files.put(path, files.require(result["path"]))
    return result | current_manifest(call)


plant("any-encoding-accepted", "An unknown encoding is taken for `utf-8`.", enforces("encoding", enum=None))


plant = topic.on(DELETE, "file.round-trip")


@plant.wrapper("A deleted file is only emptied.")
def delete_leaves_an_empty_file(call: Call, run: Run) -> Result:
    result = run(call)
    call.project.files.put(result["path"], File(b""))
    return result | current_manifest(call)


@plant.wrapper("Every file whose path starts with the deleted one goes too.")
def delete_by_prefix(call: Call, run: Run) -> Result:
    result, files = run(call), call.project.files
    for path in [path for path, _ in files.items() if path.startswith(result["path"])]:
        files.remove(path)
    return result | current_manifest(call)


plant = topic.on(RENAME, "file.round-trip")


@plant.wrapper("A renamed file also stays at its old path.")
def rename_copies(call: Call, run: Run) -> Result:
    result, files = run(call), call.project.files
    files.put(call.arguments["from"], files.require(result["path"]))
    return result | current_manifest(call)


def _lose_the_source(call: Call, run: Run) -> Result:
    call.project.files.remove(call.arguments["from"])
    raise Refusal("RENAME_FAILED", "The destination does not take this file.")


plant(
    "refused-rename-loses-the-file",
    "The source is removed before an analysis name is checked.",
    overlooks("ANALYSIS_NAME_MISMATCH", _lose_the_source),
)


def _drop_the_source(call: Call, run: Run) -> Result:
    files, target = call.project.files, call.arguments["to"]
    files.remove(call.arguments["from"])
    return describe_file(target, files.require(target)) | current_manifest(call)


plant(
    "rename-onto-a-file-loses-the-source",
    "A rename onto another file succeeds, and only removes the source.",
    overlooks("FILE_EXISTS", _drop_the_source, lambda call: call.arguments["from"] != call.arguments["to"]),
)


plant = topic.on(WRITE, "file.create-null")
plant(
    "null-overwrites",
    "`fileVersion: null` overwrites an existing file.",
    overlooks("FILE_EXISTS", lambda call, run: run(sent(call, **current_version(call)))),
)
plant(
    "null-overwrites-an-empty-file",
    "An empty file counts as absent.",
    overlooks(
        "FILE_EXISTS",
        lambda call, run: run(sent(call, **current_version(call))),
        lambda call: not call.project.files.require(call.arguments["path"]).data,
    ),
)

plant = topic.on(WRITE, "file.current-version")
plant(
    "version-of-a-missing-file-accepted",
    "A write with the version of a deleted file makes it again.",
    overlooks("FILE_NOT_FOUND", lambda call, run: run(sent(call, fileVersion=None))),
)


@plant.wrapper("A stale version is refused after the content has been saved.")
def version_checked_after_the_write(call: Call, run: Run) -> Result:
    try:
        return run(call)
    except Refusal as refusal:
        if refusal.code == "FILE_VERSION_CONFLICT":
            _put(call, File(_content(call)))
        raise


plant = topic.on(WRITE, "file.current-manifest")
plant(
    "creation-ignores-the-manifest",
    "A new file is created under any manifest.",
    rewrites(current_manifest, lambda call: call.arguments["fileVersion"] is None),
)
plant(
    "malformed-manifest-taken-for-none",
    "A `manifestVersion` that is no full hash is not checked.",
    enforces("manifestVersion", pattern=None, minLength=None, maxLength=None),
    rewrites(current_manifest, lambda call: len(call.arguments["manifestVersion"]) != 64),
)


def _check_early(call: Call, meanwhile: Stage) -> None:
    was_current = call.arguments["manifestVersion"] == call.project.files.manifest_version
    before = current_version(call)
    meanwhile(call)
    if was_current:
        sent(
            call, **current_manifest(call), **current_version(call) if before.items() <= call.arguments.items() else {}
        )


topic.on(WRITE, "file.current-manifest", token_alone=False)(
    "versions-checked-too-early",
    "Versions are checked when a call arrives, so a change before it runs is overwritten.",
    at_stage("fault:before", _check_early),
)


def _limit_is_off_by_one(kind: str, most: int) -> None:
    plant = topic.on(WRITE, f"file.size-{kind}")
    plant(
        f"{kind}-one-byte-over",
        "A file may be one byte too large.",
        _too_large_if_not(lambda call: (_kind(call), _size(call)) == (kind, most + 1)),
    )
    plant(
        f"{kind}-at-the-limit-refused",
        "A file at its limit is refused.",
        refuses(lambda call: (_kind(call), _size(call)) == (kind, most)),
    )


_limit_is_off_by_one("ordinary", limits.FILE_BYTES)
_limit_is_off_by_one("gds", limits.GDS_FILE_BYTES)
_limit_is_off_by_one("analysis", limits.ANALYSIS_FILE_BYTES)

plant = topic.on(WRITE, "file.size-ordinary")
plant(
    "size-counts-characters",
    "The limit counts characters, not bytes.",
    _too_large_if_not(lambda call: len(call.arguments["content"]) <= limits.FILE_BYTES),
)
plant(
    "size-counts-base64-text",
    "An ordinary file's limit is held against its base64 text.",
    refuses(lambda call: _kind(call) == "ordinary" and len(call.arguments["content"]) > limits.FILE_BYTES),
)
plant(
    "any-base64-gets-4-mib",
    "Any file sent as base64 gets the limit of a GDS file.",
    _too_large_if_not(lambda call: call.arguments["encoding"] == "base64" and _size(call) <= limits.GDS_FILE_BYTES),
)
topic.on(WRITE, "file.size-ordinary", "file.size-gds")(
    "gds-text-gets-4-mib",
    "A GDS file sent as `utf-8` gets 4 MiB.",
    _too_large_if_not(lambda call: _kind(call) == "gds" and _size(call) <= limits.GDS_FILE_BYTES),
)


def _named_by_prefix(call: Call) -> bool:
    return sha256(_content(call)).hexdigest()[:16] in call.arguments["path"]


plant = topic.on(WRITE, "file.analysis-name")
plant("analysis-name-unchecked", "An analysis result may have any name.", overlooks("ANALYSIS_NAME_MISMATCH", _save))
plant(
    "analysis-name-by-prefix",
    "Only 16 digits of an analysis result's name are compared.",
    overlooks("ANALYSIS_NAME_MISMATCH", _save, _named_by_prefix),
)
plant(
    "small-analysis-name-unchecked",
    "The name is checked only for results over 1 MiB.",
    overlooks("ANALYSIS_NAME_MISMATCH", _save, lambda call: _size(call) <= limits.FILE_BYTES),
)

plant = topic.on(WRITE, "file.no-analysis", token_alone=False)
plant(
    "write-starts-an-analysis",
    "Saving a source file starts a job.",
    then(start_a_job, lambda call: call.arguments["path"].endswith((".sv", ".v"))),
)
plant(
    "write-starts-an-analysis-later",
    "Saving a source file starts a job two seconds later.",
    later(start_a_job, lambda call: call.arguments["path"].endswith((".sv", ".v"))),
)


@topic.on(WRITE, "file.no-analysis").wrapper("Saving `top.sv` analyzes it, and saves the result.")
def write_saves_an_analysis(call: Call, run: Run) -> Result:
    result = run(call)
    if result["path"] == "top.sv":
        analysis = File(f'{{"source": "{result["version"]}"}}'.encode())
        call.project.files.put(f"evolve/analysis/results/{analysis.version}.json", analysis)
    return result | current_manifest(call)


topic.on(WRITE, "read.path-limits")(
    "escaping-path-written", "A path that leaves the workspace is normalized and written.", maps("path", confined)
)
topic.on(RENAME, "read.path-limits")(
    "escaping-path-renamed-to", "A target that leaves the workspace is normalized.", maps("to", confined)
)


def _without_plan_link(call: Call, refusal: Refusal) -> Refusal:
    return Refusal(refusal.code, **{name: value for name, value in refusal.details.items() if name != "planUrl"})


def _saved_anyway(call: Call, run: Run) -> Result:
    _save(call, run)
    return run(sent(call, **current_manifest(call), **current_version(call)))


plant = topic.on(WRITE, "storage.limit", token_alone=False)
plant("storage-miscoded", "A storage refusal is `QUOTA_EXCEEDED`.", miscodes(STORAGE, "QUOTA_EXCEEDED"))
plant(
    "storage-advice-without-link",
    "A storage refusal has reason and advice, but no plan link.",
    rewords(STORAGE, _without_plan_link),
)
plant(
    "storage-link-without-advice",
    "With no valid advice, a storage refusal still has a plan link.",
    rewords(
        STORAGE,
        lambda call, refusal: refusal if refusal.details else Refusal(STORAGE, planUrl="https://cloud.example/plan"),
    ),
)
plant(
    "storage-checked-after-the-write",
    "A storage refusal comes after the file has been saved.",
    overlooks(STORAGE, _saved_anyway),
)
