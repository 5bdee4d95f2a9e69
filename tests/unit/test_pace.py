import random

import pytest

from conformance.targets.pace import reaction_time_in

BOUNDS = ["0.5", "1", "5", "15", "40", "60", "+Inf"]


def page(running=0, **durations):
    series = "controller_runtime_reconcile_time_seconds_bucket"
    lines = [
        f'{series}{{controller="{name}",le="{bound}"}} {sum(each <= float(bound) for each in seconds)}'
        for name, seconds in durations.items()
        for bound in BOUNDS
    ]
    return "\n".join([*lines, f'workqueue_longest_running_processor_seconds{{controller="a",name="a"}} {running}', ""])


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("404 page not found", 0),
        (page(policy=[]), 0),
        (page(policy=[0.1, 4], upgrade=[0.2] * 50), 10),
        (page(policy=[0.1], running=33.5), 67),
        (page(policy=[500]), 120),
        (page(running=500), 120),
    ],
)
def test_reaction_time_is_two_of_the_longest_reconciles(text, seconds):
    assert reaction_time_in(text) == seconds


def test_reconciles_of_an_earlier_lap_do_not_count():
    install = page(policy=[30, 0.1])
    assert reaction_time_in(install, install) == 0
    assert reaction_time_in(page(policy=[30, 0.1, 4]), install) == 10


@pytest.mark.parametrize("seed", range(20))
def test_reaction_time_comes_from_the_bucket_of_the_longest(seed):
    chance = random.Random(seed)
    durations = {name: [chance.uniform(0, 7) ** 2 for _ in range(chance.randint(1, 4))] for name in "abc"}
    longest = max(map(max, durations.values()))
    assert reaction_time_in(page(**durations)) == 2 * min(each for each in map(float, BOUNDS) if each >= longest)
