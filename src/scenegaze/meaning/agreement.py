"""How well raters agree."""

import numpy as np
import polars as pl

_SCHEMA = {
    "scale": pl.String,
    "n_patches": pl.Int64,
    "n_ratings": pl.Int64,
    "icc_single": pl.Float64,
    "icc_mean": pl.Float64,
    "reason": pl.String,
}


def intraclass(ratings: pl.DataFrame, patches: pl.DataFrame) -> pl.DataFrame:
    """ICC(1) of one rating and ICC(1, k) of a patch's mean, at each scale.

    The one-way form fits because every patch has raters of its own (Shrout & Fleiss, 1979).
    Unequal numbers of raters enter through the usual adjusted group size.
    """
    rating = pl.col("rating")
    groups = ratings.group_by("patch").agg(
        n=pl.len(), mean=rating.mean(), squares=((rating - rating.mean()) ** 2).sum()
    )
    scales = patches.select("patch", "scale").unique(maintain_order=True)
    groups = scales.join(groups, on="patch", maintain_order="left")
    rows: list[tuple[object, ...]] = []
    for group in groups.partition_by("scale"):
        n, mean, squares = group.select("n", "mean", "squares").to_numpy().T
        count, total = len(n), int(n.sum())
        start = (group["scale"][0], count, total)
        if count < 2 or total == count:
            rows.append((*start, None, None, "too few patches have two or more raters"))
        elif np.ptp(mean) == 0:
            rows.append((*start, None, None, "all patches have the same mean rating"))
        else:
            between = (n * (mean - np.average(mean, weights=n)) ** 2).sum() / (count - 1)
            within = squares.sum() / (total - count)
            size = (total - (n**2).sum() / total) / (count - 1)
            single = (between - within) / (between + (size - 1) * within)
            rows.append((*start, single, 1 - within / between, None))
    return pl.DataFrame(rows, schema=_SCHEMA, orient="row")


def with_others(ratings: pl.DataFrame) -> pl.DataFrame:
    """Each rater's correlation with the mean of the other raters of the same patches."""
    rating, count = pl.col("rating"), pl.len().over("patch")
    others = (rating.sum().over("patch") - rating) / (count - 1)
    pairs = ratings.with_columns(others=others).filter(count > 1)
    return pairs.group_by("rater").agg(
        r_with_others=pl.corr("rating", "others").fill_nan(None).round(4)
    )
