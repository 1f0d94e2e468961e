"""The map that a density should be scored by, for each metric (Kümmerer et al., 2018)."""

import numpy as np
from numpy.typing import ArrayLike

from scenegaze.core.errors import InputError
from scenegaze.core.map import Array
from scenegaze.maps.resizing import fit_within, resize
from scenegaze.maps.smoothing import blur

_SIM_SAMPLES = 400
_SIM_CELLS_PER_SIGMA = 2.5


def metric_map(
    density: ArrayLike,
    metric: str,
    *,
    sigma_px: float | None = None,
    mean_density: ArrayLike | None = None,
    fixation_count: int = 100,
    seed: int = 0,
) -> Array:
    """The map with the best expected score on `metric`, if fixations follow `density`.

    Parameters
    ----------
    sigma_px
        The blur of the fixation maps. CC, KL, SIM and EMD need it.
    mean_density
        The model's mean density on the other images, of any size. Shuffled AUC needs it.
    fixation_count
        Fixations in each fixation map, on which the map for SIM depends.
    """
    p = np.asarray(density)
    if p.ndim != 2 or not (p.min() >= 0 and 0 < p.sum() < np.inf):
        raise InputError("A density must be a two-dimensional array with no negative or NaN value.")
    p = p / p.sum()
    shape = p.shape[0], p.shape[1]
    if metric in ("nss", "ig", "ig-fitted"):
        return p
    if metric in ("auc", "auc-judd", "auc-borji"):
        return _equalized(p)
    if metric == "sauc":
        if mean_density is None:
            raise InputError("The map for sauc needs mean_density.")
        return _equalized(p / (resize(np.asarray(mean_density), shape, "bilinear") + 1e-30))
    if metric not in ("cc", "kl", "emd", "sim") or sigma_px is None:
        raise InputError(f'There is no map for "{metric}", or it needs sigma_px.')
    return _for_sim(p, sigma_px, fixation_count, seed) if metric == "sim" else blur(p, sigma_px)


def _equalized(values: Array) -> Array:
    _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / values.size)[group].reshape(values.shape)


def _for_sim(p: Array, sigma_px: float, fixation_count: int, seed: int) -> Array:
    """Maximize the mean SIM over sampled fixation maps.

    Mass added to a pixel pays off whenever the fixation map exceeds it there. So the best map
    is the same quantile at every pixel, the one at which it sums to 1, and needs no ascent.
    """
    shape = p.shape[0], p.shape[1]
    grid = fit_within(shape, max(shape) * min(1, _SIM_CELLS_PER_SIGMA / sigma_px))
    coarse = resize(p, grid, "bilinear").astype(float).ravel()
    counts = np.random.default_rng(seed).multinomial(
        fixation_count, coarse / coarse.sum(), _SIM_SAMPLES
    )
    maps = blur(counts.reshape(-1, *grid).astype(np.float32), sigma_px * max(grid) / max(shape))
    quantiles = np.sort(maps / maps.sum(axis=(1, 2), keepdims=True), axis=0)
    best = quantiles[np.abs(quantiles.sum(axis=(1, 2)) - 1).argmin()]
    result = resize(best, shape).clip(0)
    return result / result.sum()
