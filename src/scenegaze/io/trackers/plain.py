"""Tables of fixations or raw samples that are in no vendor's layout."""

import numpy as np
import polars as pl

from scenegaze.core.errors import Finding, InputError
from scenegaze.io.tables import Column, Header
from scenegaze.io.trackers.common import (
    MS_PER,
    PLACEMENT,
    SCREEN,
    Export,
    Options,
    header_unit,
    number,
    present,
    run_number,
    set_aside,
    text,
)
from scenegaze.io.values import FLAGS

OBSERVER = text(
    "observer",
    *("RECORDING_SESSION_LABEL", "participant", "subject", "participant name", "participant id"),
    *("subject id", "subject number", "subject nr", "observer id", "subj", "sub", "user"),
    *("subj id", "sub id", "pp"),
)
STIMULUS = text(
    "stimulus",
    *("image", "stimulus name", "image name", "image file", "image id", "stimulus id", "img"),
    *("picture", "Presented Media name", "media name", "StimuliName", "stim", "img name"),
)
TRIAL = text("trial", "TRIAL_INDEX", "trial number", "trial id", "trial nr")
EYE = text("eye", "Eye L/R")
_POSITION = (
    "{} px",
    "fix {}",
    "fixation {}",
    "{} position",
    "position {}",
    "{} pos",
    "pos {}",
    "gaze {}",
    "{} coord",
)
X, Y = (
    number(
        axis,
        *(name.format(axis) for name in (*_POSITION, "gaze point {}", "gaze point {} DACS px")),
        f"GazePoint{axis} (ADCSpx)",
        required=True,
    )
    for axis in "xy"
)
NUMBER = number(
    "fixation_number",
    "CURRENT_FIX_INDEX",
    *(f"{a} {b}" for a in ("fixation", "fix") for b in ("index", "number", "nr", "num", "idx")),
)
_DURATIONS = ("duration", "dur", "fixation duration", "fix duration", "fix dur")
# In BeGaze 3's tables, "Start Time [ms]" is the trial's, so a fixation's own start comes first.
_ONSETS = (
    *("onset", "onset s", "fixation start ms", "fixation start", "fix start"),
    *("start ms", "start time ms"),
)
COLUMNS = (
    *(OBSERVER, STIMULUS, TRIAL, NUMBER, X, Y),
    number("duration_ms", *(f"{name} {unit}" for unit in ("ms", "", "s") for name in _DURATIONS)),
    number("onset_ms", *_ONSETS),
    *(EYE, Column("blink_before", "flag", False), text("excluded"), text("xy_frame")),
    *map(number, (*PLACEMENT, *SCREEN)),
)
_TIME = number(
    "time_ms", "time", "timestamp", "t", "timestamp ms", "time s", "Recording timestamp*"
)
SAMPLES = (
    OBSERVER,
    STIMULUS,
    TRIAL,
    X,
    Y,
    EYE,
    number(_TIME.name, *_TIME.aliases, required=True),
)
_SLOWEST_SAMPLE_MS = 40


def read_plain(header: Header, options: Options) -> Export:
    if options.detection:
        table = pl.concat(header.read(SAMPLES, options.columns))
    else:
        table = pl.concat(header.read(COLUMNS, options.columns, keep_others=True), rechunk=True)
        table = set_aside(table, ("file", "time_ms"))
    for column in (*COLUMNS, _TIME):
        if column.name.endswith("_ms") and column.name in table.columns:
            name = header.names[header.locate(column, options.columns)[0]]
            unit = options.time_unit or header_unit(name)
            table = table.with_columns(pl.col(column.name) * MS_PER.get(unit, 1.0))
    if "excluded" in table.columns:  # A reason, or merely true or false.
        flag = pl.col("excluded").str.to_lowercase().replace_strict(FLAGS, default=None)
        reason = pl.when(flag).then(pl.lit("marked in the table")).when(flag.is_null())
        table = table.with_columns(excluded=reason.then("excluded"))
    if not options.detection and "duration_ms" not in table.columns:
        _refuse_samples(table, header)
    return Export(table, "table of samples" if options.detection else "table", frame=None)


def _refuse_samples(table: pl.DataFrame, header: Header) -> None:
    """Samples would pass for fixations. They come fast, and most barely move."""
    if table.height < 200 or not header.find(_TIME.name, *_TIME.aliases, "onset_ms"):
        return
    x, y = table["x"].to_numpy(), table["y"].to_numpy()
    steps = np.hypot(np.diff(x), np.diff(y))
    steps = steps[np.isfinite(steps)]
    if len(steps) and np.median(steps) < 0.1 * np.hypot(np.nanstd(x), np.nanstd(y)):
        raise RawSamples(
            f"{header.sheet.name} seems to hold raw samples, not fixations: it has times but no "
            "durations, and most rows barely move. Find the fixations with --detect ivt or, in a "
            'study file, detection.method = "ivt".'
        )


class RawSamples(InputError):
    """A table of samples was given where fixations were expected."""


def detect(samples: pl.DataFrame, options: Options, source: str) -> tuple[pl.DataFrame, Finding]:
    """Find the fixations of each trial. Onsets count from the trial's first sample."""
    detector = options.detector(source)
    samples = samples.drop_nulls("time_ms")
    keys = present(samples, "observer", "trial", "stimulus")
    # Many trackers write (0, 0) while they see no eye.
    lost = (pl.col("x") == 0) & (pl.col("y") == 0)
    samples = samples.with_columns(pl.when(~lost).then(pl.col("x")), _run=run_number(keys))
    found = []
    for trial in samples.partition_by("_run", *present(samples, "eye")):
        time, x, y = (trial[name].to_numpy() for name in ("time_ms", "x", "y"))
        steps = np.diff(time)
        if (steps < 0).any():
            raise InputError(
                f"{source}, line {trial['line'][int(np.argmax(steps < 0)) + 1]}: time runs "
                "backward within a trial. Sort the rows, or name the column of trials."
            )
        if len(steps) > 10 and not 0.1 <= (step := float(steps.mean())) <= 5 * _SLOWEST_SAMPLE_MS:
            raise InputError(
                f"{source} has a sample every {step:g} ms, which no tracker gives. Set the unit of "
                'its times with --time-unit or recording.time_unit: "s", "us" or "ns".'
            )
        labels = trial.head(1).drop("time_ms", "x", "y")
        fixations = detector(time - time[0], x, y)
        found.append(fixations.join(labels, how="cross", maintain_order="left"))
    if not found:
        raise InputError(f"{source} has no sample with a time. Check its time column.")
    table = pl.concat(found)
    if "trial" not in table.columns:
        table = table.with_columns(trial=pl.col("_run").cast(pl.String))
    return table.drop("_run"), detection_note(options)


def detection_note(options: Options) -> Finding:
    method = options.detection.method if options.detection else "ivt"
    name = {"ivt": "I-VT", "idt": "I-DT"}[method]
    return Finding("detected", "note", f"Fixations were found in raw samples with {name}.")
