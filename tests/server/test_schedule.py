"""Turns on the model, in made-up time."""

from collections import Counter

import pytest

from vino_server.services.schedule import HELD_BATCHES, Schedule, Task, next_place


def task(user, seconds, background=False):
    """Its job is how long each of its turns takes."""
    return Task(seconds, user, background=background, windows=[])


def turns(schedule, tasks, count):
    served = []
    for _ in range(count):
        served.append(first := schedule.order(tasks)[0])
        first.place = next_place()
        schedule.charge([first], first.job, any(not task.background for task in tasks))
    return served


def shares(served, key):
    used = Counter()
    for task in served:
        used[key(task)] += task.job / sum(task.job for task in served)
    return used


@pytest.fixture
def schedule():
    return Schedule(4, shared=True)


def test_users_share_time_whatever_their_jobs(schedule):
    tasks = [task("ann", 0.02) for _ in range(30)] + [task("bob", 0.3), task("cy", 0.005)]
    served = turns(schedule, tasks, 1500)
    assert list(shares(served, lambda task: task.user).values()) == pytest.approx([1 / 3] * 3, abs=0.03)
    assert set(served) == set(tasks)


def test_a_newcomer_goes_first_but_has_saved_up_nothing(schedule):
    flood, late = [task("ann", 0.05) for _ in range(30)], task("bob", 0.05)
    turns(schedule, flood, 500)
    served = turns(schedule, [*flood, late], 20)
    assert served[:2] == [late, late] and served.count(late) <= 12


@pytest.mark.parametrize("owners", [["ann"], ["bob"], ["ann", "bob", "cy"]])
@pytest.mark.parametrize(("step", "batch"), [(0.02, 0.8), (0.2, 0.02), (0.1, 0.1)])
def test_background_jobs_together_get_a_fifth(schedule, owners, step, batch):
    fits = [task(user, step, background=True) for user in owners]
    served = turns(schedule, [task("ann", batch), task("ann", batch), *fits], 800)
    assert shares(served, lambda task: task.background)[True] == pytest.approx(0.2, abs=0.03)
    assert set(fits) <= set(served)


@pytest.mark.parametrize("step", [0.02, 0.2])
def test_a_short_request_is_not_interrupted_by_a_fit(schedule, step):
    fit, request = task("ann", step, background=True), task("ann", 0.1)
    assert turns(schedule, [fit], 50) == [fit] * 50
    assert turns(schedule, [fit, request], 3) == [request] * 3


def test_background_windows_share_no_batch(schedule):
    fit, first, second = task("ann", 0.1, background=True), task("ann", 0.1), task("bob", 0.1)
    assert schedule.order([fit, first, second]) == [fit]
    turns(schedule, [fit], 1)
    assert set(schedule.order([fit, first, second])) == {first, second}


def test_jobs_that_hold_features_go_first_once_there_are_many(schedule):
    holders, fresh = [task("ann", 1) for _ in range(2 * HELD_BATCHES)], task("bob", 1)
    turns(schedule, holders, 1)
    for holder in holders:
        holder.windows, holder.features = [None, None], {0: None}
    assert fresh not in schedule.order([*holders, fresh])
    assert schedule.order([*holders[1:], fresh])[0] is fresh


@pytest.mark.parametrize(("shared", "seconds", "room"), [(True, 0.3, 1), (True, 0.002, 32), (False, 0.3, 32)])
def test_a_slow_device_takes_short_batches_among_users(shared, seconds, room):
    schedule = Schedule(32, shared)
    schedule.paced(4, 4 * seconds)
    assert schedule.room == room
