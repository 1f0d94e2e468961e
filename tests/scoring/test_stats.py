"""Against R, mpmath and SciPy. The files in ``tests/reference`` hold synthetic inputs."""

import itertools
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import scenegaze as sg
from scenegaze.stats import signed_rank

REFERENCE = Path(__file__).parents[1] / "reference"


def cases(name):
    for table, results in json.loads((REFERENCE / name).read_text()).items():
        if table.startswith("from_t"):
            continue
        values = pl.read_csv(REFERENCE / f"{table}.csv")
        base = values["base" if "base" in values.columns else "MM"]
        for model, expected in results.items():
            yield pytest.param((values[model] - base).to_numpy(), expected, id=f"{table}-{model}")


@pytest.mark.parametrize(("differences", "expected"), list(cases("wilcoxon.json")))
def test_wilcoxon_matches_r(differences, expected):
    result = sg.stats.wilcoxon(differences)
    assert (result.v, result.n) == (expected["V"], expected["n_nonzero"])
    assert result.p == pytest.approx(expected["derived_p_exact_conditional"], rel=1e-9)
    assert np.sign(result.z) == np.sign(expected["derived_z_nocc"])
    assert abs(result.z) == pytest.approx(stats.norm.isf(result.p / 2), rel=1e-9)


def test_z_reproduces_the_papers_largest():
    differences = np.arange(1.0, 37)
    differences[3] *= -1
    assert sg.stats.wilcoxon(differences).z == pytest.approx(6.36, abs=0.005)


@given(st.lists(st.integers(-4, 4).filter(bool), min_size=1, max_size=9))
def test_wilcoxon_equals_enumerating_the_signs(differences):
    ranks = stats.rankdata(np.abs(differences))
    sums = np.array(list(itertools.product((0, 1), repeat=len(ranks)))) @ ranks
    observed = ranks[np.greater(differences, 0)].sum()
    tail = min((sums <= observed).mean(), (sums >= observed).mean())
    assert sg.stats.wilcoxon(differences).p == pytest.approx(min(1, 2 * tail))


@pytest.mark.parametrize("shift", [0.0, 0.1, 0.5, 1.0])
def test_the_method_for_large_samples_equals_counting(shift, monkeypatch):
    differences = np.random.default_rng(0).normal(shift, 1, 700)
    inverted = sg.stats.wilcoxon(differences)
    monkeypatch.setattr(signed_rank, "_MOST_ADDITIONS", np.inf)
    assert inverted.p == pytest.approx(sg.stats.wilcoxon(differences).p, rel=1e-8, abs=0)


def test_z_stays_finite_where_p_underflows():
    assert 50 < sg.stats.wilcoxon(np.random.default_rng(0).normal(2, 1, 10_000)).z < 120


@pytest.mark.parametrize(("differences", "expected"), list(cases("ttest_bf.json")))
def test_paired_t_matches_r(differences, expected):
    result = sg.stats.paired_t(differences)
    ours = [result.t, result.p, result.mean, result.low, result.high]
    theirs = [expected["t"], expected["p"], expected["mean_diff"], *expected["ci95"]]
    assert ours == pytest.approx(theirs, rel=1e-6, abs=0)
    if abs(result.t) < 15:  # Above that, R approximates.
        assert result.ln_bf == pytest.approx(expected["log_bf10_r0.707"], abs=1e-6)


def test_bayes_factor_matches_30_digit_quadrature():
    grid = pl.read_csv(REFERENCE / "bf_grid.csv")
    ours = [sg.stats.ln_bayes_factor(t, n) for t, n in grid.select("t", "n").iter_rows()]
    assert ours == pytest.approx(grid["log_bf10_quadrature30"].to_list(), abs=1e-7)


def test_semipartial_matches_r():
    r = np.corrcoef(pl.read_csv(REFERENCE / "semipartial.csv").to_numpy().T)
    expected = json.loads((REFERENCE / "semipartial.json").read_text())
    assert sg.stats.semipartial(r[0, 1], r[0, 2], r[1, 2]) == pytest.approx(
        expected["sr_MM_given_GBVS"]
    )
    with pytest.raises(sg.Undefined, match="too alike"):
        sg.stats.semipartial(0.5, 0.5, 0.99999)


@pytest.mark.parametrize("n", [200, 201])
def test_median_interval_agrees_with_plain_resampling(n):
    random = np.random.default_rng(0)
    values = random.normal(size=n)
    medians = np.median(random.choice(values, (20_000, n)), axis=1)
    expected = [np.median(values), *np.quantile(medians, [0.025, 0.975])]
    assert sg.stats.median_interval(values) == pytest.approx(expected, abs=0.015)
    assert sg.stats.median_interval(values, seed=3) == sg.stats.median_interval(values, seed=3)


def table_of_scores():
    wide = pl.read_csv(REFERENCE / "scores.csv").rename({"scene": "stimulus"})
    return wide.unpivot(index="stimulus", variable_name="model").with_columns(metric=pl.lit("cc"))


def test_compare_gives_table_1():
    expected = json.loads((REFERENCE / "wilcoxon.json").read_text())["scores"]
    shuffled = table_of_scores().sample(fraction=1, shuffle=True, seed=0)
    table = sg.compare(shuffled, reference="MM")
    assert sorted(table["model"]) == sorted(expected)
    for row in table.iter_rows(named=True):
        theirs = expected[row["model"]]
        assert row["p_bonferroni"] == pytest.approx(theirs["p_default_bonferroni4"])
        assert row["difference"] == pytest.approx(theirs["median_diff"])
        assert row["difference_low"] < row["difference"] < row["difference_high"]


def test_compare_without_a_reference_takes_all_pairs_and_accepts_pandas():
    import pandas as pd

    table = sg.compare(pd.DataFrame(table_of_scores().to_dict(as_series=False)))
    assert table.height == 10
    assert table["p_bonferroni"].to_list() == pytest.approx(
        np.minimum(1, 10 * table["p"].to_numpy())
    )


def test_versions_of_a_scene_count_once_and_conditions_apart():
    one = table_of_scores().with_columns(scene="stimulus")
    both = pl.concat([one, one.with_columns(pl.col("stimulus") + 100)])
    assert set(sg.compare(both, "MM")["n"]) == {36}
    apart = sg.compare(both.with_columns(condition=pl.col("stimulus") > 100), "MM")
    assert apart["p_bonferroni"].to_list() == 2 * sg.compare(one, "MM")["p_bonferroni"].to_list()


def test_an_unknown_reference_offers_the_nearest():
    with pytest.raises(sg.InputError, match='Did you mean "GBVS"'):
        sg.compare(table_of_scores(), "gbv")
