"""Each image's focalness and class."""

import polars as pl

from scenegaze.core.study import Study
from scenegaze.modes.labels import AMBIENT, FOCAL, labelled

MIXED = "mixed"
CLASSES = (FOCAL, MIXED, AMBIENT)
AMBIENT_BELOW, FOCAL_ABOVE = 0.5, 0.6


def classify(focalness: pl.Expr | str = "focalness") -> pl.Expr:
    """An image's class: focal above 0.6, ambient below 0.5, else mixed (Le Meur & Fons, 2020)."""
    share = pl.col(focalness) if isinstance(focalness, str) else focalness
    return (
        pl.when(share > FOCAL_ABOVE)
        .then(pl.lit(FOCAL))
        .when(share < AMBIENT_BELOW)
        .then(pl.lit(AMBIENT))
        .when(share.is_not_null())
        .then(pl.lit(MIXED))
        .alias("class")
    )


def focalness(study: Study) -> pl.DataFrame:
    """The share of each image's labelled fixations that are focal, pooled over observers."""
    counts = (
        labelled(study)
        .kept.group_by("stimulus")
        .agg(n_focal=(pl.col("mode") == FOCAL).sum(), n_labelled=pl.col("mode").count())
    )
    share = pl.when(pl.col("n_labelled") > 0).then(pl.col("n_focal") / pl.col("n_labelled"))
    return (
        study.stimulus_table.select("stimulus")
        .join(counts, on="stimulus", how="left", maintain_order="left")
        .fill_null(0)
        .select("stimulus", share.alias("focalness"), classify(share), "n_focal", "n_labelled")
    )
