from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hamsi.experiments import Status, Verdict, compare
from hamsi.experiments.records import Budget

FINALS = (0.80, 0.84, 0.82)
SHAPE = ((1.0, 1.2), (2.0, 1.05), (3.0, 1.01), (4.0, 1.0))


def curves(times=(1, 1, 1), scores=(1, 1, 1), shape=SHAPE):
    """`times` scales each repeat's seconds, and `scores` each seed's scores."""
    return {
        seed: [[(t * slower, s * final * worse) for t, s in shape] for slower in times]
        for seed, (final, worse) in enumerate(zip(FINALS, scores, strict=True))
    }


def verdicts(comparison):
    return {finding.subject: finding.verdict for finding in comparison.findings}


@pytest.fixture(scope="module")
def old(made_up):
    return made_up({"a": curves()})


@pytest.mark.parametrize(
    ("times", "verdict"),
    [
        ((1.0, 1.02, 1.05), Verdict.FINE),
        ((0.5, 0.5, 0.5), Verdict.FINE),
        ((9.0, 1.0, 4.0), Verdict.FINE),
        ((1.5, 1.52, 6.0), Verdict.WORSE),
        ((1.5, 3.0, 6.0), Verdict.TOO_NOISY),
        ((1.5,), Verdict.WORSE),
    ],
)
def test_time_is_judged_by_the_fastest_repeats(made_up, old, times, verdict):
    comparison = compare(old, made_up({"a": curves(times)}))
    assert comparison.verdict is verdicts(comparison)["seconds to target"] is verdict
    assert comparison.findings[-1].change.worsening == pytest.approx(min(times) - 1)


def test_time_to_target_is_interpolated(old):
    # The goal is 0.5% above the end, which is halfway from the third checkpoint to the fourth.
    assert compare(old, old).findings[-1].change.old == pytest.approx(3.5)


def test_a_noisy_baseline_cannot_vouch_for_the_new_run(made_up, old):
    assert compare(made_up({"a": curves((1, 2, 3))}), old).verdict is Verdict.TOO_NOISY
    assert compare(made_up({"a": curves()}, waiting=0.5), old).verdict is Verdict.TOO_NOISY


def test_a_steady_load_is_not_taken_for_a_slowdown(made_up, old):
    loaded = made_up({"a": curves((2, 2, 2))}, waiting=0.5)
    assert compare(old, loaded).verdict is Verdict.TOO_NOISY


@pytest.mark.parametrize(("calm", "verdict"), [(1, Verdict.FINE), (1.5, Verdict.WORSE)])
def test_seeds_that_met_a_load_give_way_to_those_that_did_not(made_up, calm, verdict):
    def five_seeds(slower, waiting=0.0):
        return made_up({"a": dict.fromkeys(range(5), curves((slower,) * 2)[0])}, waiting=waiting)

    trials = five_seeds(3, waiting=0.5).trials[:6] + five_seeds(calm).trials[6:]
    assert compare(five_seeds(1), replace(five_seeds(1), trials=trials)).verdict is verdict


def test_one_timing_is_too_few(made_up):
    old, new = (made_up({"a": {0: curves((slower,))[0]}}) for slower in (1, 3))
    assert compare(old, new).verdict is Verdict.TOO_NOISY


@given(st.lists(st.floats(1, 50), min_size=2, max_size=6), st.randoms())
def test_delays_are_no_regression_while_one_repeat_escapes_them(made_up, old, delays, rng):
    times = rng.sample([1, *delays], len(delays) + 1)
    assert compare(old, made_up({"a": curves(times)})).verdict is Verdict.FINE


