"""Semi-partial correlation."""

import math

from scenegaze.core.errors import Undefined

# Below this share of unique variance, what is left of a map is rounding to 8 bits.
_LEAST_UNIQUE = 1e-3


def semipartial(r_target_x: float, r_target_z: float, r_x_z: float) -> float:
    """The correlation of a target with what is left of x once z is regressed out of it."""
    unique = 1 - r_x_z**2
    if unique < _LEAST_UNIQUE:
        raise Undefined(f"the two maps are too alike (r = {r_x_z:.4f}) to have unique parts")
    return max(-1.0, min(1.0, (r_target_x - r_target_z * r_x_z) / math.sqrt(unique)))
