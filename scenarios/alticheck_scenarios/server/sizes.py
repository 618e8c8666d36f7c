"""The sizes of files and requests, at each limit and one past it, and the storage limit."""

from collections.abc import Callable

import pytest

from alticheck.checking import Control, People, Project, Scratch, assert_refused, checks
from alticheck.text import noise, numbered_text, sha256
from alticheck.topics.reads.samples import ANALYSIS_FOLDER, analysis_result, gds
from alticheck_contract.codes import STORAGE_LIMIT
from alticheck_contract.limits import ANALYSIS_FILE_BYTES, FILE_BYTES, GDS_FILE_BYTES, REQUEST_BYTES

WRITE = "workspace.file.write"

_FREEING_WORDS = ("free", "delet", "remov", "clean", "clear", "reclaim")

Sample = Callable[[int], tuple[str, str | bytes]]

ORDINARY: dict[str, Sample] = {
    "ascii": lambda size: ("large.txt", numbered_text(size)),
    "multi-byte": lambda size: ("wide.txt", "é" * (size // 2) + "x" * (size % 2)),
    "base64": lambda size: ("large.bin", noise(size)),
}
LARGE_ONLY_AS_BASE64: dict[str, Sample] = {
    "gds-as-utf8": lambda size: ("text.gds", numbered_text(size)),
    "analysis-as-utf8": lambda size: (analysis_result(size)[0], analysis_result(size)[1].decode()),
    "gds-in-the-name": lambda size: ("layout.gds.bin", gds(size)),
    "result-named-by-a-short-hash": lambda size: (
        f"{ANALYSIS_FOLDER}/{sha256(analysis_result(size)[1])[:40]}.json",
        analysis_result(size)[1],
    ),
    "result-in-another-folder": lambda size: (
        analysis_result(size)[0].replace("results", "other"),
        analysis_result(size)[1],
    ),
}


def _assert_saved(project: Project, path: str, content: str | bytes) -> None:
    reply = project.try_write(path, content, manifest=project.snapshot()[0], mode="large")
    hint = "; a web framework's own body limit, often 100 KB or 4 MB, is the usual cause"
    transport_refused = reply.uncertain or reply.exchange.response is None or reply.status == 413
    assert reply.ok, f"a file at the limit to be saved{hint if transport_refused else ''}"
    saved = content.encode() if isinstance(content, str) else content
    end = project.try_read(path, offset=len(saved) - 64, encoding="base64")
    assert project.bytes_of(end) == saved[-64:], "the file to be saved to its end"


def _assert_write_refused(project: Project, path: str, content: str | bytes) -> None:
    assert_refused(lambda: project.try_write(path, content), project.snapshot, "the write")


@checks("file.size-ordinary", tool=WRITE)
@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_file_goes_up_to_one_mib(project: Project, kind: str) -> None:
    _assert_saved(project, *ORDINARY[kind](FILE_BYTES))
    _assert_write_refused(project, *ORDINARY[kind](FILE_BYTES + 1))


@checks("file.size-ordinary", tool=WRITE)
@pytest.mark.parametrize("kind", LARGE_ONLY_AS_BASE64)
def test_larger_limits_apply_to_nothing_else(project: Project, kind: str) -> None:
    project.write("alu.sv", "valid")

    _assert_write_refused(project, *LARGE_ONLY_AS_BASE64[kind](FILE_BYTES + 1))


@checks("file.size-gds", tool=WRITE)
def test_gds_file_goes_up_to_four_mib(fresh_project: Project) -> None:
    _assert_saved(fresh_project, "layout/top.gds", gds(GDS_FILE_BYTES))
    _assert_write_refused(fresh_project, "layout/top.gds", gds(GDS_FILE_BYTES + 1))


@checks("file.size-analysis", "message.request-size", tool=WRITE)
def test_analysis_result_goes_up_to_eight_mib(fresh_project: Project) -> None:
    _assert_saved(fresh_project, *analysis_result(ANALYSIS_FILE_BYTES))
    _assert_write_refused(fresh_project, *analysis_result(ANALYSIS_FILE_BYTES + 1))


@checks("file.analysis-name", tool=WRITE)
def test_analysis_result_is_named_by_its_hash(project: Project) -> None:
    path, content = analysis_result(100)
    other_path, other_content = analysis_result(101)
    digest = sha256(content)
    nearly = digest[:-1] + ("0" if digest[-1] != "0" else "1")

    _assert_write_refused(project, other_path, content)
    _assert_write_refused(project, f"{ANALYSIS_FOLDER}/{nearly}.json", content.decode())
    assert project.try_write(path, content).ok
    _assert_write_refused(project, path, other_content)


@checks("message.request-size", tool=WRITE)
def test_request_over_twelve_mib_is_refused(project: Project) -> None:
    """The write itself is small and valid: only the request's padding is past the limit."""
    project.session.need_http("a refused request, which has no id to answer to")
    arguments = project.write_arguments("padded.txt", project.session.unique())
    arguments |= {"projectId": project.id, "generation": project.current_generation()}
    before = project.snapshot()

    reply = project.connection.call(WRITE, arguments, mode="large", meta={"alticheck/padding": "x" * REQUEST_BYTES})

    cut_off = reply.exchange.broken is not None and reply.exchange.broken.kind == "dropped"
    assert reply.refused or cut_off, "a refusal, such as HTTP 413"
    assert project.snapshot() == before, "no change"
    project.do(WRITE, arguments)


@checks("storage.limit", tool=WRITE, needs=["policy", "users", "connections"])
@pytest.mark.parametrize("storage", ["full", "full-without-advice"])
def test_storage_refusal_has_all_its_advice_or_none(
    people: People, scratch: Scratch, control: Control, storage: str
) -> None:
    with people.as_founder() as founder:
        project = scratch.shared()
        arguments, before = project.write_arguments(project.new_path(), "more"), project.snapshot()
        with control.policy(founder.organization_id, storage=storage):
            reply = project.call(WRITE, arguments, mode="limited")

        assert reply.has_code(*STORAGE_LIMIT), " or ".join(STORAGE_LIMIT)
        assert project.snapshot() == before, "no change"
        project.do(WRITE, arguments)

    said = reply.error.text if reply.error else ""
    has_link, has_advice = "://" in said or "\n/" in said, any(each in said.lower() for each in _FREEING_WORDS)
    if storage == "full":
        assert has_link and has_advice, "the reason, advice on freeing space and the plan link together"
    else:
        assert not has_link and not has_advice, "the code alone"
