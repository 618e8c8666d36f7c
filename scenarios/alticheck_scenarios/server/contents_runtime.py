"""What results hold: runtimes, terminals and jobs."""

from contextlib import suppress
from dataclasses import replace

from alticheck.checking import Blocked, Reply, Session, Untested, ValidCall, checks
from alticheck.dialect import kinds, parts
from alticheck.dialect.contents import CLAUSE, Leaf, Part, assert_holds, filled, leaves_of, nothing_to_show
from alticheck.dialect.parts import STATE_NAMES, field, mentioning
from alticheck.resources.runtime import GET, OPEN, PROVISION, READ, RESUME, STATUS, STOP
from alticheck.resources.runtime_projects import running_project
from alticheck.text import from_base64, sha256
from alticheck.topics.jobs import driver as jobs
from alticheck.topics.jobs.estimates import ESTIMATE, SUBMIT
from alticheck.topics.terminals import driver as terminals
from alticheck.topics.valid_calls import ReusableCall, valid_call
from alticheck_contract import Tool, tool_named

_LET_IT_RUN = "add `write` and `execute` to --allow"
_MACHINE = r"runtime|instance|machine|(^|\.)vm|container|compute|sandbox|runner"
_TERMINALS = r"terminal|session|(^|\.)pty|shell"
_RESOURCES = r"resource|cpu|cores|memory|(^|\.)(mem|ram)|disk|storage|quota|usage|capacity|allocation"
_CAPABILITIES = r"abilit|feature|support|permission|(^|\.)can(?!cel)"
_OF_A_LIFECYCLE_CALL = r"scaffold|mode$|operation$|desired|replay|idempotent|duplicate"
_OF_A_JOB = r"cancel|operation$|currency|unit$|cost|price|credit|charge|offer|estimate|policy|manifest|engine$"
_CLEANUP, _SETTLEMENT = r"clean|teardown|release", r"settle|billing|accounting"


def _send(call: ValidCall) -> Reply:
    """It costs money, so it also serves the tool's negative checks as their valid call."""
    reply = call.send().require()
    call.session.kept(ReusableCall).note_success(call)
    return reply


def _any_state(leaf: Leaf) -> bool:
    """Whether it could be a state that has a field or an object of its own."""
    return parts.word_or_flag(leaf) or (not leaf.is_filled and not leaf.is_named(rf"{parts.LABELS}|at$"))


def _of_a_running_project(session: Session, tool: Tool) -> tuple[Reply, bool]:
    """The result for a runtime that runs, and True; or else for any project, which may have no runtime to describe."""
    try:
        project = running_project(session)
    except (Untested, Blocked):
        return valid_call(session, tool).send(), False
    return project.call(tool), True


def _runtime_state(names: str, never: str, runs: bool) -> Part:
    part = parts.state("state", "the runtime's state", names, never=never)
    return replace(part, known=lambda leaf: not runs and leaf.value is None and leaf.is_named(rf"({_MACHINE})$"))


def _state_beside_resources(runs: bool) -> Part:
    return _runtime_state(rf"{STATE_NAMES}|runtime$", f"{_TERMINALS}|{_RESOURCES}|{_OF_A_LIFECYCLE_CALL}", runs)


@checks(CLAUSE, tool=[GET], basic=True)
def test_runtime_has_a_state(session: Session, tool: Tool) -> None:
    """Other checks watch runtimes by it, so without one their failures prove nothing."""
    reply, runs = _of_a_running_project(session, tool)

    assert_holds(reply, _state_beside_resources(runs))
    session.record.judged[tool.name] = set()  # the clause takes the other parts as well


@checks(CLAUSE, tool=[GET])
def test_runtime_resources_and_terminals(session: Session, tool: Tool) -> None:
    handle = None
    with suppress(Untested, Blocked):
        handle = terminals.standing_terminal(running_project(session)).handle

    reply, runs = _of_a_running_project(session, tool)

    def could(leaf: Leaf) -> bool:
        return (parts.word_or_flag(leaf) or parts.number(leaf) or parts.listed(leaf)) and not leaf.is_named(
            "idle|start"
        )

    no_resources = None if runs else nothing_to_show("resources", _LET_IT_RUN)
    no_terminal = None if handle else nothing_to_show("terminal", _LET_IT_RUN)
    of_resources, of_terminals = (filled if each else parts.anything for each in (runs, handle))
    assert_holds(
        reply,
        _state_beside_resources(runs),
        Part(
            "resources",
            "its resources",
            _RESOURCES,
            of_resources,
            could=could,
            never=_OF_A_LIFECYCLE_CALL,
            unless=no_resources,
        ),
        Part(
            "terminals",
            "its terminals",
            _TERMINALS,
            of_terminals,
            mentioning(handle),
            could,
            _OF_A_LIFECYCLE_CALL,
            unless=no_terminal,
        ),
    )


