"""Resizing as MATLAB's ``imresize`` does it, on which the published models and metrics rest."""

import math
from functools import lru_cache
from typing import Literal

import numpy as np

from scenegaze.core.map import Array
from scenegaze.maps.banded import Filter, mirror, separable

Method = Literal["bicubic", "bilinear"]


def resize(
    values: Array, shape: tuple[int, int], method: Method = "bicubic", *, scale: float | None = None
) -> Array:
    """Resize the last two axes to `shape`, (height, width), with antialiasing and mirrored edges.

    Bicubic (a = −0.5) can overshoot; bilinear keeps a density positive. `scale` overrides the
    ratio of the sizes, as giving ``imresize`` a factor does. Returns floats.
    """
    (height, width), (new_height, new_width) = values.shape[-2:], shape
    if (height, width) == (new_height, new_width) and scale is None:
        return values.astype(np.result_type(values, np.float32), copy=False)
    return separable(
        values,
        _filter(height, new_height, scale or new_height / height, method),
        _filter(width, new_width, scale or new_width / width, method),
    )


def fit_within(shape: tuple[int, int], longer_side: float) -> tuple[int, int]:
    """The shape with the same aspect ratio and this longer side. Halves round up."""
    height, width = (max(1, math.floor(side * longer_side / max(shape) + 0.5)) for side in shape)
    return height, width


@lru_cache(maxsize=256)
def _filter(length: int, new_length: int, scale: float, method: Method) -> Filter:
    stretch = max(1.0, 1 / scale)
    radius = (2 if method == "bicubic" else 1) * stretch
    centers = (np.arange(new_length) + 0.5) / scale - 0.5
    taps = np.ceil(centers - radius).astype(int)[:, None] + np.arange(math.ceil(2 * radius) + 1)
    d = np.abs(taps - centers[:, None]) / stretch
    if method == "bicubic":
        near, far = (1.5 * d - 2.5) * d**2 + 1, ((2.5 - 0.5 * d) * d - 4) * d + 2
        weights = np.select([d <= 1, d < 2], [near, far])
    else:
        weights = np.maximum(1 - d, 0)
    return Filter(mirror(taps, length), weights / weights.sum(axis=1, keepdims=True))
