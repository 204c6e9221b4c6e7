import itertools
import random

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.serving.scaling import (
    Mix,
    RateWindow,
    Target,
    capacity,
    mix,
    settle,
    wanted_for_load,
    wanted_for_queue,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.service_model import Scaling

BY_GPU = Scaling(0, 9, qps_by_accelerator={"A100:1": 5, "A100:8": 30, "l4": 2})


def changes(scaling, load, seconds):
    """When the count changes, and to what, under `load(second)` requests."""
    window, target, found = RateWindow(), Target(scaling.minimum), []
    for now in range(seconds):
        window.add(now, load(now))
        before, target = target, settle(scaling, target, wanted_for_load(scaling, window.rate(now), False), now)
        found += [(now, target.count)] * (target.count != before.count)
    return found


def test_replicas_follow_the_load_from_zero_to_the_maximum_and_back():
    scaling = Scaling(0, 4, target_qps=2, upscale_delay_seconds=100, downscale_delay_seconds=200)
    # 20 a second pass 2 a second on the minute's average in the 7th second, and fall to 6 in the 42nd.
    assert changes(scaling, lambda now: 20 * (100 <= now < 400), 900) == [(100, 1), (206, 4), (641, 0)]


def test_a_spike_or_a_lull_shorter_than_the_delay_changes_nothing():
    scaling = Scaling(1, 4, target_qps=2, upscale_delay_seconds=100, downscale_delay_seconds=200)
    assert changes(scaling, lambda now: 50 * (now % 120 in range(70, 80)), 900) == []
    assert changes(scaling, lambda now: 8 * (now % 400 < 300), 1200) == [(100, 4)]


def test_a_new_controller_knows_the_rate_at_once():
    window = RateWindow()
    assert window.rate(5) == 0
    for now, count in ((1000, 0), (1001, 8), (1002, 8)):
        window.add(now, count)
    assert (window.rate(1002), window.rate(1061), window.rate(1062)) == (8, 8 / 60, 0)


@pytest.mark.parametrize(("rate", "is_busy", "count"), [(0, False, 0), (0, True, 1), (0.3, False, 3), (1e9, True, 5)])
def test_the_count_for_a_rate(rate, is_busy, count):
    assert wanted_for_load(Scaling(0, 5, target_qps=0.1), rate, is_busy) == count


def test_a_fixed_service_ignores_the_load_and_new_bounds_hold_at_once():
    assert [wanted_for_load(Scaling(size, size), 1000, True) for size in (0, 2)] == [0, 2]
    assert settle(Scaling(1, 3, target_qps=1), Target(8), 2, 0) == Target(3, falling_since=0)


def test_each_accelerator_counts_for_its_own_rate():
    kinds = [("A100", 8), ("A100", 1), ("A100", 4), ("L4", 2), ("T4", 1), (None, 1)]
    assert [capacity(BY_GPU, *kind) for kind in kinds] == [30, 5, 5, 2, 2, 2]
    assert [wanted_for_load(BY_GPU, rate, False, [2, 5, 2]) for rate in (0, 5, 6, 9, 39, 40)] == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("threshold", "queued", "busy", "current", "count"),
    [
        (1, 0, 0, 3, 0),
        (1, 0, 2, 3, 2),
        (1, 1, 0, 0, 1),
        (1, 1, 2, 2, 2),
        (1, 3, 1, 1, 4),
        (1, 3, 1, 4, 4),  # those that are starting are not asked for again
        (1, 99, 1, 1, 6),
        (10, 3, 0, 0, 1),
        (10, 3, 2, 2, 2),
        (10, 11, 1, 1, 3),
    ],
)
def test_a_pool_follows_its_queue(threshold, queued, busy, current, count):
    assert wanted_for_queue(Scaling(0, 6, queue_threshold=threshold), queued, busy, current) == count


def test_on_demand_covers_preempted_spot_and_ends_when_spot_is_back():
    scaling = Scaling(3, 3, dynamic_fallback=True, base_on_demand=1)
    assert [mix(scaling, 3, True, ready) for ready in (2, 1, 0, 5)] == [Mix(2, 1), Mix(2, 2), Mix(2, 3), Mix(2, 1)]
    assert mix(Scaling(0, 3, base_on_demand=1), 0, True, 0) == Mix(0, 0)
    assert mix(Scaling(overprovision=1, dynamic_fallback=True), 2, True, 0) == Mix(3, 2)
    assert mix(Scaling(overprovision=1), 2, False, 0) == Mix(0, 3)


def test_any_load_keeps_the_bounds_and_the_delays():
    for seed in range(60):
        dice = random.Random(seed)
        low, high = sorted([dice.randrange(3), dice.randrange(9)])
        up, down = dice.randrange(40), dice.randrange(90)
        scaling = Scaling(low, high, dice.uniform(0.1, 5), upscale_delay_seconds=up, downscale_delay_seconds=down)
        levels = [dice.choice([0, 0, 1, 9, 40]) for _ in range(8)] + [0] * 4
        steps = [(0, low), *changes(scaling, lambda now, levels=levels: levels[now // 50], 600)]
        assert steps[-1][1] == low, seed
        for (then, before), (now, after) in itertools.pairwise(steps):
            assert low <= after <= high, seed
            assert before == 0 or now - then >= (up if after > before else down), seed
