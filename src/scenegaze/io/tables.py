"""Tables in and out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from scenegaze.core.errors import InputError, listing
from scenegaze.core.files import atomic_file

_FORMULA = r"^([=+\-@\t\r])"


@dataclass(frozen=True)
class Column:
    """A column that a reader wants, and the other names under which it may come."""

    name: str
    kind: Literal["text", "number"] = "text"
    required: bool = True
    aliases: tuple[str, ...] = ()


def read_table(
    source: Path | pl.DataFrame,
    columns: Sequence[Column],
    *,
    mapping: Mapping[str, str] | None = None,
    keep_others: bool = False,
) -> pl.DataFrame:
    """Read `columns` as text or Float64, under their own names, with each row's ``line``."""
    table = source if isinstance(source, pl.DataFrame) else pl.read_csv(source, infer_schema=False)
    found = {name.casefold(): name for name in table.columns}
    wanted = {}
    for column in columns:
        names = ((mapping or {}).get(column.name, column.name), *column.aliases)
        name = next((found[n.casefold()] for n in names if n.casefold() in found), None)
        if name is not None:
            dtype = pl.Float64 if column.kind == "number" else pl.String
            wanted[name] = pl.col(name).cast(dtype).alias(column.name)
        elif column.required:
            raise InputError(f'{source} has no column "{column.name}"; found {listing(found)}.')
    others = [name for name in table.columns if name not in wanted] if keep_others else []
    return table.select(*wanted.values(), *others).with_row_index("line", 2)


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write a CSV file atomically. Text that a spreadsheet would run gets an apostrophe first."""
    safe = table.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
    with atomic_file(path) as temporary:
        safe.write_csv(temporary)


def refuse_foreign_table(path: Path, leading_columns: Sequence[str]) -> None:
    """Before the work, make sure that writing `path` can only replace an earlier result."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a .csv file for the result.")
    if path.exists():
        header = ",".join(leading_columns).encode()
        with path.open("rb") as file:
            start = file.read(len(header))
        if start not in (b"", header):
            raise InputError(
                f"{path} exists and is not an earlier result of this command, so it will not be "
                "overwritten. Move it away, or choose another name."
            )
