"""What results hold: members, the organization, and a user's AI."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from alticheck.checking import Blocked, People, Project, Reply, Scratch, Session, Untested, ValidCall, checks
from alticheck.dialect import parts
from alticheck.dialect.blocks import parse_text, text_blocks
from alticheck.dialect.contents import CLAUSE, Leaf, Part, Test, assert_holds, leaves_of, nothing_to_show
from alticheck.dialect.parts import STATE_NAMES, field, items, mentioning
from alticheck.resources.existing import any_project
from alticheck.resources.identity import account_id
from alticheck.topics.ai import chat
from alticheck.topics.ai import driver as ai
from alticheck.topics.members import driver as members
from alticheck.topics.prices import says_unusable
from alticheck_contract.limits import MEMBER_PAGE_ITEMS

_MORE_USERS = (
    "add [identities.editor] and [identities.viewer] to alticheck.toml, or the controls `users` and `connections`"
)
_A_KEY = "connect a provider in Cloud's settings, or give the controls `users`, `connections` and `ai`"
_CANDIDATES = r"candidate|eligible|invitable|addable"
_CURSOR = r"next|cursor|continu|after"
_CONNECTION = rf"{STATE_NAMES}|connected|linked|configured|(has|is)(key|credential|empty|active)|present|empty$|active$"


def _with_an_editor(project: Project) -> None:
    """Sets nothing up: it is the key of a shared project that only this check uses."""


@checks(CLAUSE, tool=["project.members.list"])
def test_members_candidates_and_cursors(session: Session, scratch: Scratch, people: People) -> None:
    project, candidate = any_project(session), None
    with suppress(Untested):
        people.colleague("editor")
        project = scratch.shared(_with_an_editor, bare=True)
        people.member(project, "editor")
        candidate = people.colleague("viewer").user_id
        people.stranger()

    whole, first = (project.call("project.members.list", {"limit": limit}) for limit in (MEMBER_PAGE_ITEMS, 1))

    def unless_cut(is_of_it: Test) -> Untested | None:
        """A list's cursor has to show where a page of one leaves entries out."""
        more, fewer = (
            Counter(each.within for each in leaves_of(page) if parts.listed(each)) for page in (whole, first)
        )
        lists = {each.within for each in leaves_of(whole) if is_of_it(each)}
        return None if any(more[each] > fewer[each] for each in lists) else nothing_to_show("further page", _MORE_USERS)

    candidates = Part(
        "candidates",
        "the candidates",
        _CANDIDATES,
        parts.listed,
        could=parts.listed,
        never=r"^(\w+\.)?roles$",
        unless=None if candidate else nothing_to_show("candidate", _MORE_USERS),
    )
    owners = items("members", "the members", "members", never=rf"{_CANDIDATES}|^(\w+\.)?\w*roles$")
    assert_holds(
        first,
        owners,
        candidates,
        parts.cursor(
            "cursor",
            "the members' cursor",
            _CURSOR,
            never=_CANDIDATES,
            unless=unless_cut(lambda leaf: leaf.value == "owner" and not leaf.is_named(_CANDIDATES)),
        ),
        parts.cursor(
            "candidateCursor",
            "the candidates' cursor",
            rf"^(?=.*({_CANDIDATES})).*({_CURSOR})",
            unless=unless_cut(lambda leaf: leaf.is_named(_CANDIDATES)),
        ),
    )


@checks(CLAUSE, tool=["project.members.add", "project.members.update", "project.members.remove"])
def test_member_and_whether_it_changed(call: ValidCall) -> None:
    first = call.send().require()
    repeat = None if call.invisible else call.send()

    acted = parts.whether("whether it changed anything", first, repeat if repeat and repeat.succeeded else None)
    member = Part("member", "the member", r"member\.", known=mentioning(call.arguments["userId"]), echoes=True)
    assert_holds(first, *([member] if "role" in call.arguments else []), acted)


@checks(CLAUSE, tool=[members.IAM])
def test_users_and_their_roles(session: Session) -> None:
    """The caller is an owner or an administrator. Other users may have no role, so it takes the caller's page."""
    reader = members.iam_reader(session)
    listing, me, is_mine = members.users(reader), None, True
    page = listing.page(MEMBER_PAGE_ITEMS)
    with suppress(Blocked, Untested):
        me = account_id(reader)
        mine = next((each for each in listing.pages(MEMBER_PAGE_ITEMS) if each.mentions(me)), None)
        page, is_mine = mine or page, mine is not None or not page.get(members.CURSOR)

    def of_a_user(leaf: Leaf) -> bool:
        """A list of the roles that exist says nothing of who has them."""
        return parts.listed(leaf) and not re.search("role", ".".join(leaf.within or ()), re.IGNORECASE)

    def could(leaf: Leaf) -> bool:
        is_plain = leaf.is_named(rf"{STATE_NAMES}|active|enabled|verified|mfa|locale|zone")
        is_assigned = leaf.is_named("role") and bool(mentioning(me)(leaf))
        return is_assigned or (of_a_user(leaf) and (parts.word_or_flag(leaf) or parts.number(leaf)) and not is_plain)

    roles = Part(
        "roles",
        "their roles",
        "role",
        of_a_user,
        known=lambda leaf: of_a_user(leaf) and parts.word(leaf) and re.search("owner|admin", leaf.value, re.IGNORECASE),
        could=could,
        unless=None if is_mine else Untested("no page shows the caller, and other users may have no role"),
    )
    users = items("users", "the users", "users|members", never=r"^(\w+\.)?(builtin|available)?roles")
    assert_holds(page, replace(users, takes="one"), roles)


