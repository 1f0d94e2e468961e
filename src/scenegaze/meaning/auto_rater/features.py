"""What the model sees of each patch: DINOv2 tokens, averaged. Loads torch only on use."""

from collections.abc import Callable

import numpy as np
import polars as pl
from PIL import Image

from scenegaze.core import cache
from scenegaze.core.map import Array
from scenegaze.core.stimulus import Stimulus
from scenegaze.meaning.discs import crop

BACKBONE = "dinov2-small"
_LAYERS = ("block3", "block6", "block8", "block10", "block12")
_VERSION = 1
_TOKEN_PX = 14
_BATCH_TOKENS = 1024

_WINDOW_TOKENS = 8
_TOKENS_ACROSS = {"fine": 87 / 16, "coarse": 205 / 16}
_ALONE_TOKENS = {"fine": 5, "coarse": 8}
_SURROUND = np.uint8(128)


def _tokens(images: Array) -> Array:
    """Return (image, row, column, channel), with the layers standardized and side by side."""
    import torch

    from scenegaze.learned.backbones import load_backbone

    backbone = load_backbone(BACKBONE)
    size = max(1, _BATCH_TOKENS * _TOKEN_PX**2 // (images.shape[1] * images.shape[2]))
    batches = []
    for start in range(0, len(images), size):
        layers = backbone.features(images[start : start + size], _LAYERS)
        standard = [torch.nn.functional.layer_norm(layer, layer.shape[-1:]) for layer in layers]
        batches.append(torch.cat(standard, dim=-1).cpu().numpy())
    return np.concatenate(batches)


def _resized(pixels: Array, width: int, height: int) -> Array:
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))


def _one_pass(pixels: Array, patches: pl.DataFrame) -> Array:
    """Read the scene once, and average the tokens under each patch.

    Attention is kept within windows a little larger than a fine patch. Raters see no context,
    so tokens that know less of it predict them better.
    """
    height, width = pixels.shape[:2]
    smallest = patches.sort("diameter_px").row(0, named=True)
    window_px = _WINDOW_TOKENS * smallest["diameter_px"] / _TOKENS_ACROSS[smallest["scale"]]
    down, across = (max(1, round(side / window_px)) for side in (height, width))
    side = _WINDOW_TOKENS * _TOKEN_PX
    windows = _resized(pixels, across * side, down * side).reshape(down, side, across, side, 3)
    tokens = _tokens(windows.swapaxes(1, 2).reshape(-1, side, side, 3))
    rows, columns = down * _WINDOW_TOKENS, across * _WINDOW_TOKENS
    tokens = tokens.reshape(down, across, *tokens.shape[1:]).swapaxes(1, 2)
    tokens = tokens.reshape(rows, columns, -1)
    cell_px = max(height / rows, width / columns)
    ys, xs = (np.arange(rows) + 0.5) * height / rows, (np.arange(columns) + 0.5) * width / columns
    means = []
    for x, y, diameter_px in patches.select("x", "y", "diameter_px").iter_rows():
        # About the share of each token that lies inside the patch.
        inside = (diameter_px / 2 - np.hypot(ys[:, None] - y, xs - x)) / cell_px + 0.5
        weights = inside[inside > 0].clip(max=1).astype(np.float32)
        means.append(weights @ tokens[inside > 0] / weights.sum())
    return np.array(means)


def _each_alone(pixels: Array, patches: pl.DataFrame) -> Array:
    """Read each patch by itself on grey, with nothing of the scene around it."""
    means: dict[int, Array] = {}
    for scale in patches.with_row_index("row").partition_by("scale"):
        side = _ALONE_TOKENS[scale["scale"][0]] * _TOKEN_PX
        cuts = (crop(pixels, *place) for place in scale.select("x", "y", "diameter_px").iter_rows())
        views = [_resized(np.where(c[..., 3:], c[..., :3], _SURROUND), side, side) for c in cuts]
        means.update(zip(scale["row"], _tokens(np.array(views)).mean(axis=(1, 2)), strict=True))
    return np.array([means[row] for row in range(patches.height)])


KINDS: dict[str, Callable[[Array, pl.DataFrame], Array]] = {
    "scene": _one_pass,
    "patch": _each_alone,
}


def patch_features(stimulus: Stimulus, patches: pl.DataFrame, kind: str) -> Array:
    """One float32 row for each patch, whose scale must be fine or coarse."""
    places = patches.select("scale", pl.col("x", "y", "diameter_px").cast(pl.Float64))
    key = cache.digest("meaning features", _VERSION, kind, stimulus.digest, places)
    return cache.memo(key, lambda: KINDS[kind](stimulus.pixels(), places))
