"""The generated argument cases find a lax server's mistakes, and spare what the contract leaves open."""

import re

import pytest

from alticheck.properties.generation import rules
from alticheck.properties.generation.slots import Slot
from alticheck_contract import TOOLS
from support.tampered import Tampered

GENERATED = [
    f"arguments/{name}"
    for name in (
        "null-fraction-or-other-type-is-refused",
        "value-outside-the-stated-ones-is-refused",
        "malformed-manifest-version-is-refused",
        "malformed-reference-is-refused",
        "generation-that-is-not-positive-is-refused",
        "unknown-argument-with-an-empty-value-is-refused",
        "value-that-no-clause-settles-gets-a-result-or-a-refusal",
        "value-at-a-stated-limit-is-accepted",
    )
]


@pytest.fixture
def check(tmp_path):
    """Run the generated checks of the tools in `habits`. Each habit alters the arguments, or answers itself."""

    def run(habits, *options):
        def hook(server, request):
            return habits[request.tool](request.arguments, request) is True if request.tool in habits else None

        server = Tampered(tmp_path, hook)
        selection = [*(f"--check={each}" for each in GENERATED), *(f"--tool={each}" for each in habits)]
        try:
            return server.check(*selection, *options)
        finally:
            server.stop()

    return run


def changing(name, change, when):
    def habit(arguments, request):
        if name in arguments and when(arguments[name]):
            arguments[name] = change(arguments[name])

    return habit


def of_type(kind):
    return lambda value: type(value) is kind


def drops_nulls(arguments, request):
    for name in [name for name, value in arguments.items() if value is None]:
        del arguments[name]


def crashes_below_zero(arguments, request):
    if type(arguments.get("offset")) is int and arguments["offset"] < 0:
        request.send(500, b"oops")
        return True
    return None


def completes_prefixes(name):
    known = []

    def habit(arguments, request):
        if isinstance(given := arguments.get(name), str):
            if re.fullmatch("[0-9a-f]{64}", given):
                known.append(given)
            arguments[name] = next((each for each in known if each.startswith(given.strip())), given)

    return habit


def failures(ran):
    return {(each["tool"].removeprefix("altifigence."), *each["clauses"]) for each in ran.checks("fail")}


def test_mistake_fails_on_the_clause_that_states_its_rule_and_leniency_is_at_most_advice(check):
    mistakes = {
        ("cloud.identity", "access.unknown-arguments"): drops_nulls,
        ("organization.devices.list", "access.required-arguments"): changing("limit", int, of_type(float)),
        ("workspace.git.refs", "git.offset-range"): changing("offset", int, of_type(float)),
        ("workspace.git.history", "git.history-page"): changing("limit", lambda _: 100, lambda limit: limit == 101),
        ("workspace.git.commit.get", "git.hash"): changing("hash", str.lower, of_type(str)),
        ("workspace.git.worktrees", "generation.current"): changing("generation", abs, of_type(int)),
        ("workspace.file.delete", "file.current-manifest"): completes_prefixes("manifestVersion"),
        ("workspace.terminal.open", "terminal.values"): changing("name", str.strip, of_type(str)),
        ("workspace.search", "search.page"): changing("limit", lambda _: "no", lambda limit: limit == 50),
        ("workspace.file.read", "protocol.replies"): crashes_below_zero,
    }
    leniencies = {
        "project.members.list": changing("limit", lambda limit: min(max(limit, 1), 50), of_type(int)),
        "workspace.file.rename": changing("manifestVersion", str.lower, of_type(str)),
        "workspace.git.status": changing("offset", lambda offset: max(offset, 0), of_type(int)),
    }

    ran = check({tool: habit for (tool, _), habit in mistakes.items()} | leniencies, "--depth=deep", "--max-time=60")

    # A fraction as a Git offset breaks the server's own schema too.
    assert failures(ran) == {*mistakes, ("workspace.git.refs", "access.required-arguments")}
    assert set(ran.verdicts.values()) == {"pass", "fail"}
    advice = " ".join(each for found in ran.report["checks"] for each in found.get("advice", ()))
    assert "`limit` below its minimum" in advice
    assert "`limit` above its maximum" not in advice


def test_seed_decides_the_cases_and_nothing_is_left_in_the_users_folder(check, tmp_path):
    def cases(seed):
        sent = []
        check({"organization.devices.list": lambda arguments, request: sent.append(dict(arguments))}, f"--seed={seed}")
        return sent

    first = cases(1)

    assert first == cases(1) != cases(2)
    assert not (tmp_path / ".hypothesis").exists()


@pytest.mark.parametrize("text", ["../../etc/passwd", "$(id); `id`\n", "https://example.com/a", "-rf ~", "TypeError"])
def test_generated_text_means_nothing_to_a_host(text):
    path, data = (Slot((name,), {"type": "string"}, "live", True) for name in ("path", "data"))

    assert re.fullmatch(r"\w+", path.fitted(text))
    assert re.fullmatch(r"#\w+\n", data.fitted(text))
    assert len(data.fitted(text)) == len(text)
    assert not re.search("[A-Za-z]{4}", path.fitted(text))


def test_no_family_gives_a_tool_two_clauses():
    for family in (*rules.FAMILIES, rules.LIMITS):
        claims = [tool for rule in family for tool in rules.rules_by_tool((rule,))]
        assert len(claims) == len(set(claims))
        for rule in family:
            taken = {
                name for tool in TOOLS.values() if tool.short in claims for name in tool.input_schema["properties"]
            }
            assert {name.partition(".")[0] for name in rule.arguments} <= taken
