import numpy as np
import polars as pl
import pytest

import scenegaze as sg


@pytest.fixture(scope="session")
def study_of():
    """Build a study on 400×300 images at 10 px/deg from columns of fixations."""

    def build(*, initial_fixation="keep", names=(), geometry=None, **columns):
        rows = len(columns["x"])
        defaults = {"observer": ["o"] * rows, "stimulus": ["a"] * rows, "y": [100.0] * rows}
        table = pl.DataFrame(defaults | columns, strict=False)
        names = dict.fromkeys([*table["stimulus"], *names])
        stimuli = [sg.Stimulus(name, 400, 300, geometry or sg.Geometry(10)) for name in names]
        return sg.Study.build(stimuli, table, initial_fixation=initial_fixation)

    return build


@pytest.fixture(scope="session")
def simulate():
    """Simulated fixations: 3° or 9° saccades, with a planted share of short ones on each image."""

    def fixations(shares, observers=10, length=12, seed=0, observer_sd=0.0):
        random = np.random.default_rng(seed)
        shape = (len(shares), observers, length)
        chance = np.reshape(shares, (-1, 1, 1)) + random.normal(0, observer_sd, (*shape[:2], 1))
        step = np.where(random.random(shape) < chance, 30, 90) * random.uniform(0.8, 1.2, shape)
        position = np.empty(shape, complex)
        position[..., 0] = 200 + 150j + 40 * np.exp(7j * random.random(shape[:2]))
        for i in range(1, length):  # Roughly toward the center, so that gaze stays on the image.
            heading = np.angle(200 + 150j - position[..., i - 1]) + random.uniform(-1, 1, shape[:2])
            position[..., i] = position[..., i - 1] + step[..., i] * np.exp(1j * heading)
        image, observer, _ = np.indices(shape).reshape(3, -1)
        return {
            "stimulus": [f"image{i}" for i in image],
            "observer": [f"o{i}" for i in observer],
            "x": position.real.ravel(),
            "y": position.imag.ravel(),
            "duration_ms": random.gamma(6, 40, shape).ravel().round() + 40,
        }

    return fixations
