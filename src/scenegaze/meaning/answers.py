"""Ratings and yes-or-no answers, as tables and survey tools spell them."""

import re
from collections.abc import Callable
from typing import TypeVar

import polars as pl

from scenegaze.core.errors import InputError
from scenegaze.meaning.task import LABELS

T = TypeVar("T")

_BY_LABEL = {label.casefold(): float(number) for number, label in enumerate(LABELS, 1)}
_NUMBERED = re.compile(r"(\d+(?:[.,]\d+)?)(?:\s*[-–=:.()]?\s*[^\W\d].*)?")
_FLAGS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n"), False),
}


def _rating(text: str) -> float | None:
    """Read "5", "High", "5 - High" or "High (5)"."""
    if numbered := _NUMBERED.fullmatch(text):
        value = float(numbered[1].replace(",", "."))
        return value if 1 <= value <= len(LABELS) else None
    return _BY_LABEL.get(" ".join(re.sub(r"[\W\d]", " ", text).split()))


def _parse(
    cells: pl.Series, lines: pl.Series, meaning: Callable[[str], T | None], source: str, cure: str
) -> dict[str, T | None]:
    meanings = {}
    for text in cells.drop_nulls().unique(maintain_order=True):
        meanings[text] = meaning(text.strip().casefold())
        if meanings[text] is None:
            line = lines.filter(cells == text)[0]
            raise InputError(f'{source}, line {line}: {cells.name} is "{text[:40]}". {cure}')
    return meanings


def parse_ratings(table: pl.DataFrame, source: str) -> pl.Series:
    """The column ``rating``, as numbers."""
    cure = f'Ratings are numbers from 1 to 6, or labels from "{LABELS[0]}" to "{LABELS[-1]}".'
    values = _parse(table["rating"], table["line"], _rating, source, cure)
    return table["rating"].replace_strict(values, default=None, return_dtype=pl.Float64)


def parse_flags(table: pl.DataFrame, source: str) -> pl.Series:
    """The column ``complete``, as booleans."""
    values = _parse(table["complete"], table["line"], _FLAGS.get, source, "Write 1 or 0.")
    return table["complete"].replace_strict(values, default=None, return_dtype=pl.Boolean)
