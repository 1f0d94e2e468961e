"""Image files, as they looked on the screen: upright, opaque, 8-bit RGB."""

import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from scenegaze.core.errors import InputError
from scenegaze.core.map import Array

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".ppm", ".pgm")
MAX_PIXELS = 80_000_000
_BACKDROP = (128, 128, 128, 255)


def refuse_oversize(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{path} is {width}×{height} pixels; the limit is {MAX_PIXELS // 10**6} million. "
            "Scale it to the size at which it was shown."
        )


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image lazily. A failure to decode it inside the block names the file."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path)
        with image:
            refuse_oversize(path, *image.size)
            yield image
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} cannot be read as an image ({error}). Replace it with an intact PNG or JPEG "
            f"of at most {MAX_PIXELS // 10**6} million pixels."
        ) from None


def image_size(path: Path) -> tuple[int, int]:
    """The upright width and height, from the file's header alone."""
    with open_image(path) as image:
        # Pillow itself turns a TIFF upright.
        turned = image.format != "TIFF" and _orientation(image) >= 5
        return (image.height, image.width) if turned else image.size


def upright(image: Image.Image) -> Image.Image:
    return ImageOps.exif_transpose(image) if _orientation(image) > 1 else image


def _orientation(image: Image.Image) -> int:
    # The base class reads the header only; the PNG plugin's own method decodes every pixel.
    return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))


def read_image(path: Path) -> Array:
    """Decode to uint8 RGB, shaped (height, width, 3). Transparency shows mid-grey."""
    with open_image(path) as image:
        return _to_rgb(upright(image))


def as_rgb(pixels: Array) -> Array:
    """Bring a grey, RGB or RGBA array (8-bit, 16-bit, or floats from 0 to 1) to uint8 RGB."""
    if pixels.ndim != 2 and (pixels.ndim != 3 or pixels.shape[2] not in (3, 4)):
        raise InputError(
            f"An image array must be shaped (height, width) or (height, width, 3), "
            f"not {pixels.shape}."
        )
    return _to_rgb(Image.fromarray(_to_8_bits(pixels)))


def _to_8_bits(pixels: Array) -> Array:
    if pixels.dtype == np.uint8:
        return pixels
    top = float(pixels.max())
    white = 65535 if pixels.dtype == np.uint16 or top > 256 else 255 if top > 1.5 else 1
    return np.rint(np.clip(pixels * (255 / white), 0, 255)).astype(np.uint8)


def _to_rgb(image: Image.Image) -> Array:
    if image.mode == "F" or image.mode.startswith("I"):  # Pillow would clip these at 255.
        image = Image.fromarray(_to_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, _BACKDROP)
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def files_by_stem(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> dict[str, Path]:
    """List a folder's files by stem, in order of name. Hidden files are passed over."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    paths = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return by_stem([path for path in paths if path.suffix.lower() in suffixes])


def by_stem(paths: list[Path]) -> dict[str, Path]:
    """Name files by their stems, which must differ in more than letter case."""
    seen: dict[str, Path] = {}
    for path in paths:
        other = seen.setdefault(fold(path.stem), path)
        if other != path:
            raise InputError(
                f'{other} and {path} would both be named "{path.stem}". Rename or remove one.'
            )
    return {path.stem: path for path in seen.values()}


def fold(name: str) -> str:
    """The form in which names are compared. macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).casefold()