@checks(CLAUSE, tool=[STATUS])
def test_workspace_capabilities_and_runtime(session: Session, tool: Tool) -> None:
    reply, runs = _of_a_running_project(session, tool)

    asides = f"{_CAPABILITIES}|{_TERMINALS}|{_OF_A_LIFECYCLE_CALL}"
    capabilities = Part(
        "capabilities",
        "the capabilities",
        _CAPABILITIES,
        known=lambda leaf: (
            kinds.boolean(leaf.value) and leaf.is_named(r"(^|\.)(file(s|access)|git|jobs|analysis|terminals|search)$")
        ),
        could=lambda leaf: (
            parts.listed(leaf) or kinds.boolean(leaf.value) or (parts.word(leaf) and not leaf.is_named(_MACHINE))
        ),
        unless=None if runs else nothing_to_show("capability", _LET_IT_RUN),
    )
    assert_holds(
        reply,
        parts.state("workspace", "the workspace's state", rf"{STATE_NAMES}|workspace$", never=f"{_MACHINE}|{asides}"),
        capabilities,
        _runtime_state(rf"({_MACHINE})(.*{STATE_NAMES}|$)", asides, runs),
    )


@checks(CLAUSE, tool=[PROVISION, STOP, RESUME])
def test_lifecycle_state(call: ValidCall) -> None:
    state = parts.state("state", "the runtime's state", rf"{STATE_NAMES}|runtime$", never=_OF_A_LIFECYCLE_CALL)

    assert_holds(_send(call), state)


@checks(CLAUSE, tool=[OPEN])
def test_session_handle(session: Session) -> None:
    names = r"(session|terminal|handle)\.?(id)?$|(^|\.)id$"

    with terminals.closing(running_project(session)) as opener:
        assert_holds(opener(), parts.identifier("session", "a session handle", names, never=r"cursor|runtime|pid$"))


@checks(CLAUSE, tool=[READ])
def test_output(session: Session) -> None:
    terminal, word = terminals.standing_terminal(running_project(session)), terminals.new_word()
    before = terminal.try_read(terminal.cursor).get(terminals.NEXT_CURSOR)
    if session.offers(terminals.WRITE):
        terminal.enter(f"echo {word}")

    def is_output(leaf: Leaf) -> bool:
        return (
            parts.text(leaf) and bool(from_base64(leaf.value)) and not leaf.is_named(r"(id|cursor|stream|type|name)$")
        )

    def has_moved() -> bool:
        return bool(terminal.try_read(terminal.cursor).get(terminals.NEXT_CURSOR) != before)

    has_output = session.pace.poll(has_moved, "a terminal's cursor to move", 10)

    output = Part(
        "chunks",
        "the output",
        r"chunk|output|base64|(data|content|bytes|text)$",
        parts.text,
        known=lambda leaf: is_output(leaf) and word.encode() in (from_base64(leaf.value) or b""),
        could=is_output,
        never=r"(encoding|state|status)$",
        unless=None if has_output else Untested("the terminal has no output", remedy="give it a shell or an echo"),
    )
    mark = Part(
        "truncation",
        "a truncation mark",
        r"truncat|lost|dropped|gap|overflow|discard|evict|missed|loss",
        parts.anything,
        could=lambda leaf: kinds.boolean(leaf.value),
        unless=Untested("the truncation mark may show only once output was lost, which `terminal.truncation` judges"),
    )
    assert_holds(terminal.try_read(terminal.cursor), output, field("nextCursor"), field("hasMore"), mark)


@checks(CLAUSE, tool=[ESTIMATE])
def test_manifest_offers_and_policy(call: ValidCall) -> None:
    assert call.project
    files = r"manifest|files|sources|bundle"

    def could_be_policy(leaf: Leaf) -> bool:
        return leaf.within is None and parts.id_like(leaf)

    assert_holds(
        call.send(),
        parts.manifest(call.project.manifest),
        parts.identifier("estimate", "the estimate", r"(estimate|quote)\.?id$|^((data|result)\.)?id$", never=files),
        Part("offer", "its offers", r"offer|option|tiers|plans", could=parts.listed, never=files),
        Part("policy", "the usage policy", r"polic|terms|usage", could=could_be_policy, never=files),
    )


