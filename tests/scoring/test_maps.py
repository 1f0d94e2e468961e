import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import scenegaze as sg
from scenegaze.maps.center_bias import grid_cells
from scenegaze.metrics.protocols import MIT, PEDZIWIATR2021

shapes = st.tuples(st.integers(1, 90), st.integers(1, 90))


@given(shapes, st.floats(0.3, 30), st.sampled_from(["zero", "reflect", "nearest"]))
def test_blur_equals_scipy(shape, sigma, edges):
    values = np.random.default_rng(0).random(shape)
    expected = ndimage.gaussian_filter(values, sigma, mode=edges.replace("zero", "constant"))
    assert sg.maps.blur(values, sigma, edges) == pytest.approx(expected, abs=1e-6)


@given(shapes, st.floats(0.3, 30), st.sampled_from([1, 30, 400]))
def test_fixation_map_equals_blurred_counts(shape, sigma, count):
    y, x, weights = np.random.default_rng(0).random((3, count)) * [[shape[0]], [shape[1]], [1]]
    counts = np.zeros(shape)
    np.add.at(counts, (y.astype(int), x.astype(int)), weights)
    expected = ndimage.gaussian_filter(counts, sigma, mode="constant")
    found = sg.maps.fixation_map(x, y, shape, sigma, weights)
    assert np.abs(found - expected).max() < 1e-5 * expected.max()


@pytest.mark.parametrize("count", [3, 600])
def test_the_mit_filter_equals_its_fft_and_only_mit_wraps(count):
    stimulus = sg.Stimulus("a", 256, 100, sg.Geometry(10))
    x, y = np.random.default_rng(0).uniform(0, [[9], [100]], (2, count)).astype(int)
    counts = np.zeros((256, 256))
    np.add.at(counts, (y, x), 1)
    f = np.fft.fftfreq(256, 1 / 256)
    blurred = np.fft.ifft2(np.fft.fft2(counts) * 2 ** (-np.add.outer(f**2, f**2) / 64)).real[:100]
    assert np.abs(MIT.fixation_map(stimulus, x, y) - blurred / blurred.max()).max() < 1e-5
    assert blurred[:, -1].max() > 0.1 * blurred.max()
    assert PEDZIWIATR2021.fixation_map(stimulus, x, y)[:, -1].max() == 0


@pytest.mark.parametrize("shape", [(25, 31), (150, 170)])
def test_resize_equals_pillow_away_from_the_edges(shape):
    values = np.random.default_rng(0).random((60, 80), np.float32)
    expected = np.asarray(Image.fromarray(values).resize(shape[::-1], Image.Resampling.BICUBIC))
    assert sg.maps.resize(values, shape)[6:-6, 6:-6] == pytest.approx(
        expected[6:-6, 6:-6], abs=1e-5
    )


@pytest.mark.parametrize("power", [1, 8])
def test_histogram_matching_equals_matlabs_error_matrix(power):
    source, reference = np.random.default_rng(0).random((2, 41, 51)) ** [[[2]], [[power]]]
    bins = np.floor(source * 255 + 0.5).astype(int)
    counts = np.bincount(bins.ravel(), minlength=256)
    wanted = np.bincount(np.floor(reference * 63 + 0.5).astype(int).ravel(), minlength=64)
    tolerance = np.minimum(np.r_[counts[:-1], 0], np.r_[0, counts[1:]]) / 2
    error = wanted.cumsum()[:, None] - counts.cumsum() + tolerance
    error[error < -source.size * 1.5e-8] = source.size
    expected = error.argmin(axis=0)[bins] / 63
    assert sg.maps.match_histogram(source, reference) == pytest.approx(expected, abs=1e-6)


def test_center_bias_recovers_a_gaussian_and_is_a_density():
    random = np.random.default_rng(0)
    scenes = [grid_cells(*random.normal(0.5, 0.1, (2, 300)).clip(0, 0.999)) for _ in range(30)]
    bias = sg.maps.CenterBias.fit(scenes).without(scenes[0])
    density = bias.density((90, 120))
    y, x = (np.mgrid[:90, :120] + 0.5) / [[[90]], [[120]]]
    assert sg.metrics.cc(density, np.exp(-((x - 0.5) ** 2 + (y - 0.5) ** 2) / 0.02)) > 0.99
    assert density.sum() == pytest.approx(1, abs=1e-5)
    rows, columns = np.array([0, 40]), np.array([119, 55])
    assert bias.at(rows, columns, (90, 120)) == pytest.approx(density[rows, columns], rel=1e-5)
