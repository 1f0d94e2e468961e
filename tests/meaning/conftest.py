import numpy as np
import polars as pl
import pytest
from PIL import Image

import scenegaze as sg


@pytest.fixture
def scenes(tmp_path):
    """Two 120×90 images of noise."""
    folder = tmp_path / "scenes"
    folder.mkdir()
    for seed, name in enumerate(("kitchen", "street")):
        pixels = np.random.default_rng(seed).integers(1, 256, (90, 120, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{name}.png")
    return folder


@pytest.fixture
def patches(scenes, tmp_path):
    """Their patch folder: 12 fine and 4 coarse patches each."""
    sg.meaning.cut(scenes, tmp_path / "patches", grid=sg.meaning.Grid((45, 101), (30, 60), "px"))
    return tmp_path / "patches"


@pytest.fixture
def ratings(patches):
    """Simulated ratings by three careful raters, which rise from left to right."""
    rating = (pl.col("x") / 22).ceil().fill_null(1).cast(int)
    table = pl.read_csv(patches / "patches.csv").select("patch", rating=rating)
    return pl.DataFrame({"rater": ["a", "b", "c"]}).join(
        table, how="cross", maintain_order="left_right"
    )


@pytest.fixture(scope="session")
def real(shared):
    """The arguments of `build` for Han Zhang's ratings."""
    folder = shared / "data" / "meaning_ratings"
    tables = {name: folder / f"{name}.csv" for name in ("patches", "ratings", "raters")}
    return {"stimuli": folder / "stimuli", **tables}
