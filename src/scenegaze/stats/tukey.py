"""Tukey's correction for comparing every pair of several means."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

_Z_STEP = 0.125
_Z = np.arange(-8, 20, _Z_STEP)


def tukey_p(t: float, means: int, df: float) -> float:
    """The chance that the widest pair among so many equal means reaches this t.

    This is the studentized range's tail at |t|√2. Summing it on a fixed grid is about ten
    times faster than SciPy's adaptive integration, and stays accurate for tiny p.
    """
    spread = 1 / math.sqrt(2 * df)
    likeliest = -0.5 * math.log1p(t * t / df)
    ln_s, step = np.linspace(likeliest - 25 / df - 6 * spread, 7 * spread, 240, retstep=True)
    # The density of ln s, where s is the estimated standard deviation over the true one.
    ln_density = math.log(2) + df / 2 * math.log(df / 2) - math.lgamma(df / 2)
    density = np.exp(ln_density + df * (ln_s - np.exp(2 * ln_s) / 2))
    below = special.ndtr(_Z)
    far_below = special.ndtr(_Z - abs(t) * math.sqrt(2) * np.exp(ln_s)[:, None])
    # With the largest mean at z, the chance that some other one lies beyond the range.
    beyond = -np.expm1((means - 1) * np.log1p(-np.minimum(far_below / below, 1 - 1e-16)))
    largest = means * below ** (means - 1) * np.exp(-(_Z**2) / 2) / math.sqrt(2 * math.pi)
    return min(1.0, float(density @ beyond @ largest * step * _Z_STEP))


@lru_cache(maxsize=64)
def tukey_critical_t(means: int, df: float) -> float:
    """The t at which :func:`tukey_p` is 0.05, for simultaneous 95% intervals."""
    from scipy.optimize import brentq

    return float(brentq(lambda t: tukey_p(t, means, df) - 0.05, 1, 500, xtol=1e-10))
