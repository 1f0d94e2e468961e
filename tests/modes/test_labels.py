import math
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.vq import kmeans2
from scipy.stats import zscore

import scenegaze as sg


def modes_of(study, **settings):
    return sg.modes.label(study, **settings).fixations["mode"].to_list()


def test_exactly_the_threshold_is_focal_and_a_first_fixation_has_no_label(study_of):
    study = study_of(x=[10, 60, 111, 112])
    assert modes_of(study) == [None, "focal", "ambient", "focal"]
    assert modes_of(study, threshold_deg=4) == [None, "ambient", "ambient", "focal"]


def test_an_excluded_fixation_starts_a_saccade_but_is_not_counted(study_of):
    study = study_of(x=[200, 210, -5, 10], initial_fixation="drop")
    assert modes_of(study) == [None, "focal", "ambient", "focal"]
    assert sg.modes.focalness(study)["focalness", "n_labelled"].row(0) == (1.0, 2)


def test_no_saccade_spans_two_viewings_or_a_blink(study_of):
    study = study_of(x=[10, 20, 300, 310, 20], trial=[1, 1, 2, 2, 2], blink_before=[0, 0, 0, 0, 1])
    assert modes_of(study) == [None, "focal", None, "focal", None]


def test_gaps_count_only_when_limited(study_of):
    study = study_of(x=[10, 20, 30], onset_ms=[0, 250, 800], duration_ms=[200, 200, 200])
    assert modes_of(study) == [None, "focal", "focal"]
    assert modes_of(study, max_gap_ms=50) == [None, "focal", None]


def test_a_screen_gives_exact_angles(study_of):
    screen = sg.Screen(400, 300, width_cm=40, height_cm=30, distance_cm=20)
    study = study_of(
        x=[370, 395], y=[150, 150], geometry=sg.Geometry.on_screen(screen, sg.core.Placement())
    )
    assert math.degrees(math.atan(19.5 / 20) - math.atan(17 / 20)) < 5 < 25 / screen.px_per_deg
    assert modes_of(study) == [None, "focal"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        pytest.param({"method": "folet"}, 'Did you mean "follet"', id="method"),
        pytest.param({"threshold_deg": float("nan")}, "positive angle", id="threshold"),
        pytest.param({"max_gap_ms": 100}, "needs onset_ms", id="gap without onsets"),
        pytest.param({"method": "krejtz", "pool": "trial"}, "no pool", id="pool"),
    ],
)
def test_bad_settings_are_explained(study_of, settings, message):
    with pytest.raises(sg.InputError, match=message):
        sg.modes.label(study_of(x=[1, 2]), **settings)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 399)), min_size=1, max_size=30))
def test_labels_equal_a_plain_loop(study_of, rows):
    rows = sorted(rows, key=lambda row: row[0])
    expected = [None] + [
        None if a != b else "ambient" if abs(x1 - x0) > 50 else "focal"
        for (a, x0), (b, x1) in pairwise(rows)
    ]
    assert modes_of(study_of(stimulus=[r[0] for r in rows], x=[r[1] for r in rows])) == expected


def test_clusters_equal_scipys_k_means(study_of, simulate):
    study = study_of(**simulate([0.7] * 4))
    found = sg.modes.cluster(study)
    points = study.kept["amplitude_deg", "duration_ms"].drop_nulls().to_numpy()
    sd = points.std(axis=0)
    centroids, _ = kmeans2(points / sd, np.array([[3, 280], [9, 280]]) / sd, iter=100)
    ours = [[found.focal_deg, found.focal_ms], [found.ambient_deg, found.ambient_ms]]
    np.testing.assert_allclose(ours, centroids * sd)
    assert found.threshold_deg == pytest.approx(6, abs=0.2)
    assert modes_of(study, method="follet") == modes_of(study, threshold_deg=found.threshold_deg)


@given(st.lists(st.integers(1, 30), min_size=2, max_size=12).filter(lambda s: len(set(s)) > 1))
def test_clusters_of_amplitude_alone_are_the_best_split(study_of, steps):
    found = sg.modes.cluster(study_of(x=np.cumsum([0, *steps])))
    ordered = np.sort(steps) / 10

    def within(n):
        return ordered[:n].var() * n + ordered[n:].var() * (len(ordered) - n)

    assert within(found.n_focal) == pytest.approx(min(map(within, range(1, len(steps)))), abs=1e-9)
    assert found.focal_ms is None


