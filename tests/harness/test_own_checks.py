"""No test in a user's own file is left out unnoticed."""

import pytest

from support.command import alticheck

GOOD = """
from alticheck.checking import checks

identity = checks("access.identity", tool="cloud.identity")


@identity
def test_answers(session):
    assert session.owner.call("cloud.identity").ok
"""
NARROW = ("check", "--tool", "cloud.identity", "--checks", "house.py")


@pytest.mark.parametrize(
    ("text", "workers", "message"),
    [
        (GOOD + "def test_forgotten(): assert False", "1", "`test_forgotten` has no @checks"),
        (GOOD + "def test_forgotten(): assert False", "2", "`test_forgotten` has no @checks"),
        (GOOD + "@identity\ndef misnamed(): assert False", "1", "`misnamed` has @checks(...), but"),
        (GOOD + "class TestHouse:\n  def test_a(self): assert False", "1", "`TestHouse` is a class"),
        ("LIMIT = 3", "1", "holds no function"),
        ("LIMIT = 3", "2", "holds no function"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_test_that_would_not_run_is_an_error(tmp_path, text, workers, message):
    (tmp_path / "house.py").write_text(text)

    ran = alticheck(tmp_path, *NARROW, "-n", workers)

    assert (ran.code, message in ran.stderr, "house.py" in ran.stderr) == (2, True, True), ran.stderr


def test_two_checks_with_one_id_are_an_error(tmp_path):
    (tmp_path / "house.py").write_text(GOOD)
    (tmp_path / "test_house.py").write_text(GOOD)

    ran = alticheck(tmp_path, *NARROW, "--checks", "test_house.py")

    assert (ran.code, "two checks have the id house/answers" in ran.stderr) == (2, True)


def test_a_smoke_run_shows_own_checks_as_not_run(tmp_path):
    (tmp_path / "house.py").write_text(GOOD)

    ran = alticheck(tmp_path, *NARROW, "--depth", "smoke")

    assert (ran.code, ran.verdicts.get("house/answers")) == (0, "untested")
    assert "1 of your own checks not run" in ran.stdout
    assert alticheck(tmp_path, *NARROW).verdicts["house/answers"] == "pass"


def test_check_that_a_second_of_its_name_replaces_is_an_error(tmp_path):
    check = '@checks("access.identity", tool="cloud.identity")\ndef test_a():\n    assert {}\n'
    (tmp_path / "twice.py").write_text(f"from alticheck.checking import checks\n{check.format(0)}{check.format(1)}")

    ran = alticheck(tmp_path, "check", "--checks", "twice.py", "--check", "twice")

    assert ran.code == 2 and "defined twice" in ran.stderr


@pytest.mark.parametrize(
    ("source", "cause"),
    [("(project):\n    project.write('a.sv')", "argument: 'content'"), ("(projekt):\n    pass", "named projekt")],
)
def test_mistake_in_a_check_is_named(tmp_path, source, cause):
    head = 'from alticheck.checking import checks\n@checks("access.identity", tool="cloud.identity")\n'
    (tmp_path / "slip.py").write_text(f"{head}def test_a{source}\n")

    [blocked] = alticheck(tmp_path, "check", "--checks", "slip.py", "--check", "slip").checks("blocked")

    assert cause in blocked["message"]
