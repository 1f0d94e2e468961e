"""Paired t-tests as a tidy table."""

from collections.abc import Sequence

import polars as pl

from scenegaze.core.errors import Undefined
from scenegaze.stats.paired import paired_t

_SCHEMA = {
    "n": pl.Int64,
    **dict.fromkeys(("difference", "ci_low", "ci_high", "t"), pl.Float64),
    "df": pl.Int64,
    **dict.fromkeys(("p", "ln_bf"), pl.Float64),
    "reason": pl.String,
}


def paired_tests(table: pl.DataFrame, keys: Sequence[str], first: str, second: str) -> pl.DataFrame:
    """Test column `first` minus column `second` within each group, on the rows that have both.

    Returns the keys, both columns' means and medians, and the test or the reason for none.
    """
    difference = pl.col(first) - pl.col(second)
    complete = pl.col(first, second).filter(difference.is_not_null())
    groups = table.group_by(keys, maintain_order=True).agg(
        complete.mean().name.prefix("mean_"),
        complete.median().name.prefix("median_"),
        differences=difference.drop_nulls(),
    )
    rows: list[tuple[object, ...]] = []
    for differences in groups["differences"]:
        try:
            test = paired_t(differences)
            rows.append(
                (test.n, test.mean, test.low, test.high, test.t, test.df, test.p, test.ln_bf, None)
            )
        except Undefined as reason:
            rows.append((len(differences), differences.mean(), *[None] * 6, str(reason)))
    return groups.drop("differences").hstack(pl.DataFrame(rows, _SCHEMA, orient="row"))
