import numpy as np
import polars as pl
import pytest

import scenegaze as sg

SCREEN = """
[screen]
width_px = 320
height_px = 290
placement = "center"
[recording]
coordinates = "image"
"""


@pytest.fixture
def study_with(tmp_path):
    """Write a study of three simulated pairs of 120×90 images, with more settings."""
    random = np.random.default_rng(0)
    design = [(f"{scene}-{c}", scene, c, 120, 90) for scene in "abc" for c in ("con", "inc")]
    stimuli = pl.DataFrame(
        design, ["stimulus", "scene", "condition", "width", "height"], orient="row"
    )
    stimuli.write_csv(tmp_path / "stimuli.csv")
    fixations = stimuli.select("stimulus").join(
        pl.DataFrame({"observer": np.arange(50) // 10}), how="cross"
    )
    x, y = random.beta(3, 3, (2, fixations.height)) * [[120], [90]]
    fixations.with_columns(x=x, y=y).write_csv(tmp_path / "fixations.csv")
    (tmp_path / "areas").mkdir()
    for scene in "ab":
        areas = "RECTANGLE 1 140 130 180 160 target\nRECTANGLE 2 0 0 320 290 screen\n"
        (tmp_path / "areas" / f"{scene}.ias").write_text(areas)

    def write(settings):
        start = 'stimulus_table = "stimuli.csv"\nfixations = "fixations.csv"\npx_per_deg = 5\n'
        (tmp_path / "study.toml").write_text(start + settings)
        return tmp_path

    return write


def test_a_study_file_places_interest_areas_on_its_images(study_with):
    study = sg.load(study_with('regions = "areas"\nregion_label = "target"' + SCREEN))
    assert study.stimuli["b-inc"].regions == (sg.Region.box(40, 30, 80, 60, "target"),)
    assert study.stimuli["c-inc"].regions == ()


def test_interest_areas_are_refused_where_the_images_place_is_unknown(study_with):
    with pytest.raises(sg.InputError, match="is in screen pixels"):
        sg.load(study_with('regions = "areas"'))


def test_the_command_names_the_scene_that_it_left_out(cli, study_with, tmp_path):
    (tmp_path / "regions.csv").write_text("scene,left,top,right,bottom\na,40,30,80,60\nb,9,9,60,60")
    done = cli("regions", study_with('regions = "regions.csv"'), "--out", tmp_path / "out")
    assert "left out 1 scene: c." in done.stdout
    stimuli = pl.read_csv(tmp_path / "out" / "tables" / "region_stimuli.csv")
    assert stimuli["region_area_px"].to_list() == [1200, 1200, 2601, 2601]


def test_the_command_says_how_to_add_regions(cli, study_with, tmp_path):
    done = cli("regions", study_with(""), "--out", tmp_path / "out")
    assert done.returncode == 1
    assert 'Add regions = "regions.csv"' in done.stderr
