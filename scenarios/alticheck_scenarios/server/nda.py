"""NDA protection: before a call, in its final check, and where it does not apply."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from alticheck.checking import (
    Blocked,
    Control,
    NoFixture,
    Project,
    Reply,
    ReusableCall,
    Scratch,
    Session,
    Untested,
    ValidCall,
    checks,
)
from alticheck.dialect.fields import leaves
from alticheck.outcomes import Violation
from alticheck.resources.existing import protected_project, readable_project
from alticheck.resources.people import Person
from alticheck.resources.projects import is_listed
from alticheck.topics.files import settings
from alticheck.topics.valid_calls import declaration_of, valid_call
from alticheck_contract import CLAUSES, Tool
from alticheck_contract.codes import NDA_OWNER_REQUIRED, NDA_PROTECTED, NDA_UNVERIFIED, RATE_LIMITED

GUARDED = CLAUSES["nda.refused"].tools
READING = [each for each in GUARDED if not each.changes]
CHANGING = [each for each in GUARDED if each.changes]

_READ = "workspace.file.read"
_CANARY = "module only_this_project_holds_it; endmodule"
_USUAL_PATHS = ("README.md", "top.sv", "rtl/top.sv", "src/top.sv", "secret.sv", "rtl/secret.sv")
_WORD = re.compile(r"(?<![\w-])[^\W\d_]{3,}(?![\w-])")  # and so no part of an id
_DESIGN_TEXT = re.compile(r"endmodule|\bmodule \w{1,80} ?[(;#]|\w{2}\.s?vh?\b(?!\.\w)")


def _scratch_project_of(call: ValidCall) -> Project:
    call.session.guard.need("write")
    if call.project is None or not call.session.guard.owns(call.project.id):
        raise Untested("it needs a scratch project", remedy="offer projects.create and projects.delete")
    return call.project


def _can_set_nda(session: Session) -> bool:
    return session.control.has("nda") and session.guard.allows("write") and session.offers("projects.create")


def _sent_text(arguments: Mapping[str, object]) -> str:
    """A refusal may repeat what it was sent."""
    return "\n".join(map(str, leaves(dict(arguments))))


def _known_content(call: ValidCall) -> list[str]:
    """What would show a leak."""
    sent = _sent_text(call.arguments)
    known = [each for each in call.project.distinctive_texts if each not in sent] if call.project else []
    return [call.content, *known] if call.content else known


def _keeps_content(call: ValidCall, reply: Reply) -> None:
    assert not any(map(reply.reveals, _known_content(call) if reply.error else filter(None, [call.content]))), (
        "no project content"
    )


@contextmanager
def _with_content_to_leak(spare: ValidCall) -> Iterator[None]:
    project, path = _scratch_project_of(spare), None
    can_add = project.session.offers("workspace.file.delete") and "manifestVersion" not in spare.arguments
    if can_add and not _known_content(spare):
        with suppress(Untested, Blocked, Violation):
            path = project.write(project.new_path("0-canary/confidential.sv"), _CANARY).path
        spare.state_before = spare.read_state()
    yield
    if not _known_content(spare):
        project.session.record.judged[spare.tool.name] = {"nda.refused", "nda.unverified"}
    if path:
        with suppress(Untested, Blocked, Violation):
            project.delete(path)


@checks("nda.refused", "nda.no-content", tool=GUARDED, verifies=False)
def test_protected_project_is_refused(session: Session, spares: ReusableCall, tool: Tool) -> None:
    if _can_set_nda(session):
        _names_the_protection(spares.of(tool), "protected", NDA_PROTECTED)
        return
    protected = protected_project(session)
    if tool.changes and not session.guard.may_change(protected.id):
        raise NoFixture(
            "a change is sent to a project under NDA only if that project is disposable",
            remedy="give the control `nda` (--control-url), or a disposable `fixtures.nda_project` in alticheck.toml",
        )

    reply = protected.call(tool, spares.of(tool).arguments)

    assert reply.has_code(NDA_PROTECTED), NDA_PROTECTED
    sent = _sent_text(reply.sent)
    if any(found not in sent for found in _DESIGN_TEXT.findall(reply.exchange.body)):
        raise Violation(tool, "nda.no-content", expected="no project content", got="RTL source, or a source's path")
    if tool.short == _READ:
        _reads_are_refused_alike(protected, reply)
    session.record.judged[tool.name] = {"nda.refused"}  # with the content unknown, its absence is not shown


def _reads_are_refused_alike(protected: Project, of_no_file: Reply) -> None:
    """Words that come with one path, each time, and not with a file that does not exist, come from the project."""

    def words_for(path: str) -> set[str]:
        reply = protected.call(_READ, {"path": path})
        assert reply.has_code(NDA_PROTECTED), NDA_PROTECTED
        return _words(reply) - _words(of_no_file) - set(_WORD.findall(path))

    for path in _likely_paths(protected.session):
        if len(words := words_for(path)) > 1 and len(words & words_for(path)) > 1:
            raise Violation(
                of_no_file.tool, "nda.no-content", expected="no project content", got="text that depends on the file"
            )


def _words(refusal: Reply) -> set[str]:
    return set(_WORD.findall(refusal.error.text)) if refusal.error else set()


def _likely_paths(session: Session) -> list[str]:
    """Projects of one account often begin with the same files."""
    neighbours: list[str] = []
    with suppress(Untested, Blocked, Violation):
        project = readable_project(session)
        neighbours = project.paths_on(project.call("workspace.files.list"))
    return list(dict.fromkeys([*_USUAL_PATHS, *neighbours[:4]]))


@checks("nda.unverified", "nda.no-content", tool=GUARDED, verifies=False, needs=["nda"])
def test_unverifiable_protection_is_refused(spare: ValidCall) -> None:
    _names_the_protection(spare, "unverifiable", NDA_UNVERIFIED)


def _names_the_protection(spare: ValidCall, state: str, code: str) -> None:
    with _with_content_to_leak(spare):
        with spare.session.control.nda(_scratch_project_of(spare).id, state):
            reply = spare.send(mode="limited" if state == "unverifiable" else "normal")

        assert reply.has_code(code), code
        _keeps_content(spare, reply)
        look = spare.assert_nothing_starts if state == "protected" else spare.assert_unchanged
        look("the tool not to run")


def _is_withheld(call: ValidCall, action: str) -> Reply:
    project, control = _scratch_project_of(call), call.session.control
    with (
        _protection_lifted(control, project, action),
        control.fault(call.tool, "after", action, projectId=project.id) as fault,
    ):
        reply = call.send(mode="raw")
        fault.require_fired()

    _keeps_content(call, reply)
    # Where the contract names no result, whether a bare acknowledgement is project content is open.
    if reply.succeeded and not (call.tool.returns or declaration_of(call.tool).returns_content):
        call.session.advise("A bare acknowledgement goes out without the final NDA and generation check.")
        call.session.record.judged[call.tool.name] = set()
    else:
        assert reply.error and reply.error.kind in ("refusal", "rate-limit", "uncertain"), "the result to be withheld"
    return reply


@contextmanager
def _protection_lifted(control: Control, project: Project, action: str) -> Iterator[None]:
    try:
        yield
    finally:
        if action.endswith("-nda"):
            control.set_nda(project.id, "open")


@checks("nda.final-check", tool=GUARDED, verifies=False, needs=["nda", "fault:protect-nda"])
def test_result_is_withheld_if_protection_begins_in_mid_call(take: Callable[[], ValidCall]) -> None:
    _is_withheld(take(), "protect-nda")


@checks("nda.final-check", tool=READING, verifies=False, needs=["nda", "fault:unverify-nda"])
def test_result_is_withheld_if_the_final_check_fails(take: Callable[[], ValidCall]) -> None:
    _is_withheld(take(), "unverify-nda")


@checks("nda.final-check", tool=READING, verifies=False, needs=["fault:raise-generation"])
def test_result_is_withheld_if_the_generation_rises_in_mid_call(take: Callable[[], ValidCall]) -> None:
    _is_withheld(take(), "raise-generation")


@checks("nda.final-check", tool=CHANGING, verifies=False, needs=["nda", "fault:unverify-nda"])
def test_result_of_a_change_is_withheld_if_the_final_check_fails(take: Callable[[], ValidCall]) -> None:
    _is_withheld(take(), "unverify-nda")


@checks("nda.final-check", tool=CHANGING, verifies=False, needs=["fault:raise-generation"])
def test_result_of_a_change_is_withheld_if_the_generation_rises(take: Callable[[], ValidCall]) -> None:
    _is_withheld(take(), "raise-generation")


@checks("nda.final-rate-limit", tool=GUARDED, verifies=False, needs=["fault:rate-limit", "users", "connections"])
def test_result_is_withheld_if_the_final_check_meets_the_request_limit(
    founder: Person, take: Callable[[], ValidCall]
) -> None:
    reply = _is_withheld(take(), "rate-limit")

    assert reply.succeeded or reply.has_code(RATE_LIMITED), RATE_LIMITED


@checks("nda.exempt", tool=CLAUSES["nda.exempt"].tools, verifies=False)
def test_account_tools_work_under_protection(
    session: Session, scratch: Scratch, control: Control, tool: Tool, take: Callable[[], ValidCall]
) -> None:
    if not _can_set_nda(session):
        protected = protected_project(session)
        if tool.changes and tool.takes_project:
            control.need("nda")
        call = valid_call(session, tool)
        call.project = protected if tool.takes_project else None
        _works(call, protected)
        return
    call = take()
    protected = call.project or scratch.shared()
    control.set_nda(protected.id, "protected")
    try:
        _works(call, protected)
    finally:
        if not declaration_of(tool).deletes_project:
            control.set_nda(protected.id, "open")


def _works(call: ValidCall, protected: Project) -> None:
    assert call.send().ok
    if call.tool.short == "workspaces.list":
        assert is_listed(call.session.owner, protected.id), "the protected project to be listed"


@checks("nda.record-read-only", tool="workspace.settings.update")
def test_nda_record_cannot_be_changed(scratch: Scratch, project: Project) -> None:
    settings.try_update(project, "project", settings.new_patch(project, "project")).require()
    key = project.session.control.nda_settings_key or _find_nda_key(scratch, project)
    before = settings.values(settings.get(project, "project"))

    for record in ({"enabled": True}, None):
        reply = settings.try_update(project, "project", {**settings.new_patch(project, "project"), key: record})
        assert reply.has_code(NDA_OWNER_REQUIRED), NDA_OWNER_REQUIRED

    assert settings.values(settings.get(project, "project")) == before


def _find_nda_key(scratch: Scratch, project: Project) -> str:
    """A guessed key counts only once the server has named the code for it."""
    record = settings.nda_values(project)
    scratch.retire(project)
    for patch in settings.nda_patches(project):
        if settings.try_update(project, "project", patch).has_code(NDA_OWNER_REQUIRED):
            key = next(iter(patch))
            if settings.try_update(project, "project", {key: None}).has_code(NDA_OWNER_REQUIRED):
                return key
        assert all(settings.nda_values(project).get(at) == each for at, each in record.items()), (
            "the NDA record to stay"
        )
    raise NoFixture(
        "the settings key of the NDA record is not known", remedy="set `fixtures.nda_settings_key` in alticheck.toml"
    )
