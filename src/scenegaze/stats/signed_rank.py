"""Wilcoxon's signed-rank test, exact at every sample size."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from scenegaze.core.errors import Undefined
from scenegaze.core.map import Array
from scenegaze.stats.paired import finite_sample

_MOST_ADDITIONS = 1e7


@dataclass(frozen=True)
class Wilcoxon:
    """A two-sided signed-rank test.

    Attributes
    ----------
    n, v
        The number of non-zero differences, and the sum of the positive ones' ranks.
    z
        The normal deviate with the same p, as in Pedziwiatr et al. (2021), but positive when
        the differences are.
    """

    n: int
    v: float
    p: float
    z: float


def wilcoxon(differences: ArrayLike) -> Wilcoxon:
    """Test paired differences. Zeros are dropped; with ties, p is conditional on the midranks."""
    sample = finite_sample(differences)
    sample = sample[sample != 0]
    if not len(sample):
        raise Undefined("there are no non-zero differences")
    _, group, ties = np.unique(np.abs(sample), return_inverse=True, return_counts=True)
    doubled = (2 * ties.cumsum() - ties + 1)[group]  # Midranks may end in a half.
    positive, negative = int(doubled[sample > 0].sum()), int(doubled[sample < 0].sum())
    unit = int(np.gcd.reduce(doubled))
    ranks, statistic = np.sort(doubled // unit), min(positive, negative) // unit
    # Heavy ties leave gaps in the distribution, which only counting sees.
    budget = _MOST_ADDITIONS * (500 if ties.max() > len(sample) / 50 else 1)
    affordable = int((ranks <= statistic).sum()) * statistic <= budget
    ln_tail = min((_count if affordable else _invert)(ranks, statistic), math.log(0.5))
    z = math.copysign(float(special.ndtri_exp(ln_tail)), positive - negative) + 0.0
    return Wilcoxon(len(sample), positive / 2, 2 * math.exp(ln_tail), z)


def _count(ranks: Array, statistic: int) -> float:
    """ln P(V ≤ statistic), by counting the subsets of ranks with each sum."""
    ways = np.zeros(statistic + 1)
    ways[0], ln_scale = 1.0, -len(ranks) * math.log(2)
    for step, rank in enumerate(ranks[ranks <= statistic].tolist(), 1):
        ways[rank:] = ways[rank:] + ways[:-rank]
        if step % 500 == 0:
            ln_scale += math.log(ways.max())
            ways /= ways.max()
    return math.log(ways.sum()) + ln_scale


def _invert(ranks: Array, statistic: int) -> float:
    """The same tail, by integrating the generating function through its saddle point.

    With hundreds of ranks the integrand is one narrow bell, and the trapezoid rule gives it
    to about ten digits, however small the tail.
    """
    tilt, r = 0.0, ranks.astype(float)
    for _ in range(60):
        chance = special.expit(tilt * r)
        variance = float(r**2 @ (chance * (1 - chance)))
        tilt -= (float(r @ chance) - statistic) / variance
    sd = math.sqrt(variance)
    tilt = min(tilt, -1 / sd)  # Clear of the pole at zero.
    step = 2 * math.pi / (40 * sd)
    points = tilt + 1j * step * np.arange(100)
    ln_terms = np.array([np.log1p(np.exp(z * r)).sum() - z * statistic for z in points])
    terms = (np.exp(ln_terms - ln_terms[0]) / -np.expm1(points)).real
    integral = (2 * terms.sum() - terms[0]) * step / (2 * math.pi)
    return math.log(integral) + float(ln_terms[0].real) - len(r) * math.log(2)
