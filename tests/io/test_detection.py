import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scenegaze as sg

TARGETS = np.array([(200, 200), (600, 250), (400, 500), (700, 600)], float)


def simulated(rate_hz, noise_px=0.5):
    """Four fixations of 300 ms, with saccades of 40 ms between them."""
    time = np.arange(0, 1320, 1000 / rate_hz)
    knots = np.repeat(np.arange(4) * 340, 2) + np.tile([0, 300], 4)
    noise = np.random.default_rng(1).normal(0, noise_px, (2, len(time)))
    x, y = (np.interp(time, knots, np.repeat(TARGETS[:, i], 2)) + noise[i] for i in (0, 1))
    return time, x, y


@pytest.mark.parametrize("rate_hz", [60, 250, 1000, 2000])
@pytest.mark.parametrize("detect", [sg.ivt, sg.idt])
def test_simulated_fixations_are_recovered(detect, rate_hz):
    time, x, y = simulated(rate_hz)
    found = detect(np.floor(time), x, y, px_per_deg=35)
    assert found.select("x", "y").to_numpy() == pytest.approx(TARGETS, abs=2)
    assert found["duration_ms"].to_list() == pytest.approx([300] * 4, abs=25)
    assert found["onset_ms"].to_list() == pytest.approx([0, 340, 680, 1020], abs=30)


@pytest.mark.parametrize("rows_missing", [False, True])
@pytest.mark.parametrize("detect", [sg.ivt, sg.idt])
def test_a_short_loss_is_bridged_and_a_blink_is_not(detect, rows_missing):
    time = np.arange(0, 1000.0, 2)
    lost = ((time >= 100) & (time < 140)) | ((time >= 400) & (time < 600))
    x = np.where(lost, np.nan, 50.0)
    time, x = (time[~lost], x[~lost]) if rows_missing else (time, x)
    found = detect(time, x, x, px_per_deg=35)
    assert found.rows() == [(50, 50, 0, 400, False), (50, 50, 600, 400, True)]


def textbook_idt(x, y, limit, count):
    """Salvucci and Goldberg's pseudocode, sample by sample."""
    start, spans = 0, []
    while start + count <= len(x):
        end = start + count
        if np.ptp(x[start:end]) + np.ptp(y[start:end]) > limit:
            start += 1
            continue
        while end < len(x) and np.ptp(x[start : end + 1]) + np.ptp(y[start : end + 1]) <= limit:
            end += 1
        spans.append((start, end - start))
        start = end
    return spans


@given(st.integers(0, 1000), st.integers(2, 12), st.integers(1, 30))
def test_idt_is_the_published_algorithm(seed, count, limit):
    x, y = np.random.default_rng(seed).integers(-1, 2, (2, 200)).cumsum(axis=1)
    found = sg.idt(np.arange(200), x, y, px_per_deg=limit, min_duration_ms=count)
    assert found.select("onset_ms", "duration_ms").rows() == textbook_idt(x, y, limit, count)


def test_ivt_threshold_is_in_degrees_per_second():
    time = np.arange(200.0)
    drift = time * 35 * 29 / 1000
    assert sg.ivt(time, drift, 0 * time, px_per_deg=35, window_ms=0).height == 1
    assert sg.ivt(time, drift, 0 * time, px_per_deg=35, velocity_deg_s=28).height == 0


@pytest.mark.parametrize("detect", [sg.ivt, sg.idt])
def test_nothing_to_find_and_bad_input(detect):
    for x in ([], [1.0], [np.nan] * 200):
        assert detect(np.arange(len(x)), x, x, px_per_deg=35).is_empty()
    with pytest.raises(sg.InputError, match=r"backward.*sample 3"):
        detect([0, 2, 1], [0] * 3, [0] * 3, px_per_deg=35)


def test_a_table_of_samples_is_not_taken_for_fixations(export):
    time, x, y = simulated(500)
    trial = pl.DataFrame({"subject": "a", "timestamp": time / 1000, "gaze_x": x, "gaze_y": y})
    text = pl.concat(trial.with_columns(image=pl.lit(name)) for name in "pq").write_csv()
    with pytest.raises(sg.InputError, match=r"raw samples.*--detect"):
        export(text)
    with pytest.raises(sg.InputError, match="--time-unit"):
        export(text, detect="idt", px_per_deg=35)
    found = export(text, detect="idt", px_per_deg=35, time_unit="s")
    assert found["stimulus"].to_list() == list("ppppqqqq")
    assert found["x"].to_list() == pytest.approx([*TARGETS[:, 0]] * 2, abs=2)


def test_an_asc_file_without_events(export):
    samples = (
        f"{5000 + t:.0f}\t 1.0\t 1.0\t9\t{x:6.1f}\t{y:6.1f}\t9\t....."
        for t, x, y in zip(*simulated(500), strict=True)
    )
    text = "\n".join(["START\t5000 \tLEFT\tRIGHT\tSAMPLES", *samples, "END\t7000 \n"])
    assert export(text, px_per_deg=35)["y"].to_list() == pytest.approx(TARGETS[:, 1], abs=2)
    with pytest.raises(sg.InputError, match="--px-per-deg"):
        export(text)


def test_ivt_agrees_with_the_trackers_own_parser(shared):
    path = shared / "exports/eyelink_asc/pylinkbook_freeview_mono.asc"
    theirs = sg.read_exports(path).filter(pl.col("duration_ms") >= 100)
    ours = sg.read_exports(path, detect="ivt", px_per_deg=44).sort("onset_ms")
    pairs = theirs.join(ours, on="trial").filter(
        (pl.col("onset_ms") - pl.col("onset_ms_right")).abs() < 40,
        (pl.col("x") - pl.col("x_right")).abs() + (pl.col("y") - pl.col("y_right")).abs() < 22,
    )
    # The tracker also splits fixations at microsaccades, which I-VT joins.
    assert pairs.height >= 0.8 * theirs.height
