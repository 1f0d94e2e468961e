import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from PIL import Image

import scenegaze as sg
from scenegaze.meaning.agreement import intraclass, with_others


def codes(result):
    return {finding.code for finding in result.findings}


def test_screening_reproduces_the_labs_decisions(real):
    read = sg.meaning.read_ratings(real["ratings"], real["patches"], raters=real["raters"])
    lab = pl.read_csv(real["raters"]).select("rater", pl.col("kept_by_the_lab") == 1)
    assert dict(read.raters.select("rater", "kept").rows()) == dict(lab.rows())


def test_bad_raters_do_not_reach_the_maps(scenes, patches, ratings):
    one, is_catch = ratings.filter(rater="a"), pl.col("patch").str.starts_with("catch")
    quitter = one.with_columns(
        rater=pl.lit("quitter"), rating=pl.when(is_catch).then(1).otherwise(6)
    )
    careless = one.with_columns(rater=pl.lit("careless"), rating=7 - pl.col("rating"))
    everyone = pl.concat([ratings, quitter, careless], how="vertical_relaxed")
    raters = pl.DataFrame(
        {
            "rater": ["A", "b", "c", "quitter", "careless"],
            "complete": ["1", "TRUE", "yes", "0", "1"],
        }
    )
    maps = sg.meaning.build(scenes, patches, everyone, raters=raters)
    assert maps.ratings.raters["reason"].to_list()[3:] == [
        "did not finish",
        "failed the catch patches",
    ]
    assert not maps.findings
    clean = sg.meaning.build(scenes, patches, ratings)
    assert np.array_equal(maps["street"], clean["street"])
    unscreened = sg.meaning.build(scenes, patches, everyone, raters=raters, screen=False)
    assert set(unscreened.patches["n_raters"]) == {5}
    with pytest.raises(sg.InputError, match="whether these raters finished: careless"):
        sg.meaning.build(scenes, patches, everyone, raters=raters.head(4))


@pytest.mark.parametrize(("twos", "kept"), [(20, True), (21, False)])
def test_a_catch_mean_of_one_and_a_half_passes(patches, ratings, twos, kept):
    catch = pl.col("patch").str.starts_with("catch")
    table = ratings.filter(rater="a").with_columns(
        rating=pl.col("rating") + (catch & (catch.cum_sum() <= twos))
    )
    assert sg.meaning.read_ratings(table, patches).raters["kept"].to_list() == [kept]


def test_intraclass_correlations_match_shrout_and_fleiss():
    judged = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    rows = [(r, p, value) for p, row in enumerate(judged) for r, value in enumerate(row)]
    ratings = pl.DataFrame(rows, ["rater", "patch", "rating"], orient="row")
    result = intraclass(ratings, ratings.with_columns(scale=pl.lit("fine")))
    assert result.select("icc_single", "icc_mean").row(0) == pytest.approx((0.17, 0.44), abs=0.005)
    first, others = np.array(judged)[:, 0], np.mean(np.array(judged)[:, 1:], axis=1)
    assert with_others(ratings).filter(rater=0)["r_with_others"][0] == pytest.approx(
        np.corrcoef(first, others)[0, 1], abs=1e-4
    )


def test_missing_ratings_are_reported(scenes, patches, ratings):
    some = ratings.filter(~pl.col("patch").str.contains("street|kitchen_coarse"))
    maps = sg.meaning.build(scenes, patches, some)
    assert list(maps.stimuli) == ["kitchen"]
    assert not maps.covers(sg.Stimulus.of(scenes / "street.png"))
    assert {"under-rated", "scale-left-out", "too-few-ratings"} <= codes(maps)
    with pytest.raises(sg.InputError, match="No image has kept ratings"):
        sg.meaning.build(scenes, patches, ratings.head(2))


def test_a_shared_patch_serves_both_conditions(scenes, patches, ratings):
    table = pl.read_csv(patches / "patches.csv")
    table = table.with_columns(pl.col("patch").str.replace("street", "kitchen"))
    maps = sg.meaning.build(scenes, table, ratings.filter(~pl.col("patch").str.contains("street")))
    assert np.array_equal(maps["street"], maps["kitchen"])
    assert maps.tables["agreement"]["n_patches"].sum() == 16


def test_tables_as_a_spreadsheet_saves_them(scenes, patches, ratings, tmp_path):
    untidy = ratings.select(
        Rater="rater", PATCH=pl.col("patch").str.to_uppercase(), Rating=pl.format("{},0", "rating")
    )
    text = "My ratings\n\n" + untidy.write_csv(separator=";") + ";;\na;kitchen_fine_1;NA\n"
    (tmp_path / "r.csv").write_text(text, encoding="utf-16")
    table = pl.read_csv(patches / "patches.csv").with_columns(
        pl.col("stimulus").str.to_titlecase() + ".JPG"
    )
    table.write_csv(tmp_path / "p.csv", separator=";", decimal_comma=True)
    maps = sg.meaning.build(scenes, tmp_path / "p.csv", tmp_path / "r.csv")
    assert np.array_equal(maps["street"], sg.meaning.build(scenes, patches, ratings)["street"])


