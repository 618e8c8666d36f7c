"""How long a wait or a watch lasts, counted in the pauses that it asks for."""

import pytest

from alticheck.calls.pace import Pace
from alticheck.outcomes import Blocked

PATIENCE = 120


def paced(**options):
    pauses = []
    return Pace(pauses.append, PATIENCE, **options), pauses


def after(pace, seconds):
    due = pace.slept + seconds
    return lambda: pace.slept >= due


def never():
    return False


def test_slow_first_start_leaves_later_waits_their_patience():
    pace, _ = paced()

    assert not pace.poll(after(pace, 2 * PATIENCE), "a start")

    assert all(pace.poll(after(pace, 100), "a start") for _ in range(5))


def test_wait_of_a_given_length_is_never_cut():
    pace, _ = paced()
    for _ in range(6):
        assert not pace.poll(never, "a change", 10)

    assert pace.poll(after(pace, 9), "a change", 10)


def test_wait_that_is_cut_short_is_no_evidence():
    pace, _ = paced()
    for _ in range(2):
        assert pace.poll(never, "a start") is None

    with pytest.raises(Blocked):
        pace.poll(never, "a start")


def test_hopeless_set_up_is_cheap_and_a_recovery_is_noticed():
    pace, _ = paced()
    for _ in range(60):
        assert not pace.poll(never, "a start", set_up=True)
    assert pace.slept < 5 * PATIENCE

    outcomes = [pace.poll(after(pace, 30), "a start", set_up=True) for _ in range(8)]

    assert all(outcomes[-3:])


@pytest.mark.parametrize("look", [lambda pace: pace.watch(never), lambda pace: pace.poll(never, "a change", 5)])
def test_time_passes_on_the_servers_clock_and_in_reality(look):
    pace, pauses = paced(free=True)

    look(pace)

    assert sum(each for each in pauses if each < 2) >= 4
    assert sum(each for each in pauses if each >= 2) >= 5


def test_watch_outlasts_a_late_start_that_is_slow_to_show():
    pace, _ = paced()
    pace.note_start("workspace.runtime.resume", 20)

    assert pace.watch(after(pace, 2 + 20))
