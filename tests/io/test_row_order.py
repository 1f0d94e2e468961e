"""However a table is sorted, its viewings and saccades come out the same."""

import polars as pl
import pytest

import scenegaze as sg

VIEWING = ("observer", "stimulus")
NUMBER = pl.int_range(1, pl.len() + 1).over(VIEWING)
ORDERS = {
    "shuffled": lambda table: table.sample(fraction=1, shuffle=True, seed=0),
    "reversed": lambda table: table.reverse(),
    "by duration within viewings": lambda table: table.sort(*VIEWING, "duration_ms"),
    "first halves first": lambda table: table.sort(NUMBER > 6, maintain_order=True),
    "by side of the image": lambda table: table.sort(pl.col("x") > 150, maintain_order=True),
}
CLOCKS = {
    "onsets": lambda table: table,
    "onsets and trials": lambda table: table.with_columns(trial="stimulus"),
    "numbers": lambda table: table.drop("onset_ms").with_columns(FixationIndex=NUMBER),
}


def saccades(study):
    return study.fixations.select(*VIEWING, "number", "x", "amplitude_deg").sort(*VIEWING, "number")


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("order", ORDERS)
def test_rows_in_any_order(lab, order, clock):
    expected = saccades(sg.load(lab.study()))
    study = sg.load(lab.study(table=ORDERS[order](CLOCKS[clock](lab.clean))))
    assert saccades(study).equals(expected)
    assert "row-order" not in [finding.code for finding in study.findings]


@pytest.mark.parametrize("adjacent", [False, True])
@pytest.mark.parametrize("clock", CLOCKS)
def test_a_second_block_that_counts_from_one_again_is_not_interleaved(lab, clock, adjacent):
    again = lab.clean.with_columns(pl.col("x") + 1, pl.col("onset_ms") + 7)
    table = pl.concat(CLOCKS[clock](block) for block in (lab.clean, again))
    table = table.sort(VIEWING, maintain_order=True) if adjacent else table
    fixations = sg.load(lab.study(table=table)).fixations
    assert fixations["x"].equals(table["x"])
    assert fixations["number"].to_list() == list(range(1, 13)) * 24


def test_a_second_viewing_on_a_running_clock_stays_apart(lab):
    table = pl.concat([lab.clean] * 2).with_columns(
        pl.col("onset_ms") + 6000 * pl.col("stimulus").rle_id()
    )
    assert sg.load(lab.study(table=table)).fixations["number"].to_list() == list(range(1, 13)) * 24


def test_shuffled_rows_with_nothing_to_sort_by_are_reported(lab):
    study = sg.load(lab.study(table=ORDERS["shuffled"](lab.clean.drop("onset_ms"))))
    assert study.fixations["trial"].n_unique() == 12
    assert "columns.fixation_number" in study.findings[0].message


def test_trials_of_one_fixation_keep_it_though_all_lie_on_one_spot(lab):
    table = lab.clean.filter(onset_ms=20).with_columns(x=150 + pl.col("x") / 99, y=110.0)
    study = sg.load(lab.study(table=table))
    assert study.kept.height == 12
    assert "row-order" not in [finding.code for finding in study.findings]