def test_clusters_that_duration_would_decide_stay_on_amplitude(study_of):
    random = np.random.default_rng(0)
    steps = random.normal(50, 10, 300)
    durations = np.where(steps + random.normal(0, 10, 300) > 50, 900, 100)
    x = np.cumsum([200, *steps * np.resize([1, -1], 300)])
    study = study_of(x=x, duration_ms=[100, *durations])
    alone = vars(sg.modes.cluster(study, use_duration=False))
    assert vars(sg.modes.cluster(study)) == pytest.approx(alone)


@pytest.mark.parametrize("pool", ["observer", "study"])
def test_k_pairs_a_duration_with_the_following_saccade(study_of, simulate, pool):
    columns = simulate([0.3, 0.8], observers=3, length=6)
    x, y, duration = (columns[name].reshape(2, 3, 6) for name in ("x", "y", "duration_ms"))
    over = (0, 2) if pool == "observer" else (0, 1, 2)

    def z(values):
        return (values - values.mean(over, keepdims=True)) / values.std(over, ddof=1, keepdims=True)

    expected = z(duration[..., :-1]) - z(np.hypot(np.diff(x), np.diff(y)))
    study = study_of(**columns)
    k = sg.modes.coefficient_k(study, pool=pool).to_numpy().reshape(2, 3, 6)
    np.testing.assert_allclose(k[..., :-1], expected)
    assert np.isnan(k[..., -1]).all()
    np.testing.assert_allclose(sg.modes.k_by_trial(study, pool=pool)["k"], expected.mean(2).ravel())
    signs = ["focal" if value > 0 else "ambient" for value in expected[0, 0, 1:]]
    assert modes_of(study, method="krejtz", pool=pool)[:6] == [None, *signs, None]


def test_k_of_a_trial_that_is_its_own_pool_is_null_not_zero(study_of):
    study = study_of(x=[0, 10, 40, 100], duration_ms=[100, 300, 200, 50])
    expected = zscore([100, 300, 200], ddof=1) - zscore([1, 3, 6], ddof=1)
    np.testing.assert_allclose(sg.modes.coefficient_k(study)[:3], expected)
    k, reason = sg.modes.k_by_trial(study)["k", "reason"].row(0)
    assert k is None
    assert "whole pool" in reason


def test_k_needs_durations(study_of):
    with pytest.raises(sg.Undefined, match="needs fixation durations"):
        sg.modes.coefficient_k(study_of(x=[0, 10, 40]))


def test_k_labels_nothing_in_trials_of_two_fixations(study_of):
    study = study_of(x=[0, 10, 0, 90], trial=[1, 1, 2, 2], duration_ms=[100, 200, 300, 400])
    with pytest.raises(sg.Undefined, match="three fixations or more"):
        sg.modes.label(study, method="krejtz")
    assert "three fixations" in sg.measure_modes(study).undefined["mode_agreement"]


def test_agreement_is_cohens_kappa():
    cells = [("focal", "focal")] * 20 + [("focal", "ambient")] * 5 + [("ambient", "focal")] * 10
    cells += [("ambient", "ambient")] * 15 + [(None, "focal")]
    table = sg.modes.agreement(pl.DataFrame(cells, ["a", "b"], orient="row"))
    assert table["n", "agreement", "kappa"].row(0) == pytest.approx((50, 0.7, 0.4))


def test_the_time_course_averages_observers_not_fixations(study_of):
    study = study_of(
        observer=["a"] * 5 + ["b"] * 3,
        x=[0, 10, 20, 30, 40, 0, 100, 110],
        duration_ms=[100, 100, 100, 300, 100, 100, 500, 100],
    )
    course = sg.modes.time_course(study)
    assert course["time_ms", "mean", "n_fixations"].rows() == [(250, 0.5, 4), (750, 1.0, 2)]
    assert sg.modes.time_course(study, bin_ms=None)["mean"].to_list() == [0.5, 1, 1, 1]
