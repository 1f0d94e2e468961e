"""The pixels of circular patches. A pixel belongs when its center is within half the diameter."""

import math
from functools import lru_cache

import numpy as np
import polars as pl

from scenegaze.core.map import Array


class Discs:
    """Patches on one image, as runs of pixels in reading order.

    A patch is a hundred runs but ten thousand pixels, so sums over patches never visit pixels.

    Parameters
    ----------
    patches
        With ``x``, ``y`` and ``diameter_px``.
    """

    def __init__(self, patches: pl.DataFrame, shape: tuple[int, int]) -> None:
        height, width = self.shape = shape
        x, y, diameter = (patches[name].to_numpy()[:, None] for name in ("x", "y", "diameter_px"))
        radius = diameter / 2
        top = np.ceil(y - radius - 0.5).clip(0)
        rows = top + np.arange(min(height, math.ceil(diameter.max()) + 1))
        squared = radius**2 - (rows + 0.5 - y) ** 2
        reach = np.sqrt(squared.clip(0))
        left = np.ceil(x - reach - 0.5).clip(0, width)
        right = np.floor(x + reach + 0.5).clip(0, width)
        real = (squared >= 0) & (rows < height) & (left < right)
        self._count = patches.height
        self._owners = np.nonzero(real)[0]
        self._starts = (rows * width + left)[real].astype(np.int64)
        self._ends = (rows * width + right)[real].astype(np.int64)

    def sums(self, values: Array) -> Array:
        """Sum an image-sized array over each patch."""
        running = np.concatenate([[0], np.cumsum(values)])
        return self._by_patch(running[self._ends] - running[self._starts])

    def pixel_means(self, means: Array, counts: Array) -> Array:
        """Give each pixel the mean of all ratings of the patches over it, or NaN without any."""
        _, lengths, levels = self._segments(means, counts)
        return np.repeat(levels.astype(np.float32), lengths).reshape(self.shape)

    def center_means(self, means: Array, counts: Array) -> Array:
        """Average :meth:`pixel_means` over the rated pixels of each patch, or NaN without any."""
        (first, last), lengths, levels = self._segments(means, counts)
        totals = []
        for amounts in (np.nan_to_num(levels) * lengths, np.isfinite(levels) * lengths):
            running = np.concatenate([[0], np.cumsum(amounts)])
            totals.append(self._by_patch(running[last] - running[first]))
        return _ratio(*totals)

    def _segments(self, means: Array, counts: Array) -> tuple[Array, Array, Array]:
        """Split the image wherever a run starts or ends, so that each segment has one mean.

        Returns the segment at which each run starts and ends, and each one's length and mean.
        """
        size = self.shape[0] * self.shape[1]
        cuts = np.concatenate([self._starts, self._ends, [0, size]])
        edges, places = np.unique(cuts, return_inverse=True)
        first, last = places = places[:-2].reshape(2, -1)

        def stacked(amounts: Array) -> Array:
            weights = amounts[self._owners]
            changes = np.bincount(first, weights, len(edges))
            return np.cumsum(changes - np.bincount(last, weights, len(edges)))[:-1]

        totals = np.where(counts > 0, means * counts, 0)
        return places, np.diff(edges), _ratio(stacked(totals), stacked(counts))

    def _by_patch(self, amounts: Array) -> Array:
        return np.bincount(self._owners, amounts, self._count)


def _ratio(totals: Array, counts: Array) -> Array:
    return np.divide(totals, counts, out=np.full(len(totals), np.nan), where=counts > 0)


@lru_cache(maxsize=16)
def disc(diameter_px: int) -> Array:
    """The square of booleans around a patch that is centered on a pixel."""
    offsets = np.arange(-(diameter_px // 2), diameter_px // 2 + 1)
    return offsets[:, None] ** 2 + offsets**2 <= (diameter_px / 2) ** 2


def crop(pixels: Array, x: float, y: float, diameter_px: float) -> Array:
    """Cut one patch from an RGB image, as RGBA. Nothing from outside the circle stays in it."""
    inside = disc(round(diameter_px))
    side = len(inside)
    top, left = int(y) - side // 2, int(x) - side // 2
    part = pixels[max(top, 0) : top + side, max(left, 0) : left + side]
    patch = np.zeros((side, side, 4), np.uint8)
    window = patch[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]]
    window[..., :3], window[..., 3] = part, 255
    patch.view(np.uint32)[~inside] = 0
    return patch
