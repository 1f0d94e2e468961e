"""Tables that users hand in."""

from typing import Any

import polars as pl


def as_polars(table: Any) -> pl.DataFrame:
    """A polars frame as it is, or a pandas one converted, without needing PyArrow."""
    if isinstance(table, pl.DataFrame):
        return table
    cells = table.astype(object).where(table.notna(), None)
    return pl.DataFrame({str(name): cells[name].tolist() for name in cells}, strict=False)
