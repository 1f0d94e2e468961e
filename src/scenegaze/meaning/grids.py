"""Where the patches lie."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from scenegaze.core.errors import InputError, choose
from scenegaze.core.map import Array

SCALES = ("fine", "coarse")
MAX_PATCHES = 4000
"""At one scale of one image: thirteen times the published grids."""

_MIN_DIAMETER_PX = 4


@dataclass(frozen=True)
class Grid:
    """Circular patches at a fine and a coarse scale, on square lattices centered on the image.

    Attributes
    ----------
    diameters
        Of the fine and the coarse patches.
    steps
        Between neighboring centers. By default they overlap as in Pedziwiatr et al. (2021).
    inset
        Whether to fit only whole steps along each side, as Henderson and Hayes do.
    """

    diameters: tuple[float, float] = (3.0, 7.0)
    steps: tuple[float, float] | None = None
    unit: Literal["deg", "px"] = "deg"
    inset: bool = False

    def __post_init__(self) -> None:
        choose("unit", self.unit, {"deg": None, "px": None})
        for sizes in (self.diameters, self.steps or self.diameters):
            if len(sizes) != len(SCALES) or not all(0 < size < math.inf for size in sizes):
                raise InputError(f"Give two positive sizes, fine and coarse, not {sizes}.")
        if self.diameters[0] > self.diameters[1]:
            raise InputError(f"Give the fine diameter first, not {self.diameters}.")
        if self.steps and any(np.greater(self.steps, self.diameters)):
            raise InputError(
                f"Steps of {self.steps} would leave gaps between patches {self.diameters} wide. "
                "Make each step at most its diameter."
            )

    def in_pixels(self, px_per_deg: float | None) -> list[tuple[int, int]]:
        """Each scale's diameter and step, in whole pixels."""
        factor = 1.0 if self.unit == "px" else px_per_deg
        if factor is None:
            raise InputError(
                "Patch sizes in degrees need the viewing geometry. Give --px-per-deg or a study "
                "file, or give the sizes in pixels with --unit px."
            )
        fine, coarse = self.diameters
        steps = self.steps or (fine * 58 / 107, coarse * 97 / 247)
        return [
            (round(diameter * factor), max(1, round(step * factor)))
            for diameter, step in zip(self.diameters, steps, strict=True)
        ]


def _pedziwiatr(area_px: int) -> Grid:
    zoom = math.sqrt(area_px / (688 * 524))
    return Grid((107 * zoom, 247 * zoom), (58 * zoom, 97 * zoom), "px")


def _henderson(area_px: int) -> Grid:
    zoom = math.sqrt(area_px / (1024 * 768))
    steps = math.sqrt(area_px / 300), math.sqrt(area_px / 108)
    return Grid((87 * zoom, 205 * zoom), steps, "px", inset=True)


PRESETS: dict[str, Callable[[int], Grid]] = {"pedziwiatr": _pedziwiatr, "henderson": _henderson}
"""The published grids. On images of another size they grow with the square root of the area."""


def patch_grid(
    shape: tuple[int, int], grid: Grid | str = "henderson", px_per_deg: float | None = None
) -> pl.DataFrame:
    """Lay patches over an image of this (height, width).

    Parameters
    ----------
    grid
        A :class:`Grid`, ``"pedziwiatr"`` or ``"henderson"``.

    Returns
    -------
    ``scale``, ``number`` (from 1, row by row), ``x``, ``y`` and ``diameter_px``.
    """
    height, width = shape
    if isinstance(grid, str):
        grid = choose("preset", grid.lower(), PRESETS)(height * width)
    tables = []
    for scale, (diameter, step) in zip(SCALES, grid.in_pixels(px_per_deg), strict=True):
        xs, ys = _centers(width, step, grid.inset), _centers(height, step, grid.inset)
        count = len(xs) * len(ys)
        if count > MAX_PATCHES or not _MIN_DIAMETER_PX <= diameter <= 2 * max(shape):
            raise InputError(
                f"A {width}×{height} image would get {count:,} {scale} patches, {diameter} px "
                f"wide. The limits are {MAX_PATCHES:,} patches, from {_MIN_DIAMETER_PX} px to "
                "twice the image's size. Check the sizes and their unit."
            )
        columns = {
            "scale": scale,
            "number": np.arange(1, count + 1),
            "x": np.tile(xs, len(ys)),
            "y": np.repeat(ys, len(xs)),
            "diameter_px": diameter,
        }
        tables.append(pl.DataFrame(columns))
    return pl.concat(tables)


def _centers(length: int, step: int, inset: bool) -> Array:
    count = max(1, length // step) if inset else math.ceil(length / step)
    # Both published grids start on this pixel, counted from 1; its center is half a pixel back.
    first = math.ceil((length - (count - 1) * step) / 2)
    return first - 0.5 + step * np.arange(count)
