"""The pictures that raters see."""

import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from scenegaze.core.map import Array
from scenegaze.core.stimulus import Stimulus
from scenegaze.meaning.discs import crop

Shot = tuple[Path, float, float, int, int | None]
"""A file to write, the patch's x, y and diameter, and the grey that blanks it, if any."""

_RING = (0, 220, 0)


def write_pictures(work: tuple[Stimulus, Iterable[Shot]], context: bool) -> None:
    """Write one stimulus's patches: alone on transparency, or circled in the whole scene."""
    stimulus, shots = work
    pixels = stimulus.pixels()
    scene = Image.fromarray(pixels)
    for path, x, y, diameter_px, grey in shots:
        if context:
            _circled(scene, x, y, diameter_px, grey).save(path, quality=90)
        else:
            patch = crop(pixels, x, y, diameter_px) if grey is None else _blank(diameter_px, grey)
            # Photographs hold few long matches, so searching for them would only cost time.
            Image.fromarray(patch).save(path, compress_type=zlib.Z_RLE)


def _blank(diameter_px: int, grey: int) -> Array:
    field = np.full((diameter_px + 1, diameter_px + 1, 3), grey, np.uint8)
    return crop(field, diameter_px // 2, diameter_px // 2, diameter_px)


def _circled(
    scene: Image.Image, x: float, y: float, diameter_px: int, grey: int | None
) -> Image.Image:
    picture, width = scene.copy(), max(2, max(scene.size) // 170)
    fill = None if grey is None else (grey, grey, grey)
    radius = diameter_px / 2 + width  # The ring hides none of the patch.
    ImageDraw.Draw(picture).circle((int(x), int(y)), radius, fill, _RING, width)
    return picture