@checks(CLAUSE, tool=[SUBMIT])
def test_receipt_and_manifest(call: ValidCall) -> None:
    receipt = Part(
        "receipt", "a job receipt", rf"receipt|job\.|accepted|edat$|{STATE_NAMES}", could=filled, never="manifest"
    )

    assert_holds(_send(call), receipt, parts.manifest(call.arguments["manifestVersion"], echoes=True))


@checks(CLAUSE, tool=[jobs.GET])
def test_job_and_publication_state(session: Session) -> None:
    job = jobs.shared_job(session)
    with suppress(Blocked):  # waiting for its end takes the very state that may be missing
        job = jobs.finished_job(session)

    published = r"publi|artifact|upload"
    asides = f"{_OF_A_JOB}|{_CLEANUP}|{_SETTLEMENT}"
    publication = Part(
        "publication",
        "the artifacts' publication state",
        published,
        lambda leaf: parts.word_or_flag(leaf) if leaf.within is None else leaf.is_named(rf"publi|{STATE_NAMES}"),
        known=lambda leaf: parts.word(leaf) and "publi" in leaf.value.lower(),
        could=lambda leaf: _any_state(leaf) or parts.listed(leaf) or leaf.is_named(published),
        never=parts.apart_from(asides, but=published),
    )

    state = parts.state("state", "the job's state", never=f"{published}|{asides}")
    assert_holds(job.call(jobs.GET), state, publication, keeping="status$")


@checks(CLAUSE, tool=[jobs.RESULT])
def test_result_and_artifacts(session: Session, call: ValidCall) -> None:
    """The result's form is open, and so is which tool lists the artifacts, if there are any."""
    assert call.project
    job = jobs.Job(call.project, call.arguments["jobId"])

    def is_being_published() -> bool:
        shown = [leaf for tool in (jobs.GET, jobs.RESULT) for leaf in leaves_of(job.call(tool))]
        states = [each.value for each in shown if parts.word(each) and each.is_named(rf"publi|artifact|^{STATE_NAMES}")]
        return any(jobs.is_under_way(each) for each in states)

    if not jobs.uris_in(call.send().require()):
        session.pace.wait(lambda: not is_being_published(), "a job's publication to end", needs=tool_named(jobs.GET))
    reply, status = call.send(), job.call(jobs.GET)

    def is_news(leaf: Leaf) -> bool:
        is_the_jobs = (
            leaf.is_named(rf"{STATE_NAMES}|at$|id$|manifest|operation$")
            and status.succeeded
            and status.holds(leaf.value)
        )
        return leaf.value not in (None, {}, "") and not is_the_jobs

    names = r"result\.|engine|report|summary|analysis|diagnostics|findings|metrics|module|artifact"
    uris = Part(
        "artifacts",
        "the artifacts' URIs",
        shown=bool(jobs.uris_in(reply) or jobs.uris_in(status)),
        unless=Untested("the job has no artifact", remedy="let an analysis publish an artifact"),
    )
    assert_holds(reply, Part("result", "the Engine's result", names, is_news, mentioning(jobs.SOURCE), is_news), uris)


@checks(CLAUSE, tool=[jobs.ARTIFACT])
def test_artifact_bytes(call: ValidCall) -> None:
    reply = call.send()

    content = Part(
        "base64",
        "the bytes",
        r"base64|b64|(data|content|bytes|chunk|body|payload)$",
        parts.text,
        could=lambda leaf: parts.free_text(leaf) and from_base64(leaf.value),
        never=r"(encoding|type|name|kind)$",
        unless=Untested("the artifact is empty") if reply.mentions(sha256(b"")) else None,
    )
    assert_holds(reply, content, field("sha256"), field("nextOffset"))


@checks(CLAUSE, tool=[jobs.CANCEL])
def test_cancellation_and_its_progress(call: ValidCall) -> None:
    def progress(key: str, names: str, hints: str) -> Part:
        def could(leaf: Leaf) -> bool:
            return _any_state(leaf) or leaf.is_named(f"{hints}|progress|percent")

        others = r"publi|artifact|operation$|currency|unit$"
        return Part(key, f"the {key}'s progress", names, parts.anything, could=could, never=others)

    state = replace(field("state"), never=f"{_CLEANUP}|{_SETTLEMENT}", takes="one")
    assert_holds(
        call.send(),
        field("cancellationRequested"),
        state,
        progress("cleanup", _CLEANUP, "resource"),
        progress("settlement", _SETTLEMENT, "refund"),
    )