@checks(CLAUSE, tool=[members.DEVICES])
def test_devices(people: People, call: ValidCall) -> None:
    made = people.make(None, "owner", devices=2) if people.can_make else None
    remedy = "sign in from a device, or give the controls `users` and `connections`"
    unless = None if made and made.device_ids else nothing_to_show("device", remedy)

    assert_holds(
        call.send(by=made.connection if made else None), items("devices", "the devices", "devices", unless=unless)
    )


def _account(session: Session) -> tuple[ai.Account, bool]:
    """An account, and whether the run gave it a key. Finding a slot for one takes a sound list of connections."""
    account = ai.any_account(session)
    with suppress(Blocked):
        return account, bool(account.made and account.give_key())
    return account, False


@checks(CLAUSE, tool=[ai.MODELS])
def test_models_and_their_efforts(session: Session) -> None:
    account, has_key = _account(session)

    reply = account.connection.call(ai.MODELS)

    unless = None if has_key else nothing_to_show("model", _A_KEY)
    models = chat.models_in(reply)
    shows_any = bool(models) or any(parts.listed(each) and each.is_named("model") for each in leaves_of(reply))
    with_efforts = [each.node for each in models if each.node.has(chat.EFFORTS)]
    has_efforts = bool(models) and with_efforts == [each.node for each in models]
    has_defaults = all(each.has(chat.DEFAULT_EFFORT) for each in with_efforts if each[chat.EFFORTS])
    assert_holds(
        reply,
        replace(items("models", "the models", "models", unless=unless), shown=bool(models)),
        Part("efforts", "each one's `efforts`", shown=has_efforts or not shows_any),
        Part("defaultEffort", "each one's `defaultEffort`", shown=has_defaults),
    )


def _has_models(account: ai.Account) -> bool:
    """The models are those that the user's connections offer."""
    with suppress(Blocked, Untested):
        return any(not says_unusable(each.node.data) for each in chat.models_in(account.connection.call(ai.MODELS)))
    return False


@checks(CLAUSE, tool=[ai.CONNECTIONS])
def test_connection_state_and_generation(session: Session) -> None:
    """A list of connections need not show an empty slot."""
    account, has_key = _account(session)

    reply = account.connection.call(ai.CONNECTIONS)

    shows_a_slot = any(
        each.is_filled and each.is_named("provider|connections.|generation") for each in leaves_of(reply)
    )
    unless = None if has_key or shows_a_slot or _has_models(account) else nothing_to_show("connection", _A_KEY)
    generation = Part(
        "generation",
        "its generation",
        r"generation|(^|\.)gen$|revision|version|epoch",
        could=parts.number,
        unless=unless,
    )
    state = parts.state("state", "a connection's state", _CONNECTION, never=r"provider$|vendor$|entitle", unless=unless)
    assert_holds(reply, state, generation)


@checks(CLAUSE, tool=[ai.CHAT])
def test_answer(session: Session) -> None:
    """It reads the chat that shows which model answers, which is paid for once."""
    opened = session.kept(chat.any_chat)
    reply = opened.first_reply.require()

    was_cut = any(
        parts.word(each) and re.search("length|max|limit", each.value, re.IGNORECASE) for each in leaves_of(reply)
    )
    # Prose that comes with another tool's result as well is no answer.
    prose = _prose_in(reply) and _prose_in(reply) - _prose_in(opened.account.connection.call(ai.MODELS))
    in_prose = Untested("the model's reply may be the text beside the result") if prose else None
    answer = Part(
        "answer",
        "the model's reply",
        r"(content|text|body|message|reply|answer|output|response|completion|result)$|^$",
        lambda leaf: parts.text(leaf) and leaf.value != "assistant",
        could=lambda leaf: parts.free_text(leaf) and leaf.value != "assistant",
        never=r"(id|reason|role|type|kind|model|provider|effort|language|locale|status|state|object|finish)$|usage",
        unless=Untested("the model met its output limit before it answered") if was_cut else in_prose,
    )
    assert_holds(reply, answer, keeping=r"(message|result)$|^$")


def _prose_in(reply: Reply) -> set[str]:
    return {each for each in map(parse_text, text_blocks(reply.result or {})) if isinstance(each, str)}


@checks(CLAUSE, tool=[ai.SETUP])
def test_link_and_transaction(session: Session) -> None:
    account = session.kept(ai.own_account)
    link = account.link()
    with suppress(Blocked, Untested):
        account.transaction(link)  # marks it as a secret

    transaction = parts.identifier(
        "transaction", "a transaction", r"transaction(\.?id)?$|(^|\.)(tx|setup)?id$", never="provider"
    )
    assert_holds(link.reply, field("setupUrl"), transaction)


@checks(CLAUSE, tool=[ai.STATUS])
def test_setup_state(call: ValidCall) -> None:
    assert_holds(call.send(), parts.state("state", "the setup's state", never=r"provider$|vendor$"))


@checks(CLAUSE, tool=[ai.REMOVE])
def test_connection_after_removal(call: ValidCall) -> None:
    state = parts.state("state", "the connection's state", _CONNECTION, never=r"provider$|vendor$")

    def could(leaf: Leaf) -> bool:
        return bool(state.could(leaf)) or parts.number(leaf) or leaf.is_named("connections?$")

    assert_holds(call.send(), replace(state, could=could))
