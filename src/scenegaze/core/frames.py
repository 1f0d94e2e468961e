"""Data frames that users hand in."""

from typing import Any

import polars as pl

from scenegaze.core.errors import InputError


def as_polars(frame: Any) -> pl.DataFrame:
    """A polars frame as it is, or a pandas one converted."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if not hasattr(frame, "reset_index"):
        raise InputError(f"A table must be a data frame, not a {type(frame).__name__}.")
    # Column by column, since polars' own conversion needs pyarrow for text.
    frame = frame.reset_index(drop=not any(frame.index.names))
    columns = {}
    for name, column in frame.items():
        values = column.to_numpy()
        if values.dtype.kind not in "biuf":
            pairs = zip(values, column.isna(), strict=True)
            values = pl.Series([None if gone else str(v) for v, gone in pairs], dtype=pl.String)
        columns[str(name)] = values
    return pl.DataFrame(columns, nan_to_null=True)
