"""The fast maps against plain versions that visit every pixel of every patch."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import gaussian_filter

import scenegaze as sg
from scenegaze.core.map import rescale
from scenegaze.meaning.discs import Discs


def masks(patches, shape):
    y, x = np.ogrid[: shape[0], : shape[1]]
    for cx, cy, diameter in patches.select("x", "y", "diameter_px").iter_rows():
        yield (x + 0.5 - cx) ** 2 + (y + 0.5 - cy) ** 2 <= (diameter / 2) ** 2


def plain_pixel_means(scale, shape):
    total, count = np.zeros(shape), np.zeros(shape)
    for mask, rating, n in zip(
        masks(scale, shape), scale["rating"], scale["n_raters"], strict=True
    ):
        if n:
            total[mask] += rating * n
            count[mask] += n
    return np.where(count > 0, total, np.nan) / np.maximum(count, 1)


def plain_five_steps(patches, shape, every=1):
    surface, pixels = 0, np.indices(shape)[:, ::every, ::every] + 0.5
    for scale in patches.partition_by("scale"):
        means = plain_pixel_means(scale, shape)
        nodes = [np.nanmean(means[mask]) for mask in masks(scale, shape)]
        spline = RBFInterpolator(scale.select("y", "x").to_numpy(), nodes)
        surface += spline(pixels.reshape(2, -1).T).reshape(pixels.shape[1:])
    return (surface - surface.min()) / np.ptp(surface)


def simulated(shape, grid):
    patches, random = sg.meaning.patch_grid(shape, grid), np.random.default_rng(1)
    return patches.with_columns(
        rating=random.uniform(1, 6, patches.height), n_raters=random.integers(1, 5, patches.height)
    )


def test_spline_map_matches_the_plain_five_steps():
    shape = (524, 688)
    patches = simulated(shape, "pedziwiatr")
    ours = sg.meaning.meaning_map(patches, shape)
    assert (ours.dtype, ours.shape, ours.min(), ours.max()) == (np.float32, shape, 0, 1)
    # What is left is the error of cubic interpolation between the spline's samples.
    assert np.abs(rescale(ours[::3, ::3]) - plain_five_steps(patches, shape, 3)).max() < 0.002


def test_real_maps_match_the_plain_five_steps(real):
    maps = sg.meaning.build(**real)
    name = next(iter(maps.stimuli))
    plain = plain_five_steps(maps.patches_of(name), (768, 1024), 4)
    assert np.corrcoef(maps[name].values[::4, ::4].ravel(), plain.ravel())[0, 1] > 0.99999


def test_henderson_map_matches_plain_pooling():
    shape = (192, 256)
    patches = simulated(shape, sg.meaning.Grid((41, 91), (20, 40), "px"))
    means = np.mean([plain_pixel_means(scale, shape) for scale in patches.partition_by("scale")], 0)
    plain = gaussian_filter(means, 10, mode="nearest", radius=20)
    assert np.abs(sg.meaning.meaning_map(patches, shape, "henderson") - plain).max() < 1e-4


quarters = st.integers(-8, 130).map(lambda n: n / 4)


@given(
    st.lists(
        st.tuples(quarters, quarters, st.integers(2, 70), st.integers(0, 3)), min_size=1, max_size=8
    )
)
def test_runs_of_pixels_agree_with_masks(rows):
    shape, values = (23, 31), np.random.default_rng(0).integers(0, 9, (23, 31))
    patches = pl.DataFrame(rows, ["x", "y", "diameter_px", "n_raters"], orient="row")
    patches = patches.with_columns(rating=1 + pl.col("x") % 5)
    discs = Discs(patches, shape)
    assert discs.sums(values).tolist() == [values[mask].sum() for mask in masks(patches, shape)]
    means = discs.pixel_means(patches["rating"].to_numpy(), patches["n_raters"].to_numpy())
    np.testing.assert_allclose(means, plain_pixel_means(patches, shape), rtol=1e-6)


@pytest.mark.parametrize("method", ["spline", "henderson"])
def test_unrated_patches_leave_no_dip(method):
    patches = sg.meaning.patch_grid((96, 128)).with_columns(
        rating=pl.when(pl.col("x") > 50).then(4.0)
    )
    values = sg.meaning.meaning_map(patches, (96, 128), method)
    assert values == pytest.approx(0 if method == "spline" else 4, abs=1e-4)
    with pytest.raises(sg.Undefined):
        sg.meaning.meaning_map(patches.with_columns(rating=None), (96, 128), method)


def test_a_single_row_of_patches_gives_a_map():
    patches = sg.meaning.patch_grid((20, 200), sg.meaning.Grid((41, 301), (25, 300), "px"))
    values = sg.meaning.meaning_map(patches.with_columns(rating=pl.col("x") / 40 + 1), (20, 200))
    assert np.corrcoef(values[10], np.arange(200))[0, 1] > 0.99