def test_a_repeated_rating_is_not_another_rater(scenes, patches, ratings):
    maps = sg.meaning.build(scenes, patches, pl.concat([ratings, ratings.head(5)]))
    assert set(maps.patches["n_raters"]) == {3}
    assert "repeated-ratings" in codes(maps)
    with pytest.raises(sg.InputError, match="raters of the same name"):
        sg.meaning.build(scenes, patches, [ratings, ratings])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,kitchen_fine_1,7", 'line 2: the rating of kitchen_fine_1 is "7"'),
        ("a,kitchen_fine_1,0", "from 1 to 6"),
        ("a,kitchen_fine_1,great", "or these labels"),
        (",kitchen_fine_1,3", "line 2"),
        ("a,kitchn_fine_1,3", 'Did you mean "kitchen_fine_1"'),
    ],
)
def test_bad_ratings_are_explained(patches, tmp_path, row, message):
    (tmp_path / "r.csv").write_text(f"rater,patch,rating\n{row}\n")
    with pytest.raises(sg.InputError, match=message):
        sg.meaning.read_ratings(tmp_path / "r.csv", patches)


@pytest.mark.parametrize(
    ("size", "stated"),
    [((121, 90), True), ((60, 45), False), ((240, 180), False), ((90, 120), False)],
)
def test_images_of_another_size_are_refused(scenes, patches, ratings, size, stated):
    Image.new("RGB", size).save(scenes / "street.png")
    table = pl.read_csv(patches / "patches.csv").drop([] if stated else "image_size")
    with pytest.raises(sg.InputError, match="at the size at which they were cut"):
        sg.meaning.build(scenes, table, ratings)


def test_patches_that_are_numbered_within_each_image_are_refused(scenes, patches, ratings):
    unnamed = pl.col("patch").str.replace("kitchen_|street_", "")
    table = pl.read_csv(patches / "patches.csv").drop("image_size").with_columns(unnamed)
    with pytest.raises(sg.InputError, match=r'"fine_1", for several stimuli'):
        sg.meaning.build(scenes, table, ratings.with_columns(unnamed))


def test_a_note_under_the_patches_is_no_catch_patch(scenes, patches, ratings):
    with (patches / "patches.csv").open("a") as file:
        file.write("Checked in March\n")
    with pytest.raises(sg.InputError, match=r"patches.csv, line 74.*a note"):
        sg.meaning.build(scenes, patches, ratings)


def test_a_mistyped_scale_does_not_become_a_scale_of_its_own(scenes, patches, ratings):
    table = pl.read_csv(patches / "patches.csv")
    table[3, "scale"] = "fine."
    with pytest.raises(sg.InputError, match=r"line 5.*Spell them alike"):
        sg.meaning.build(scenes, table, ratings)


def test_raters_match_however_their_accents_are_encoded(patches, ratings):
    raters = pl.DataFrame({"rater": ["Jose\u0301", "b", "c"], "complete": [0, 1, 1]})
    ratings = ratings.with_columns(pl.col("rater").replace("a", "Jos\u00e9"))
    read = sg.meaning.read_ratings(ratings, patches, raters=raters)
    assert read.raters["kept"].to_list() == [False, True, True]


def test_another_labs_grid_may_start_in_a_corner(scenes):
    table = pl.DataFrame({"x": [16, 48, 80] * 2, "y": [16] * 3 + [48] * 3, "patch": list("abcdef")})
    table = table.with_columns(stimulus=pl.lit("street"), scale=pl.lit("fine"), diameter_px=32)
    ratings = table.select("patch", rater=pl.lit("r"), rating=pl.Series([1, 2, 3, 1, 2, -99]))
    maps = sg.meaning.build(scenes, table, ratings)
    assert maps.patches["rating"].to_list() == [1, 2, 3, 1, 2, None]


def test_the_command_writes_maps_tables_and_a_report(cli, scenes, patches, ratings, tmp_path):
    ratings.write_csv(tmp_path / "r.csv")
    inputs = ("--stimuli", scenes, "--patches", patches / "patches.csv")
    build = ("meaning", "build", *inputs, "--ratings", tmp_path / "r.csv")
    result = cli(*build, "--out", tmp_path / "maps", "--report")
    assert "3 of 3 raters kept" in result.stdout
    values = np.load(tmp_path / "maps/kitchen.npy")
    assert np.corrcoef(values.ravel(), np.indices((90, 120))[1].ravel())[0, 1] > 0.95
    assert np.shape(Image.open(tmp_path / "maps/kitchen.jpg")) == (90, 120, 3)
    assert pl.read_csv(tmp_path / "maps/tables/raters.csv")["kept"].to_list() == [1, 1, 1]
    assert "by 3 raters" in (tmp_path / "maps/report.html").read_text(encoding="utf-8")
    (tmp_path / "kitchen.jpg").write_text("mine")
    assert "will not overwrite" in cli(*build, "--out", tmp_path).stderr


@pytest.mark.parametrize("method", ["spline", "henderson"])
def test_figure_2_shows_the_map_and_a_patchs_ratings(scenes, patches, ratings, method):
    maps = sg.meaning.build(scenes, patches, ratings, method=method)
    figure = sg.plot.meaning_procedure(maps, "street", figure=Figure())
    assert len(figure.axes[0].collections[0].get_paths()) == 4
    dots = figure.axes[2].child_axes[1].collections[0].get_offsets()
    assert dots[:, 0].tolist() == [5, 5, 5]
    assert np.array_equal(figure.axes[3].images[0].get_array(), maps["street"])
