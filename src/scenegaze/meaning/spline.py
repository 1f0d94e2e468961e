"""Thin-plate splines over an image."""

import math
from collections.abc import Sequence

import numpy as np

from scenegaze.core.map import Array
from scenegaze.maps.resizing import resize

_SAMPLES_PER_GAP = 8
_MARGIN = 2  # Cubic interpolation reads two samples to each side.


def mean_spline(surfaces: Sequence[tuple[Array, Array, Array]], shape: tuple[int, int]) -> Array:
    """Average the thin-plate splines through several sets of ``(x, y, value)``, at every pixel.

    Each spline is exact (r² ln r and an affine term). It is evaluated eight times between
    neighboring nodes and interpolated cubically from there, which spares most of the logarithms.
    """
    gap_px = min(_smallest_gap(x, y, shape) for x, y, _ in surfaces)
    # Irregular nodes may lie very close, and would then ask for a sample at every pixel.
    least = math.sqrt(shape[0] * shape[1]) / 1000
    step = max(1, int(gap_px / _SAMPLES_PER_GAP), int(least))
    ys, xs = (
        (np.arange(-_MARGIN, math.ceil(side / step) + _MARGIN) + 0.5) * step for side in shape
    )
    samples = np.mean([_spline(*surface, xs, ys) for surface in surfaces], axis=0)
    full = resize(samples.astype(np.float32), (len(ys) * step, len(xs) * step))
    return full[_MARGIN * step :, _MARGIN * step :][: shape[0], : shape[1]]


def _squared_distances(x: Array, y: Array) -> Array:
    return (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2


def _smallest_gap(x: Array, y: Array, shape: tuple[int, int]) -> float:
    squared = _squared_distances(x, y)
    return math.sqrt(squared.min(where=squared > 0, initial=min(shape) ** 2))


def _kernel(squared: Array) -> Array:
    """r² ln r², twice the usual kernel, which gives the same spline."""
    values = squared + 1e-300
    np.log(values, out=values)
    values *= squared
    return values


def _spline(x: Array, y: Array, values: Array, xs: Array, ys: Array) -> Array:
    """The spline through `values` at (x, y), on the lattice of columns `xs` and rows `ys`."""
    size = max(np.ptp(xs), np.ptp(ys))
    x, xs = ((positions - x.mean()) / size for positions in (x, xs))
    y, ys = ((positions - y.mean()) / size for positions in (y, ys))
    affine = np.column_stack([np.ones_like(x), x, y])
    # The tiny corner keeps a single row of nodes solvable, with no slope across the row.
    system = np.block([[_kernel(_squared_distances(x, y)), affine], [affine.T, -1e-12 * np.eye(3)]])
    solution = np.linalg.solve(system, np.concatenate([values, np.zeros(3)]))
    weights, (level, slope_x, slope_y) = solution[:-3], solution[-3:]
    across = (xs[:, None] - x) ** 2
    bends = np.array([_kernel(across + (row - y) ** 2) @ weights for row in ys])
    return bends + level + slope_x * xs + slope_y * ys[:, None]
