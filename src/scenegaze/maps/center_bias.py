"""The center bias: where people look, whatever the image shows."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from scenegaze.core.errors import Undefined
from scenegaze.core.map import Array

if TYPE_CHECKING:
    from scenegaze.core.study import Study

GRID = 64
_BANDWIDTHS = (0.012, 0.017, 0.024, 0.034, 0.048, 0.068, 0.096, 0.136, 0.19, 0.27)
_UNIFORM_SHARES = np.array([1e-3, 1e-2, 0.03, 0.1, 0.3])
_MOST_HELD_OUT = 150  # Scenes. Two parameters are well fixed by then.


@dataclass(frozen=True, eq=False)
class CenterBias:
    """A Gaussian kernel density of fixations in relative coordinates, with a uniform floor.

    Attributes
    ----------
    counts
        Fixations on a 64×64 grid over the image.
    bandwidth
        The kernel's sigma, as a share of each side.
    uniform_share
        The weight of the uniform density in the mixture.
    """

    counts: Array
    bandwidth: float
    uniform_share: float

    @classmethod
    def fit(cls, cells_by_scene: list[Array]) -> "CenterBias":
        """Choose the bandwidth and floor under which the other scenes best predict each scene."""
        scenes = [cells for cells in cells_by_scene if len(cells)]
        if len(scenes) < 2:
            raise Undefined("a center bias needs fixations on at least two scenes")
        total = _counts(np.concatenate(scenes))
        held_out = scenes[:: -(-len(scenes) // _MOST_HELD_OUT)]
        own = np.stack([_counts(cells) for cells in held_out])
        others = (total - own) / (total.sum() - own.sum(axis=(1, 2), keepdims=True))
        fixated = np.flatnonzero(own)
        weights = (own / own.sum(axis=(1, 2), keepdims=True)).ravel()[fixated]
        shares = _UNIFORM_SHARES[:, None]
        likelihoods = []
        for bandwidth in _BANDWIDTHS:
            kernel = _kernels(GRID, bandwidth)
            density = (kernel @ others @ kernel.T).ravel()[fixated]
            likelihoods.append(np.log((1 - shares) * density + shares / GRID**2) @ weights)
        best, share = divmod(int(np.argmax(likelihoods)), len(shares))
        return cls(total, _BANDWIDTHS[best], float(_UNIFORM_SHARES[share]))

    def without(self, cells: Array) -> "CenterBias":
        """The center bias of the other scenes, given one scene's cells."""
        return CenterBias(self.counts - _counts(cells), self.bandwidth, self.uniform_share)

    def density(self, shape: tuple[int, int]) -> Array:
        """The probability of each pixel of an image of (height, width), as float32."""
        down, across = (_kernels(side, self.bandwidth) for side in shape)
        density = down @ self._weights() @ across.T
        density += self.uniform_share / density.size
        return density

    def at(self, rows: Array, columns: Array, shape: tuple[int, int]) -> Array:
        """:meth:`density` at a few pixels."""
        down, across = (_kernels(side, self.bandwidth) for side in shape)
        kernel_part = np.vecdot(down[rows] @ self._weights(), across[columns])
        return kernel_part.astype(float) + self.uniform_share / (shape[0] * shape[1])

    def _weights(self) -> Array:
        return self.counts * np.float32((1 - self.uniform_share) / self.counts.sum())


def grid_cells(x_share: Array, y_share: Array) -> Array:
    """The grid cell of each position, given as shares of the width and height."""
    row, column = (np.minimum(s * GRID, GRID - 1).astype(np.uint16) for s in (y_share, x_share))
    return row * GRID + column


def cells_by_scene(study: "Study") -> dict[str, Array]:
    """The grid cells of each scene's kept fixations."""
    kept = study.kept.select("stimulus", "x", "y").join(
        study.stimulus_table, on="stimulus", maintain_order="left"
    )
    cells = grid_cells(
        *((kept[a] / kept[b]).to_numpy() for a, b in (("x", "width"), ("y", "height")))
    )
    groups = kept.select("scene").with_row_index().group_by("scene", maintain_order=True).all()
    return {s: cells[rows.to_numpy()] for s, rows in zip(*groups.get_columns(), strict=True)}


def _counts(cells: Array) -> Array:
    return np.bincount(cells, minlength=GRID**2).reshape(GRID, GRID).astype(np.float32)


@lru_cache(maxsize=64)
def _kernels(length: int, bandwidth: float) -> Array:
    """Column j spreads grid cell j over `length` pixels, mirrored at the edges, and sums to 1."""
    pixels, cells = (np.arange(length)[:, None] + 0.5) / length, (np.arange(GRID) + 0.5) / GRID
    # The floor keeps products clear of denormal numbers, which are very slow.
    kernels = sum(
        np.exp(np.maximum(-0.5 * ((pixels - center) / bandwidth) ** 2, -25))
        for center in (cells, -cells, 2 - cells)
    )
    return (kernels / np.sum(kernels, axis=0)).astype(np.float32)
