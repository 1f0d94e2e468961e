"""Each metric against its definition written plainly, and its invariances."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, optimize, stats

import scenegaze as sg
from scenegaze import metrics
from scenegaze.metrics.tally import Tally

AT_FIXATIONS = [metrics.auc, metrics.auc_judd, metrics.auc_borji, metrics.nss, metrics.ig]
AGAINST_MAPS = [metrics.cc, metrics.sim, metrics.kl, metrics.emd]


@st.composite
def cases(draw):
    """A map with ties, in one of three types; fixations with repeats; and their map."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    height, width = draw(st.integers(8, 100)), draw(st.integers(8, 100))
    saliency = random.integers(1, draw(st.sampled_from([4, 120])), (height, width))
    x, y = random.uniform(0, 1, (2, draw(st.integers(1, 40)))) * [[width], [height]]
    saliency = saliency.astype(draw(st.sampled_from(["uint8", "float32", "float64"])))
    return saliency, x, y, sg.maps.fixation_map(x, y, (height, width), 3.0)


def at(saliency, x, y):
    return saliency[y.astype(int), x.astype(int)].astype(float)


def mann_whitney(positives, negatives):
    return stats.mannwhitneyu(positives, negatives).statistic / len(positives) / len(negatives)


@given(cases())
def test_metrics_equal_their_definitions(case):
    s, x, y, g = case
    flat, other_x, other_y = s.astype(float).ravel(), x[::-1] / 2, y / 3
    p, q = s / flat.sum(), g / g.sum(dtype=float)
    tenths = np.digitize((s.astype(float) - flat.min()) / np.ptp(flat), np.arange(11) * 0.1)
    assert metrics.auc(s, x, y) == pytest.approx(mann_whitney(at(s, x, y), flat))
    shuffled = mann_whitney(at(s, x, y), at(s, other_x, other_y))
    assert metrics.sauc(s, x, y, other_x, other_y) == pytest.approx(shuffled)
    if s.dtype == np.uint8:  # Floats that fall on a threshold depend on its rounding.
        coarse = mann_whitney(at(tenths, x, y), tenths.ravel())
        assert metrics.auc_borji(s, x, y) == pytest.approx(coarse)
    z = (at(s, x, y).mean() - flat.mean()) / flat.std()
    assert metrics.nss(s, x, y) == pytest.approx(z, abs=1e-5)
    assert metrics.ig(s, x, y) == pytest.approx(np.log2(at(p, x, y) * s.size).mean(), abs=1e-5)
    assert metrics.cc(s, g) == pytest.approx(np.corrcoef(flat, g.ravel())[0, 1], abs=1e-5)
    assert metrics.sim(s, g) == pytest.approx(np.minimum(p, q).sum(), abs=1e-5)
    assert metrics.kl(s, g) == pytest.approx(stats.entropy(q.ravel(), p.ravel()), abs=1e-5)


@given(cases())
def test_ranges_and_the_best_scores(case):
    s, x, y, g = case
    for metric in (metrics.auc, metrics.auc_judd, metrics.auc_borji):
        assert 0 <= metric(s, x, y) <= 1
    assert -1 <= metrics.cc(s, g) <= 1
    assert 0 <= metrics.sim(s, g) <= 1
    assert min(metrics.kl(s, g), metrics.emd(s, g)) >= 0
    best = [metrics.cc(g, g), metrics.sim(g, g), metrics.kl(g, g), metrics.ig(s, x, y, s)]
    assert best == pytest.approx([1, 1, 0, 0], abs=1e-5)


@given(cases(), st.sampled_from([1e-9, 3.0, 1e9]))
def test_invariances(case, factor):
    s, x, y, g = case
    wide = s.astype(float)
    for metric in (metrics.auc, metrics.auc_judd):
        assert metric(np.log(wide), x, y) == pytest.approx(metric(s, x, y))
    assert metrics.auc(-wide, x, y) == pytest.approx(1 - metrics.auc(s, x, y))
    assert metrics.sauc(s, x, y, x, y) == pytest.approx(0.5)
    moved = (wide + 1e6) * factor
    assert metrics.nss(moved, x, y) == pytest.approx(metrics.nss(s, x, y), abs=1e-5)
    assert metrics.cc(g, moved) == pytest.approx(metrics.cc(s, g), abs=1e-5)
    assert metrics.ig(wide * factor, x, y) == pytest.approx(metrics.ig(s, x, y), abs=1e-5)
    for metric in (metrics.sim, metrics.kl, metrics.emd):
        assert metric(wide * factor, g) == pytest.approx(metric(s, g), abs=2e-5)
    assert metrics.auc(s.T, y, x) == pytest.approx(metrics.auc(s, x, y))


