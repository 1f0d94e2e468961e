"""Reading Qualtrics exports. Raters get numbers; nothing that identifies them leaves this file."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np
import polars as pl

from scenegaze.core.errors import Finding, InputError, listing
from scenegaze.io.tables import Column, name_key, read_cells, read_table
from scenegaze.io.values import as_flags
from scenegaze.meaning.answers import parse_ratings
from scenegaze.meaning.patches import PATCH, Table, name_of, refuse_rows

OWN_COLUMNS = ("ResponseId", "StartDate", "RecordedDate")
"""Columns by which an export is known."""

_KEY = (Column("column", aliases=("question", "qid"), filled=True), PATCH)
_PARTICIPANT = ("prolificpid", "workerid")
_TRIAL_RUN = r"(?i)^(1|2|9|17)$|preview|test"  # The Status of the researcher's own responses.
_IMPORT_ID = re.compile(r"""\{["']ImportId["']:\s*["']([^"']*).*""")
_JOB_SUFFIX = re.compile(r"__job\d+$")


def question_id(patch: str, job: int | None = None) -> str:
    """Name a patch's question in plain letters. A catch patch has one question in each `job`."""
    plain = re.sub(r"[^A-Za-z0-9_-]", lambda odd: f"x{ord(odd[0]):x}", patch)
    return plain if job is None else f"{plain}__job{job}"


def read_exports(
    paths: Sequence[Path], patches: Sequence[str], key: Table | None
) -> tuple[pl.DataFrame, list[Finding]]:
    """Return ``rater``, ``patch``, ``rating`` and ``complete``. An empty response has one row.

    A response that several exports hold counts once, as the last of them has it.
    """
    columns = {question_id(patch).casefold(): patch for patch in patches}
    columns |= _read_key(key) if key is not None else {}
    table = pl.concat(_read(path, number, columns) for number, path in enumerate(paths))
    table = table.filter(pl.col("export") == pl.col("export").max().over("response"))
    findings = []
    if count := table.filter("trial_run")["response"].n_unique():
        message = f"{count:,} preview or test responses are left out."
        findings.append(Finding("preview-responses", "note", message))
    table = table.filter(~pl.col("trial_run"))
    # Whoever takes a job twice must not pass for two raters of its patches.
    before = pl.col("response") != pl.col("response").first().over("participant", "patch")
    finished = table.drop_nulls().filter("complete").with_columns(before=before)
    again = finished.filter(pl.col("before").mean().over("response") > 0.5)["response"].unique()
    if len(again):
        message = f"{len(again):,} responses repeat a participant's earlier job, and are left out."
        findings.append(Finding("repeated-jobs", "note", message))
    responses = table["response"].unique(maintain_order=True)
    names = {response: f"q{number:03}" for number, response in enumerate(responses, 1)}
    table = table.with_columns(rater=pl.col("response").replace(names))
    table = table.filter(~pl.col("response").is_in(again.implode()))
    return table.select("rater", "patch", "rating", "complete"), findings


def _read_key(key: Table) -> dict[str, str]:
    table = read_table(key, _KEY).with_columns(pl.col("column").str.to_lowercase())
    torn = pl.col("patch").n_unique().over("column") > 1
    refuse_rows(table, torn, name_of(key, "columns"), "one column has two patches. Keep one.")
    return dict(table.select("column", "patch").iter_rows())


def _read(path: Path, number: int, patch_of: Mapping[str, str]) -> pl.DataFrame:
    headers, rows = _split(read_cells(path))
    names = headers[0]
    # Older exports call Qualtrics's own columns V1, V2 and so on, and name them in the next row.
    positions = {name_key(name): str(i) for row in headers[1::-1] for i, name in enumerate(row)}
    # A key may list the questions' export tags, or the ids that the last row holds.
    ids = [_IMPORT_ID.sub(r"\1", cell) for cell in headers[-1]]
    for spelling in (names, ids):
        found = (patch_of.get(_JOB_SUFFIX.sub("", name.casefold())) for name in spelling)
        if patches := {position: patch for position, patch in enumerate(found) if patch}:
            break
    if not patches:
        raise InputError(
            f"No column of {path} names a patch; its last ones are {listing(names[-4:])}. For a "
            "survey that scenegaze did not write, give a key: a table with the columns column and "
            "patch (--key)."
        )

    def column(*keys: str) -> pl.Series:
        found = [positions[key] for key in keys if key in positions]
        return rows.with_columns(found=pl.coalesce(*found, pl.lit(None, pl.String)))["found"]

    def complain(name: str, bad: pl.Series, problem: str) -> NoReturn:
        raise InputError(f'{path}, line {rows["line"].filter(bad)[0]}: "Finished" {problem}.')

    responses = pl.DataFrame(
        {
            "line": rows["line"],
            "response": column("responseid").fill_null(f"{number}:" + rows["line"].cast(pl.String)),
            "participant": column(*_PARTICIPANT),
            "complete": as_flags(column("finished"), complain),
            "trial_run": column("status").str.contains(_TRIAL_RUN).fill_null(False),
        }
    )
    cells = pl.concat([rows.to_series(position + 1) for position in patches], rechunk=True)
    filled = cells.is_not_null().arg_true().to_numpy()
    question, row = np.divmod(filled, max(rows.height, 1))
    answers = pl.DataFrame(
        {
            "line": rows["line"].gather(row),
            "patch": pl.Series(list(patches.values())).gather(question),
            "rating": cells.gather(filled),
        }
    )
    answers = answers.with_columns(rating=parse_ratings(answers, str(path)))
    joined = responses.join(answers, on="line", how="left", maintain_order="left_right")
    return joined.drop("line").with_columns(export=number)


def _split(cells: pl.DataFrame) -> tuple[list[list[str]], pl.DataFrame]:
    """The header rows that the file still has, and the responses below them."""
    top = [[cell or "" for cell in row[1:]] for row in cells.head(10).rows()]
    widths = [sum(map(bool, row)) for row in top]
    start = next(row for row, width in enumerate(widths) if 2 * width > max(widths))
    names = top[start]

    def is_header(row: list[str]) -> bool:
        return any(
            _IMPORT_ID.match(cell) or (cell and name_key(cell) in (name_key(name), "responseid"))
            for cell, name in zip(row[:20], names, strict=False)
        )

    last = max(row for row in range(start, min(start + 3, len(top))) if is_header(top[row]))
    return top[start : last + 1], cells.slice(last + 1)
