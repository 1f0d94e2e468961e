"""Labelling each fixation as focal or ambient."""

import math
from dataclasses import replace

import polars as pl

from scenegaze.core.errors import InputError
from scenegaze.core.study import Study

FOCAL, AMBIENT = "focal", "ambient"
MODES = (FOCAL, AMBIENT)
THRESHOLD_DEG = 5.0


def label(
    study: Study, *, threshold_deg: float = THRESHOLD_DEG, max_gap_ms: float | None = None
) -> Study:
    """Label fixations by the preceding saccade (Pannasch et al., 2011).

    Parameters
    ----------
    threshold_deg
        A fixation is ambient after a longer saccade, and otherwise focal.
    max_gap_ms
        Take no amplitude where more time passed between one fixation's end and the next one's
        onset, since the tracker may have missed a fixation. Needs onsets and durations.

    Returns
    -------
    Study
        Its fixations have a column ``mode``: ``"focal"``, ``"ambient"``, or null where no
        amplitude is known, as on a trial's first fixation and after a blink.
    """
    if not 0 < threshold_deg < math.inf:
        raise InputError(f"The threshold must be a positive angle, not {threshold_deg:g}°.")
    fixations = study.fixations
    if max_gap_ms is not None:
        fixations = _without_gaps(fixations, max_gap_ms)
    mode = mode_where(pl.col("amplitude_deg") <= threshold_deg)
    return replace(study, fixations=fixations.with_columns(mode=mode))


def mode_where(focal: pl.Expr) -> pl.Expr:
    """Name the modes, given which fixations are focal. Null stays null."""
    return pl.when(focal).then(pl.lit(FOCAL)).when(~focal).then(pl.lit(AMBIENT))


def labelled(study: Study) -> Study:
    """The study as it is if :func:`label` made it, or else with the default labels."""
    if study.fixations.schema.get("mode") == pl.String:
        mode = study.fixations["mode"].drop_nulls()
        if len(mode) and mode.is_in(MODES).all():
            return study
    return label(study)


def _without_gaps(fixations: pl.DataFrame, max_gap_ms: float) -> pl.DataFrame:
    if not max_gap_ms >= 0:
        raise InputError(f"The longest gap must be 0 ms or more, not {max_gap_ms:g}.")
    for column in ("onset_ms", "duration_ms"):
        if fixations[column].is_null().all():
            raise InputError(
                f"A limit on the time between fixations needs {column}, which these fixations "
                "lack. Add that column, or set no limit."
            )
    gap_ms = pl.col("onset_ms") - (pl.col("onset_ms") + pl.col("duration_ms")).shift()
    return fixations.with_columns(amplitude_deg=pl.when(gap_ms <= max_gap_ms).then("amplitude_deg"))
