"""Fixations from raw gaze samples: I-VT and I-DT (Salvucci & Goldberg, 2000)."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from scenegaze.core.errors import InputError
from scenegaze.core.map import Array

_MERGE_DEG = 0.5


@dataclass(frozen=True)
class Detection:
    """A method and its settings. Those left as None take the method's defaults."""

    method: Literal["ivt", "idt"] = "ivt"
    velocity_deg_s: float | None = None
    dispersion_deg: float | None = None
    min_duration_ms: float | None = None
    max_gap_ms: float | None = None
    px_per_deg: float | None = None

    def __post_init__(self) -> None:
        if self.method not in ("ivt", "idt"):
            raise InputError(f'There is no detection method "{self.method}". Choose ivt or idt.')
        foreign = "dispersion_deg" if self.method == "ivt" else "velocity_deg_s"
        if getattr(self, foreign) is not None:
            raise InputError(f'{foreign} is no setting of the method "{self.method}". Remove it.')

    def __call__(self, time_ms: Array, x: Array, y: Array) -> pl.DataFrame:
        settings = {name: v for name, v in vars(self).items() if v is not None and name != "method"}
        return (ivt if self.method == "ivt" else idt)(time_ms, x, y, **settings)


def ivt(
    time_ms: Array,
    x: Array,
    y: Array,
    *,
    px_per_deg: float,
    velocity_deg_s: float = 30.0,
    window_ms: float = 20.0,
    min_duration_ms: float = 60.0,
    max_gap_ms: float = 75.0,
) -> pl.DataFrame:
    """Find fixations as runs of slow samples (I-VT).

    Two steps go beyond Salvucci and Goldberg (2000), because noise exceeds any threshold between
    neighboring samples of a fast tracker: speed is taken across `window_ms`, and runs that lie
    within 0.5° and `max_gap_ms` of each other are joined.

    Parameters
    ----------
    time_ms, x, y
        One trial of one eye, in order of time. Positions are pixels, and NaN where gaze was lost.
    window_ms
        0 takes the speed from each sample to the next.
    max_gap_ms
        Shorter losses are bridged by a straight line. Longer ones are blinks, and end a fixation.

    Returns
    -------
    polars.DataFrame
        ``x`` and ``y`` (the mean of the samples), ``onset_ms``, ``duration_ms`` (one sampling
        interval more than from the first sample to the last) and ``blink_before``.
    """
    _positive(px_per_deg=px_per_deg, velocity_deg_s=velocity_deg_s)
    gaze = _Gaze(time_ms, x, y, max_gap_ms)
    span = max(1, round(window_ms / gaze.step_ms))
    index, first, last = np.arange(gaze.size), gaze.edges[:-1], gaze.edges[1:] - 1
    first, last = first[gaze.stretch], last[gaze.stretch]
    low = np.maximum(index - (span + 1) // 2, first)
    high = np.minimum(np.maximum(index + span // 2, low + 1), last)
    distance = np.hypot(gaze.x[high] - gaze.x[low], gaze.y[high] - gaze.y[low])
    slow = distance < velocity_deg_s * px_per_deg / 1000 * (gaze.t[high] - gaze.t[low])
    starts = np.flatnonzero(slow & ((index == first) | ~np.roll(slow, 1)))
    ends = np.flatnonzero(slow & ((index == last) | ~np.roll(slow, -1))) + 1
    if len(starts) > 1:
        steps = np.hypot(*(np.diff(mean) for mean in gaze.means(starts, ends)))
        apart = (
            (steps > _MERGE_DEG * px_per_deg)
            | (gaze.t[starts[1:]] - gaze.t[ends[:-1] - 1] > max_gap_ms)
            | (np.diff(gaze.stretch[starts]) > 0)
        )
        starts, ends = starts[np.r_[True, apart]], ends[np.r_[apart, True]]
    return gaze.fixations(starts, ends, min_duration_ms)


def idt(
    time_ms: Array,
    x: Array,
    y: Array,
    *,
    px_per_deg: float,
    dispersion_deg: float = 1.0,
    min_duration_ms: float = 100.0,
    max_gap_ms: float = 75.0,
) -> pl.DataFrame:
    """Find fixations as windows of little dispersion (I-DT; Salvucci & Goldberg, 2000).

    A window of `min_duration_ms` moves on until its range in x plus its range in y is at most
    `dispersion_deg`, and then grows for as long as that holds. The other parameters and the result
    are those of :func:`ivt`.
    """
    _positive(px_per_deg=px_per_deg, dispersion_deg=dispersion_deg)
    gaze = _Gaze(time_ms, x, y, max_gap_ms)
    limit = dispersion_deg * px_per_deg
    count = max(2, math.ceil(min_duration_ms / gaze.step_ms - 1e-6))
    spans: list[tuple[int, int]] = []
    if gaze.size >= count:
        # One running maximum of these four gives both ranges.
        bounds = np.stack([gaze.x, -gaze.x, gaze.y, -gaze.y])
        compact = _dispersion(_window_max(bounds, count)) <= limit
        openings = np.flatnonzero(
            compact & (gaze.stretch[count - 1 :] == gaze.stretch[: 1 - count])
        )
        end = 0
        while (following := openings.searchsorted(end)) < len(openings):
            start = int(openings[following])
            stop = int(gaze.edges[gaze.stretch[start] + 1])
            end = start + _compact_length(bounds[:, start:stop], limit, 4 * count)
            spans.append((start, end))
    starts, ends = np.array(spans, int).reshape(-1, 2).T
    return gaze.fixations(starts, ends, 0)


def _dispersion(maxima: Array) -> Array:
    return (maxima[0] + maxima[1]) + (maxima[2] + maxima[3])


def _window_max(values: Array, count: int) -> Array:
    """The maximum of every `count` neighbors along the last axis, by doubling."""
    width = 1
    while width < count:
        shift = min(width, count - width)
        values, width = np.maximum(values[:, :-shift], values[:, shift:]), width + shift
    return values


def _compact_length(bounds: Array, limit: float, guess: int) -> int:
    while True:
        dispersion = _dispersion(np.maximum.accumulate(bounds[:, :guess], axis=1))
        length = int(dispersion.searchsorted(limit, "right"))
        if length < guess:
            return length
        guess *= 4


def _positive(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 < value < math.inf:
            raise InputError(f"{name} must be a positive number, not {value}.")


class _Gaze:
    """Samples with short losses bridged and long ones cut out, which leaves unbroken stretches."""

    def __init__(self, time_ms: Array, x: Array, y: Array, max_gap_ms: float) -> None:
        t, x, y = (np.asarray(values, float) for values in (time_ms, x, y))
        if not (t.ndim == 1 and t.shape == x.shape == y.shape):
            raise InputError(
                f"time_ms, x and y must be equally long, not {t.shape}, {x.shape} and {y.shape}."
            )
        steps = np.diff(t)
        if not (steps >= 0).all():
            raise InputError(
                f"Time runs backward or is missing at sample {np.argmin(steps >= 0) + 2:,}. "
                "Give one trial at a time, in order."
            )
        # Clocks that round to whole milliseconds make the median step a poor estimate.
        usual = steps[steps <= 1.5 * np.median(steps[steps > 0])] if steps.any() else [1.0]
        self.step_ms = float(np.mean(usual))
        longest = max(max_gap_ms, self.step_ms / 2) + self.step_ms
        seen = np.isfinite(x + y)
        if not seen.all():
            before = np.maximum.accumulate(np.where(seen, t, -np.inf))
            after = np.minimum.accumulate(np.where(seen, t, np.inf)[::-1])[::-1]
            kept = t[after - before <= longest]
            x, y = (np.interp(kept, t[seen], v[seen]) if len(kept) else kept for v in (x, y))
            t = kept
        self.t, self.x, self.y, self.size = t, x, y, len(t)
        self.edges = np.r_[0, np.flatnonzero(np.diff(t) > longest) + 1, len(t)]
        self.stretch = np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))

    def means(self, starts: Array, ends: Array) -> tuple[Array, Array]:
        limits = np.stack([starts, ends], axis=1).ravel()
        x, y = (np.add.reduceat(np.r_[v, 0], limits)[::2] for v in (self.x, self.y))
        return x / (ends - starts), y / (ends - starts)

    def fixations(self, starts: Array, ends: Array, min_duration_ms: float) -> pl.DataFrame:
        duration = self.t[ends - 1] - self.t[starts] + self.step_ms
        long = duration >= min_duration_ms - 1e-6
        starts, ends, stretch = starts[long], ends[long], self.stretch[starts[long]]
        x, y = self.means(starts, ends)
        return pl.DataFrame(
            {
                "x": x,
                "y": y,
                "onset_ms": self.t[starts],
                "duration_ms": duration[long],
                "blink_before": np.diff(stretch, prepend=stretch[:1]) > 0,
            }
        )
