"""Intensity and contrast features (Kümmerer, Wallis, Gatys & Bethge, 2017). Loads no torch."""

import numpy as np

from scenegaze.core.map import Array
from scenegaze.maps.smoothing import blur

STRIDE_PX = 8
SIGMAS_PX = (5, 10, 20, 40, 80)

# The principal components of the RGB values of 700 MIT1003 images.
_COLOR_AXES = np.array(
    [[0.5615, 0.5789, 0.5912], [-0.7187, -0.0130, 0.6952], [0.4102, -0.8153, 0.4088]], np.float32
)


def intensity_and_contrast(pixels: Array) -> Array:
    """Return ``(row, column, 30)``: local intensity and contrast of 3 color axes at 5 scales.

    Contrast is the local standard deviation. Each map is averaged over cells of `STRIDE_PX`,
    which must divide both sides of `pixels`.
    """
    colors = np.einsum("ac,yxc->ayx", _COLOR_AXES, pixels.astype(np.float32) / 255, order="C")
    maps = []
    for sigma_px in SIGMAS_PX:
        intensity = blur(colors, sigma_px, "nearest")
        maps += [intensity, np.sqrt(blur(np.square(colors - intensity), sigma_px, "nearest"))]
    rows, columns = (side // STRIDE_PX for side in pixels.shape[:2])
    strips = np.concatenate(maps).reshape(-1, rows, STRIDE_PX, columns * STRIDE_PX).mean(axis=2)
    return strips.reshape(-1, rows, columns, STRIDE_PX).mean(axis=3).transpose(1, 2, 0)
