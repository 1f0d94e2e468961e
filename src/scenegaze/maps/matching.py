"""Histogram matching, as MATLAB's ``imhistmatch`` does it."""

import numpy as np
from PIL import Image

from scenegaze.core.errors import InputError
from scenegaze.core.map import Array

LEVELS = 64
_SOURCE_LEVELS = 256


def byte_counts(values: Array) -> Array:
    """How often each of the 256 values occurs in a uint8 array."""
    flat = values.ravel()
    whole = len(flat) - len(flat) % 4
    # Read as four interleaved bands, neighbouring equal pixels do not wait on one counter.
    bands = Image.frombuffer("RGBA", (whole // 4, 1), flat[:whole], "raw", "RGBA", 0, 1)
    counts = np.array(bands.histogram()).reshape(4, 256).sum(axis=0)
    return counts + np.bincount(flat[whole:], minlength=256)


def look_up(table: Array, values: Array) -> Array:
    """``table[values]`` for uint8 arrays, several times faster."""
    translated = values.tobytes().translate(table.astype(np.uint8).tobytes())
    return np.frombuffer(translated, np.uint8).reshape(values.shape)


def _binned(values: Array, levels: int) -> Array:
    scaled = values * np.float32(levels - 1)
    scaled += 0.5
    return scaled.clip(0, levels - 1, out=scaled).astype(np.uint8)


def level_counts(reference: Array) -> Array:
    """The 64-bin histogram of a map whose values lie from 0 to 1."""
    return byte_counts(_binned(reference, LEVELS))[:LEVELS]


def matched_levels(source: Array, reference_counts: Array) -> Array:
    """:func:`match_histogram` as uint8 levels from 0 to 63, given the reference's histogram."""
    bins = _binned(source, _SOURCE_LEVELS)
    counts = byte_counts(bins)
    tolerance = counts / 2
    tolerance[[0, -1]] = 0
    target = reference_counts.cumsum() * source.size / reference_counts.sum()
    level = target.searchsorted(counts.cumsum() - tolerance)
    return look_up(level.clip(max=LEVELS - 1), bins)


def match_histogram(source: Array, reference: Array) -> Array:
    """Give `source` the histogram of `reference`. Both hold values from 0 to 1.

    As in MATLAB, the result has at most 64 levels and equal values stay equal.
    """
    if not all(values.min() >= 0 and values.max() <= 1 for values in (source, reference)):
        raise InputError("Histogram matching needs maps from 0 to 1. Scale them first.")
    return matched_levels(source, level_counts(reference)) / np.float32(LEVELS - 1)