@given(cases())
def test_a_weight_is_a_repeat(case):
    s, x, y, _ = case
    weights = np.arange(len(x)) % 3 + 1
    for metric in (metrics.auc, metrics.nss, metrics.ig):
        repeated = metric(s, x.repeat(weights), y.repeat(weights))
        assert metric(s, x, y, weights=weights) == pytest.approx(repeated, abs=1e-9)


@given(
    st.sampled_from(["f4", "f8"]),
    st.sampled_from([1, 3, 41]),
    st.sampled_from([0, -5, 1e4]),
    st.booleans(),
)
def test_auc_of_a_large_float_map_is_exact(dtype, power, offset, weighted):
    random = np.random.default_rng(power)
    s = (random.normal(size=(90, 120)).round(3) ** power / 3.0**power + offset).astype(dtype)
    x, y = random.uniform(0, 90, (2, 60))
    weights = random.integers(1, 4, s.size)
    negatives = s.ravel().repeat(weights) if weighted else s.ravel()
    tally = Tally(s, weights if weighted else None)
    found = tally.midway(*[at(s, x, y).astype(dtype)] * 2).mean() / tally.total
    assert found == pytest.approx(mann_whitney(at(s, x, y), negatives), abs=1e-12)


def test_emd_equals_a_linear_program():
    first, second = np.random.default_rng(0).uniform(0.2, 1, (2, 3, 4)).repeat(32, 1).repeat(32, 2)
    p, q = (sg.maps.resize(m, (3, 4)).ravel() for m in (first, second))
    cells = np.add.outer(1j * np.arange(3), np.arange(4)).ravel()
    sums = np.vstack([np.kron(np.eye(12), np.ones(12)), np.kron(np.ones(12), np.eye(12))])
    cost = np.abs(cells[:, None] - cells).ravel()
    plan = optimize.linprog(cost, A_eq=sums, b_eq=np.r_[p / p.sum(), q / q.sum()])
    assert metrics.emd(first, second) == pytest.approx(plan.fun, abs=1e-6)


def test_mit_judd_equals_the_matlab_loop():
    random = np.random.default_rng(0)
    s, fixated = random.integers(0, 20, (30, 40)), random.random((30, 40)) < 0.03
    n, (y, x) = fixated.sum(), np.nonzero(fixated)
    above = [(s >= t).sum() - i for i, t in enumerate(np.sort(s[fixated])[::-1], 1)]
    area = np.trapezoid(np.r_[np.arange(n + 1) / n, 1], np.r_[0, np.divide(above, s.size - n), 1])
    assert metrics.auc_judd(s, np.r_[x, x], np.r_[y, y], mit=True) == pytest.approx(area)


@pytest.mark.parametrize("metric", AT_FIXATIONS)
def test_bad_input_is_refused(metric):
    s = np.random.default_rng(0).random((10, 12))
    with pytest.raises(sg.InputError, match="off the 12×10 map"):
        metric(s, [-0.5], [2])
    with pytest.raises(sg.Undefined, match="no fixations"):
        metric(s, [], [])
    s[3, 3] = np.nan
    with pytest.raises(sg.InputError, match="NaN"):
        metric(s, [1], [2])


@pytest.mark.parametrize("metric", AGAINST_MAPS)
def test_maps_of_two_sizes_are_refused(metric):
    with pytest.raises(sg.InputError, match="one size"):
        metric(np.ones((10, 12)), np.ones((12, 10)))


@pytest.mark.parametrize("level", [np.uint8(0), np.uint8(7), np.float32(0.1), np.float64(-3)])
def test_a_constant_map(level):
    flat, g = np.full((20, 30), level), sg.maps.fixation_map([5], [5], (20, 30), 2)
    assert metrics.auc(flat, [5], [5]) == metrics.auc_borji(flat, [5], [5]) == 0.5
    assert metrics.ig(flat, [5], [5]) == pytest.approx(0, abs=1e-6)
    for undefined in (lambda: metrics.nss(flat, [5], [5]), lambda: metrics.cc(flat, g)):
        with pytest.raises(sg.Undefined, match="constant"):
            undefined()


@pytest.mark.parametrize("metric", ["cc", "kl", "sim"])
def test_a_metrics_own_map_beats_the_others(metric):
    random = np.random.default_rng(0)
    density = ndimage.gaussian_filter(random.random((48, 64)) ** 400, 1.5) + 1e-6
    density /= density.sum()
    samples = np.divmod(random.choice(density.size, (300, 6), p=density.ravel()), 64)
    truths = [sg.maps.fixation_map(x, y, (48, 64), 3) for y, x in zip(*samples, strict=True)]
    means = {}
    for made_for in ("nss", "auc", "sim", "cc"):
        derived = metrics.metric_map(density, made_for, sigma_px=3, fixation_count=6)
        means[made_for] = np.mean([getattr(metrics, metric)(derived, truth) for truth in truths])
    best = (min if metric == "kl" else max)(means, key=means.get)
    assert best == ("sim" if metric == "sim" else "cc")