@pytest.mark.parametrize(
    ("scores", "lower", "verdict"),
    [
        ((1.01, 1.011, 1.009), True, Verdict.WORSE),
        ((1.01, 1.011, 1.009), False, Verdict.FINE),
        ((0.99, 0.989, 0.991), True, Verdict.FINE),
        ((0.99, 0.989, 0.991), False, Verdict.WORSE),
        ((1.001, 1.002, 1.0015), True, Verdict.FINE),
        ((1.03, 0.99, 1.01), True, Verdict.TOO_NOISY),
    ],
)
def test_scores_are_paired_by_seed(made_up, scores, lower, verdict):
    old, new = (made_up({"a": each}, lower=lower) for each in (curves(), curves(scores=scores)))
    (finding,) = compare(old, new, score_only=True).findings
    assert finding.verdict is verdict
    pair = np.multiply(FINALS, scores), FINALS
    interval = stats.ttest_rel(*(pair if lower else pair[::-1])).confidence_interval()
    found = finding.change.low, finding.change.high
    np.testing.assert_allclose(found, np.divide(interval, np.mean(FINALS)))


def test_the_thresholds_can_be_set(made_up, old):
    new = made_up({"a": curves((1.1, 1.1), (1.002,) * 3)})
    assert compare(old, new).verdict is Verdict.FINE
    assert verdicts(compare(old, new, score_threshold=0.001))["score"] is Verdict.WORSE
    assert verdicts(compare(old, new, time_threshold=0.05))["seconds to target"] is Verdict.WORSE


@pytest.mark.parametrize("change", [{"cpu": "another"}, {"threads": 8}, {"instruction_set": "v4"}])
def test_across_machines_only_scores_and_passes_count(made_up, old, change):
    def elsewhere(**settings):
        new = made_up({"a": curves(**settings)})
        return compare(old, replace(new, machine=replace(new.machine, **change)))

    assert verdicts(elsewhere(times=(9, 9))) == {"score": 0, "passes to target": 0}
    assert "Time is not judged" in str(elsewhere())
    assert elsewhere(scores=(1.01,) * 3).verdict is Verdict.WORSE
    dawdling = ((0.1, 1.4), (0.2, 1.3), *SHAPE)
    assert verdicts(elsewhere(shape=dawdling))["passes to target"] is Verdict.WORSE


def test_a_missing_failed_or_unfinished_contender_is_worse(made_up, old):
    failed = made_up({"a": curves() | {2: [Status.DIVERGED] * 3}})
    assert verdicts(compare(old, failed)) == {"diverged in 3 of 9 trials": Verdict.WORSE}
    assert compare(failed, failed).verdict is Verdict.WORSE
    assert compare(failed, old).verdict is Verdict.FINE
    assert compare(old, made_up({"b": curves()})).verdict is Verdict.WORSE
    assert compare(old, replace(old, trials=old.trials[:-1])).verdict is Verdict.WORSE
    assert compare(old, made_up({"a": curves(), "b": curves()})).verdict is Verdict.FINE
    assert compare(replace(old, trials=()), old).verdict is Verdict.NOT_COMPARABLE


def test_a_data_set_that_has_gone_is_worse(old):
    more = (*old.design.data, replace(old.design.data[0], name="more"))
    trials = old.trials + tuple(replace(trial, data="more") for trial in old.trials)
    both = replace(old, design=replace(old.design, data=more), trials=trials)
    assert compare(both, old).verdict is Verdict.WORSE
    assert compare(old, both).verdict is Verdict.FINE


@pytest.mark.parametrize(
    ("of_data", "of_design", "reason"),
    [
        ({"fingerprint": "other"}, {}, "the data differs"),
        ({"splitting": "thirds"}, {}, "the split differs"),
        ({"name": "other"}, {}, "the other results lack this data"),
        ({}, {"budget": Budget(epochs=3)}, "the budget differs"),
        ({}, {"seeds": (7,)}, "no seed is in both"),
    ],
)
def test_another_experiment_is_not_comparable(old, of_data, of_design, reason):
    design = replace(old.design, data=(replace(old.design.data[0], **of_data),), **of_design)
    assert verdicts(compare(old, replace(old, design=design))) == {reason: Verdict.NOT_COMPARABLE}
