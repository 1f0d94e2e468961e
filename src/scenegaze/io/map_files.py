"""Maps that other programs made: files, and the checks that every outside map goes through."""

from pathlib import Path

import numpy as np

from scenegaze.core.errors import InputError, listing
from scenegaze.core.images import open_image, refuse_oversize, upright
from scenegaze.core.map import Array, Map
from scenegaze.core.stimulus import Stimulus
from scenegaze.io.matlab import read_mat
from scenegaze.maps.resizing import resize

ARRAY_SUFFIXES = (".npy", ".mat")
PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg")
_JPEG_COLOR_NOISE = 12


def read_map(path: Path) -> Array:
    """Read the values of a map from a grey picture, a NumPy file or a MATLAB file."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        try:
            values = np.load(path, mmap_mode="r")
        except (OSError, ValueError, EOFError) as error:
            raise InputError(
                f"{path} cannot be read as an array ({error}). Save it again with numpy.save."
            ) from None
        if values.ndim >= 2:
            refuse_oversize(path, values.shape[-1], values.size // max(values.shape[-1], 1))
        return np.array(values)
    if suffix == ".mat":
        arrays = {n: v for n, v in read_mat(path).items() if v.ndim == 2 and min(v.shape) > 1}
        if len(arrays) != 1:
            found = f"several matrices ({listing(arrays)})" if arrays else "no plain matrix"
            raise InputError(f"{path} holds {found}. Save the map alone, and not in a struct.")
        matrix = arrays.popitem()[1]
        return matrix.toarray() if hasattr(matrix, "toarray") else matrix
    with open_image(path) as image:
        image = upright(image)
        if len(image.getbands()) == 1 and image.mode != "P":
            return np.asarray(image)
        rgba = np.asarray(image.convert("RGBA"))
    rgb, green, alpha = rgba[..., :3], rgba[..., 1].copy(), rgba[..., 3].copy()
    if alpha.min() < alpha.max():
        if (rgb != rgb[0, 0]).any():
            raise InputError(
                f"{path} varies in both shade and transparency. Save it as plain grey."
            )
        return alpha
    if np.abs(rgb[::4, ::4].astype(np.int16) - green[::4, ::4, None]).max() > _JPEG_COLOR_NOISE:
        raise InputError(
            f"{path} is in color, so its values cannot be recovered. "
            "Save the map itself, as a grey image or a .npy file, not a heat map of it."
        )
    return green


def as_map(values: Array, stimulus: Stimulus, source: str) -> Map:
    """Check an outside map, tell a density from a score, and bring it to the stimulus's size."""
    if values.ndim > 2:
        values = values.squeeze()
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            f"{source} must be a two-dimensional array of numbers, (height, width), "
            f"not {values.dtype} shaped {values.shape}."
        )
    _check_aspect_ratio(values.shape, stimulus, source)
    is_density = False
    if values.dtype != np.uint8:
        values = np.ascontiguousarray(values, np.result_type(values, np.float32))
        values, is_density = _undo_logarithm(values, stimulus, source)
    if values.shape != stimulus.shape:
        low, high = values.min(), values.max()
        # Overshoot would make a map negative, or give a constant one structure.
        values = resize(values, stimulus.shape, "bilinear" if is_density else "bicubic")
        values = values.clip(0 if low >= 0 and low < high else low, high if low == high else None)
        if is_density:
            values /= values.sum()
    return Map(values, "density" if is_density else "score")


def _check_aspect_ratio(shape: tuple[int, ...], stimulus: Stimulus, source: str) -> None:
    height, width = shape
    scale = max(width / stimulus.width, height / stimulus.height)
    # A small map's sides are rounded, so they may be out by a pixel.
    slack = max(1.0, 0.01 * max(shape))
    if max(scale * stimulus.width - width, scale * stimulus.height - height) > slack:
        cure = (
            "Transpose it: arrays are (height, width)."
            if shape == (stimulus.width, stimulus.height)
            else "Make the map from the whole image, without cropping or padding."
        )
        raise InputError(
            f'{source} is {width}×{height}, but stimulus "{stimulus.name}" is {stimulus.width}×'
            f"{stimulus.height}, another aspect ratio. {cure}"
        )


def _undo_logarithm(values: Array, stimulus: Stimulus, source: str) -> tuple[Array, bool]:
    """Turn a log density into a density, and say whether the result is one."""
    low, high = values.min(), values.max()
    if high <= 0 and low < 0:
        for base in (np.e, 2, 10):
            density = np.exp(values * float(np.log(base)))
            total = density.sum()
            # One that was resized as logarithms still holds probabilities of the image's pixels.
            resized = total * stimulus.width * stimulus.height / values.size
            if abs(total - 1) < 0.01 or abs(resized - 1) < 0.03:
                return density / total, True
    if not (np.isfinite(low) and np.isfinite(high)):
        bad = np.argwhere(~np.isfinite(values))
        raise InputError(
            f"{source} has {len(bad):,} NaN or infinite pixels, the first at x={bad[0, 1]}, "
            f"y={bad[0, 0]}. Give every pixel a finite value."
        )
    return values, bool(low >= 0 and high <= 1 and abs(values.sum() - 1) < 1e-3)
