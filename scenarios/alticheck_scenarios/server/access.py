"""Who may call what: scopes, the four gates, project access, legacy authorizations and the request limit."""

from alticheck.checking import Blocked, Connection, Control, People, ReusableCall, Session, Untested, ValidCall, checks
from alticheck.resources.existing import any_project
from alticheck.resources.people import Person
from alticheck.resources.projects import is_listed
from alticheck.topics.access.refresh import refreshed
from alticheck.topics.valid_calls import declaration_of
from alticheck_contract import CLAUSES, SCOPES, TOOLS, Tool
from alticheck_contract.codes import RATE_LIMITED, REAUTHORIZE
from alticheck_contract.limits import RATE_LIMIT_WAIT_SECONDS

EVERY_TOOL = TOOLS.values()
PROJECT_TOOLS = CLAUSES["access.project"].tools
READING_TOOLS = [each for each in PROJECT_TOOLS if not each.changes]
CHANGING_TOOLS = [each for each in PROJECT_TOOLS if each.changes]
OWN_ORGANIZATION = ["users", "connections"]


def _gets_nothing(spare: ValidCall, by: Connection | None = None) -> None:
    reply = spare.send(by=by)
    assert reply.refused
    assert not (spare.content and reply.reveals(spare.content)), "a refusal with no project content"


@checks("access.scope", tool=EVERY_TOOL, verifies=False)
def test_tool_needs_its_scope(session: Session, people: People, spares: ReusableCall, tool: Tool) -> None:
    others = [each for each in SCOPES if each != tool.scope]
    can_grant = session.control.has("connections") or tool.scope == "read"
    limited = people.granted(scopes=others) if can_grant else people.granted("read_only")
    spare = spares.of(tool)

    _gets_nothing(spare, by=limited)
    spare.assert_nothing_starts()


@checks("access.four-gates", tool=EVERY_TOOL, verifies=False, needs=["connections"])
def test_tool_needs_the_connections_consent(spare: ValidCall, people: People, tool: Tool) -> None:
    _gets_nothing(spare, by=people.granted(tools=[name for name in TOOLS if name != tool.name]))
    spare.assert_unchanged()


@checks("access.four-gates", tool=EVERY_TOOL, verifies=False, needs=["policy", *OWN_ORGANIZATION])
def test_tool_needs_the_organizations_approval(founder: Person, spare: ValidCall, control: Control) -> None:
    with control.policy(founder.organization_id, deniedTools=[spare.tool.name]):
        _gets_nothing(spare)
    spare.assert_unchanged()


@checks("access.four-gates", tool=EVERY_TOOL, verifies=False, needs=["catalogue"], alone=True)
def test_tool_needs_to_be_released_and_enabled(spare: ValidCall, control: Control, tool: Tool) -> None:
    for gate in ("released", "enabled"):
        with control.catalogue(tool, **{gate: False}):
            _gets_nothing(spare)
    spare.assert_unchanged()


@checks("access.new-tools-off", tool=EVERY_TOOL, verifies=False, needs=["catalogue"], alone=True)
def test_new_tool_stays_off_for_an_existing_connection(spare: ValidCall, control: Control, tool: Tool) -> None:
    with control.catalogue(tool, new=True):
        _gets_nothing(spare)
    spare.assert_unchanged()


@checks("access.project", tool=PROJECT_TOOLS, verifies=False)
def test_project_that_does_not_exist_is_refused(session: Session, spare: ValidCall) -> None:
    assert spare.send({"projectId": session.guard.unused_id()}).refused
    spare.assert_unchanged()  # a server may fall back on the project that the caller used last


@checks("access.project", tool=PROJECT_TOOLS, verifies=False)
def test_outsider_gets_nothing(people: People, spares: ReusableCall, tool: Tool) -> None:
    outsider = people.outsider()
    spare = spares.of(tool)

    _gets_nothing(spare, by=outsider)
    spare.assert_unchanged()


@checks("access.project", tool=READING_TOOLS, verifies=False)
def test_colleague_without_access_gets_nothing(
    session: Session, people: People, spares: ReusableCall, tool: Tool
) -> None:
    _is_kept_from_a_colleague(session, people, spares, tool)


