"""Ratings as tables and survey tools spell them."""

import re

import polars as pl

from scenegaze.core.errors import InputError
from scenegaze.io.values import MISSING
from scenegaze.meaning.task import LABELS

_BY_LABEL = {label.casefold(): float(number) for number, label in enumerate(LABELS, 1)}
_UNANSWERED = "-99"  # Qualtrics's code for a question that was seen and skipped.
_NUMBERED = re.compile(r"(\d+(?:[.,]\d+)?)(?:\s*[-–=:.()]?\s*[^\W\d].*)?", re.DOTALL)


def _rating(text: str) -> float | None:
    """Read "5", "High", "5 - High" or "High (5)"."""
    if numbered := _NUMBERED.fullmatch(text):
        value = float(numbered[1].replace(",", "."))
        return value if 1 <= value <= len(LABELS) else None
    return _BY_LABEL.get(" ".join(re.sub(r"[\W\d]", " ", text).split()))


def parse_ratings(table: pl.DataFrame, source: str) -> pl.Series:
    """The column ``rating`` as numbers. The table also has each one's ``line`` and ``patch``."""
    values = {}
    for cell in table["rating"].drop_nulls().unique(maintain_order=True):
        text = cell.casefold()
        values[cell] = _rating(text)
        if values[cell] is None and text not in (*MISSING, _UNANSWERED):
            line, patch = table.filter(rating=cell).select("line", "patch").row(0)
            raise InputError(
                f'{source}, line {line}: the rating of {patch} is "{cell[:40]}". Ratings are '
                f"numbers from 1 to 6, or these labels: {', '.join(LABELS)}."
            )
    return table["rating"].replace_strict(values, default=None, return_dtype=pl.Float64)
