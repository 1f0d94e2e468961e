"""Exports that need little more than their columns: Data Viewer, Gazepoint and Pupil Labs."""

import re
from pathlib import Path

import polars as pl

from scenegaze.io.tables import Column, Header
from scenegaze.io.trackers.common import (
    Export,
    Options,
    TableFormat,
    groups,
    number,
    present,
    run_number,
    text,
)
from scenegaze.io.trackers.plain import NUMBER, OBSERVER, STIMULUS, TRIAL


def _data_viewer(rows: pl.DataFrame, header: Header, options: Options) -> Export:
    # Times count from the trial's start, unless a preference makes them count from the interest
    # period's. Only then can one be negative, or a trial's second fixation precede the period.
    if {"onset_ms", "period_start", "trial_start"} <= set(rows.columns):
        onset = pl.col("onset_ms")
        delay = (pl.col("period_start") - pl.col("trial_start")).fill_null(0)
        later = onset > onset.min().over(groups(rows, "observer", "trial", "eye"))
        if not rows.select(((onset < 0) | (later & (onset < delay))).any()).item():
            rows = rows.with_columns(onset - delay)
    if "blink_around" in rows.columns and "blink_before" not in rows.columns:
        side = pl.col("blink_around").str.to_lowercase()
        rows = rows.with_columns(blink_before=side.is_in(["before", "both"]))
    rows = rows.drop("period_start", "trial_start", "blink_around", strict=False)
    return Export(rows, "EyeLink Data Viewer")


DATA_VIEWER = TableFormat(
    ("CURRENT_FIX_X", "CURRENT_FIX_Y"),
    (
        text("observer", *OBSERVER.aliases, "DATA_FILE", "Session_Name_"),
        Column("trial", "text", False, (*TRIAL.aliases, "TRIAL_LABEL"), filled=True),
        STIMULUS,
        NUMBER,
        text("eye", "EYE_USED"),
        number("x", "CURRENT_FIX_X", required=True),
        number("y", "CURRENT_FIX_Y", required=True),
        number("duration_ms", "CURRENT_FIX_DURATION"),
        number("onset_ms", "CURRENT_FIX_START"),
        number("period_start", "IP_START_TIME"),
        number("trial_start", "TRIAL_START_TIME"),
        Column("blink_before", "flag", False, ("PREVIOUS_SAC_CONTAINS_BLINK",)),
        text("blink_around", "CURRENT_FIX_BLINK_AROUND"),
    ),
    _data_viewer,
    keep_others=True,
)


def _gazepoint(rows: pl.DataFrame, header: Header, options: Options) -> Export:
    rows = rows.with_columns(trial=run_number(present(rows, "observer", "stimulus")))
    if "valid" in rows.columns:
        rows = rows.filter("valid").drop("valid")
    # A fixation's position and duration are updated with each sample, so its last row counts.
    event = present(rows, "index", "onset_ms")[:1]
    if event:
        rows = rows.unique(["trial", *event], keep="last", maintain_order=True)
    seconds = pl.col(present(rows, "duration_ms", "onset_ms"))
    rows = rows.with_columns((seconds * 1000).round(6)).drop("index", strict=False)
    if "observer" not in rows.columns:
        name = re.sub(r"(?i)_(fixations|all_gaze)$", "", Path(header.sheet.name).stem)
        rows = rows.with_columns(observer=pl.lit(name))
    return Export(rows, "Gazepoint", position_unit="fraction")


GAZEPOINT = TableFormat(
    ("FPOGX",),
    (
        # Gazepoint's USER holds markers.
        text("observer", *(name for name in OBSERVER.aliases if name != "user")),
        text("stimulus", "MEDIA_NAME"),
        Column("x", "number", aliases=("FPOGX",), filled=True),
        number("y", "FPOGY", required=True),
        number("duration_ms", "FPOGD"),
        number("onset_ms", "FPOGS"),
        number("index", "FPOGID"),
        Column("valid", "flag", False, ("FPOGV",)),
    ),
    _gazepoint,
    repeats=("observer", "stimulus", "index", "onset_ms", "valid"),
)


def _pupil(rows: pl.DataFrame, header: Header, options: Options) -> Export:
    """Pupil Player has y upward and seconds; Pupil Cloud has y downward and nanoseconds."""
    section = present(rows, "observer", "stimulus", "trial")
    rows = rows.unique([*section, "index"], keep="first", maintain_order=True).drop("index")
    player = header.find("norm_pos_x") is not None
    if "onset_ms" in rows.columns:
        start = pl.col("onset_ms")
        since = start - start.min().over(groups(rows, *section))
        rows = rows.with_columns((since * (1e3 if player else 1e-6)).round(3))
    path = Path(header.sheet.name)
    if "observer" not in rows.columns and path.parts[-4:-3] == ("exports",) and len(path.parts) > 4:
        # RECORDING/exports/000/surfaces/FILE, where recordings are often numbered within a folder.
        folders = path.parts[:-4]
        name = "/".join(folders[-2:] if folders[-1].isdigit() else folders[-1:])
        rows = rows.with_columns(observer=pl.lit(name))
    if "stimulus" not in rows.columns and options.image_size:
        surface = path.stem.removeprefix("fixations_on_surface_")
        if options.image_size(surface):
            rows = rows.with_columns(stimulus=pl.lit(surface))
    if header.find("fixation detected in reference image"):
        return Export(rows, "Pupil Labs", "image")
    return Export(rows, "Pupil Labs", position_unit="fraction", y_axis="up" if player else "down")


PUPIL = TableFormat(
    ("x_scaled", "fixation detected on surface", "fixation detected in reference image"),
    (
        text("observer", *OBSERVER.aliases, "recording id"),
        STIMULUS,
        text("trial", "section id"),
        Column("index", "number", aliases=("fixation_id", "id"), filled=True),
        number("x", "norm_pos_x", "fixation x [normalized]", "fixation x [px]", required=True),
        number("y", "norm_pos_y", "fixation y [normalized]", "fixation y [px]", required=True),
        number("duration_ms", "duration"),
        number("onset_ms", "start_timestamp", "start timestamp [ns]"),
    ),
    _pupil,
)