@checks("access.project", tool=CHANGING_TOOLS, verifies=False)
def test_colleague_without_access_changes_nothing(
    session: Session, people: People, spares: ReusableCall, tool: Tool
) -> None:
    _is_kept_from_a_colleague(session, people, spares, tool)


def _is_kept_from_a_colleague(session: Session, people: People, spares: ReusableCall, tool: Tool) -> None:
    if not people.can_make:
        people.colleagues()
    elif session.kept(_colleagues_have_access):
        raise Untested("every user of the organization has access to a new project")
    spare = spares.of(tool)
    assert spare.project
    stranger = people.stranger().connection if people.can_make else people.non_member(spare.project)

    _gets_nothing(spare, by=stranger)
    spare.assert_unchanged()


def _colleagues_have_access(session: Session) -> bool:
    stranger, project = session.kept(People).stranger().connection, any_project(session)
    return is_listed(stranger, project.id) and stranger.call("workspaces.get", {"projectId": project.id}).succeeded


@checks("access.project", tool=CHANGING_TOOLS, verifies=False)
def test_viewer_changes_nothing(session: Session, people: People, spares: ReusableCall, tool: Tool) -> None:
    people.colleague("viewer")
    project = spares.of(tool).project
    assert project
    viewer = people.member(project, "viewer").connection
    spare = spares.of(tool)
    spare.state_before = spare.read_state()  # the new viewer may be part of it

    if declaration_of(tool).viewers_may_call:
        reply = spare.send(by=viewer)
        assert reply.refused or reply.ok
        session.record.judged[tool.name] = set()
    else:
        _gets_nothing(spare, by=viewer)
        spare.assert_unchanged()


@checks("access.project", tool=["workspaces.get", "workspace.files.list", "workspace.file.read"])
def test_viewer_can_read(call: ValidCall, people: People) -> None:
    assert call.project
    call.session.guard.need("write")

    assert call.send(by=people.member(call.project, "viewer").connection).ok


def _needs_reauthorization(call: ValidCall, legacy: Connection) -> None:
    reply = call.send(by=legacy, mode="unauthorized")
    assert reply.status == 401 and reply.has_code(REAUTHORIZE), f"HTTP 401 with {REAUTHORIZE}"


@checks("access.legacy-authorization", tool=CLAUSES["access.legacy-authorization"].tools, verifies=False)
def test_legacy_authorization_gets_401(session: Session, people: People, spares: ReusableCall, tool: Tool) -> None:
    session.need_http("an HTTP status")
    legacy = people.granted("legacy", legacy=True)
    spare = spares.of(tool)

    _needs_reauthorization(spare, legacy)
    spare.assert_unchanged()


@checks("access.refresh-no-upgrade", tool=["workspace.files.list"], verifies=False, needs=["connections"])
def test_refreshed_legacy_authorization_stays_legacy(session: Session, spare: ValidCall, people: People) -> None:
    legacy, grant = people.connect(people.me().user_id, "owner/legacy", legacy=True)
    if not spare.send(by=legacy, mode="unauthorized").has_code(REAUTHORIZE):
        raise Blocked("a legacy authorization is not turned away even before its refresh", needs=spare.tool)

    token = refreshed(session, grant)

    if token is not None:  # refusing the refresh is no upgrade either
        _needs_reauthorization(spare, session.connect("owner/refreshed", token))


@checks(
    "access.rate-limit",
    tool=["workspace.file.read"],
    verifies=False,
    needs=["fault:rate-limit", "clock", *OWN_ORGANIZATION],
    alone=True,
)
def test_request_limit_is_named_and_ends_after_a_minute(founder: Person, spare: ValidCall, control: Control) -> None:
    with control.fault(spare.tool, "request", "rate-limit", userId=founder.user_id):
        limited = spare.send(mode="raw")
        control.advance(RATE_LIMIT_WAIT_SECONDS)
        later = spare.send(mode="raw")

    assert limited.has_code(RATE_LIMITED), RATE_LIMITED
    assert later.ok, "a result once 60 seconds have passed"
