"""A study: its stimuli and one validated table of fixations."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import polars as pl

from scenegaze.core import cache
from scenegaze.core.errors import Finding, InputError, choose
from scenegaze.core.fixations import prepare
from scenegaze.core.stimulus import Stimulus

if TYPE_CHECKING:
    from scenegaze.core.predictor import Predictor

_BASELINES = ("baseline", "control", "consistent", "congruent", "con", "original")


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Stimuli and fixations. Make one with :func:`scenegaze.load` or :meth:`build`.

    Attributes
    ----------
    fixations
        One row a fixation, trial after trial in viewing order: ``observer``, ``stimulus``,
        ``trial`` (a number unique to each viewing), ``number`` (from 1 within it), ``x``, ``y``,
        ``duration_ms``, ``onset_ms``, ``amplitude_deg`` (of the preceding saccade), ``excluded``
        (the reason, or null), and any other columns of the source.
    predictors
        The maps and ratings that the study file names.
    baseline
        The condition that the others are compared with. See `conditions` for the default.
    findings
        What was noticed or decided while reading.
    """

    stimuli: Mapping[str, Stimulus]
    fixations: pl.DataFrame
    name: str = "study"
    path: Path | None = None
    predictors: Mapping[str, "Predictor"] = field(default_factory=dict)
    reference: str | None = None
    findings: tuple[Finding, ...] = ()
    simulated: bool = False
    baseline: str | None = None

    @classmethod
    def build(
        cls,
        stimuli: Iterable[Stimulus],
        fixations: pl.DataFrame,
        *,
        initial_fixation: Literal["drop", "keep"] | None = None,
    ) -> "Study":
        """Number the trials, take saccade amplitudes, and flag the fixations to exclude.

        Parameters
        ----------
        fixations
            Needs ``observer``, ``stimulus`` (exact names), and ``x`` and ``y`` in image pixels.
            May have ``trial``, ``fixation_number``, ``duration_ms``, ``onset_ms``,
            ``blink_before`` and ``excluded``.
        initial_fixation
            By default each trial's first fixation is dropped if those cluster on one spot.
        """
        by_name = {stimulus.name: stimulus for stimulus in stimuli}
        table, findings = prepare(fixations, by_name, initial_fixation)
        return cls(by_name, table, findings=tuple(findings))

    @cached_property
    def kept(self) -> pl.DataFrame:
        """The fixations that are scored and trained on."""
        return self.fixations.filter(pl.col("excluded").is_null())

    @cached_property
    def conditions(self) -> tuple[str, ...]:
        """The baseline, then the others in the order of the stimulus table.

        Unless `baseline` is set, it is the condition named "consistent", "control" or the like,
        or else the one listed first for the first scene that has the most conditions.
        """
        versions: dict[str, dict[str, None]] = {}
        for stimulus in self.stimuli.values():
            if stimulus.condition is not None:
                versions.setdefault(stimulus.scene, {})[stimulus.condition] = None
        named = [s.condition for s in self.stimuli.values() if s.condition is not None]
        likeliest = [
            *(name for name in named if name == self.baseline),
            *(name for name in named if name.casefold() in _BASELINES),
            *max(versions.values(), key=len, default=()),
        ]
        return tuple(dict.fromkeys([*likeliest[:1], *named]))

    @cached_property
    def stimulus_table(self) -> pl.DataFrame:
        return pl.DataFrame(
            [
                (s.name, s.scene, s.condition, s.width, s.height, s.px_per_deg, s.has_pixels)
                for s in self.stimuli.values()
            ],
            schema={
                "stimulus": pl.String,
                "scene": pl.String,
                "condition": pl.String,
                "width": pl.Int64,
                "height": pl.Int64,
                "px_per_deg": pl.Float64,
                "has_image": pl.Boolean,
            },
            orient="row",
        )

    @cached_property
    def digest(self) -> str:
        """A hash of the fixations and of all that is known of the stimuli but their pixels."""
        return cache.digest(self.fixations, self.stimulus_table, self.conditions)

    def exclude(self, condition: pl.Expr, reason: str) -> "Study":
        """Flag the fixations that meet `condition`. Earlier reasons stand."""
        flag = pl.col("excluded").fill_null(pl.when(condition).then(pl.lit(reason)))
        return replace(self, fixations=self.fixations.with_columns(flag))

    def window(
        self,
        *,
        time_ms: tuple[float, float] | None = None,
        numbers: tuple[float, float] | None = None,
    ) -> "Study":
        """Keep the fixations that begin in ``[start, end)`` ms, or are numbered first to last."""
        study = self
        for bounds in (time_ms, numbers):
            if bounds is not None and not bounds[0] <= bounds[1]:
                raise InputError(
                    f"The window {bounds[0]:g} to {bounds[1]:g} ends before it starts."
                )
        if time_ms is not None:
            inside = self.start_ms().is_between(*time_ms, closed="left").fill_null(False)
            study = study.exclude(~inside, "outside the time window")
        if numbers is not None:
            inside = pl.col("number").is_between(*numbers)
            study = study.exclude(~inside, "outside the window of fixation numbers")
        return study

    def start_ms(self) -> pl.Expr:
        """When each fixation began: its onset or, where none is known, the durations before it."""
        if self.fixations["onset_ms"].is_not_null().any():
            return pl.col("onset_ms")
        duration = pl.col("duration_ms")
        if self.fixations["duration_ms"].is_null().all():
            raise InputError("Time needs an onset_ms or a duration_ms column in the fixations.")
        elapsed = duration.fill_null(float("nan")).cum_sum().shift(fill_value=0)
        return elapsed.over("trial").fill_nan(None)

    def select(self, names: Iterable[str]) -> "Study":
        """The study of some stimuli alone."""
        stimuli = {name: choose("stimulus", name, self.stimuli) for name in names}
        fixations = self.fixations.filter(pl.col("stimulus").is_in(list(stimuli)))
        return replace(self, stimuli=stimuli, fixations=fixations)

    def summary(self) -> str:
        observers = self.fixations["observer"].n_unique()
        return (
            f"{len(self.stimuli):,} stimuli, {observers:,} "
            f"{'simulated ' if self.simulated else ''}observers, "
            f"{self.fixations.height:,} fixations ({self.kept.height:,} kept)"
        )

    def __repr__(self) -> str:
        return f"Study({self.name!r}: {self.summary()})"

    def _repr_html_(self) -> str:
        heading = f"<p><b>{escape(self.name)}</b>: {self.summary()}</p>"
        return heading + self.fixations.head()._repr_html_()
