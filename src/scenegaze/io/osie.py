"""Fixations in the layout of OSIE's ``fixations.mat``."""

from pathlib import Path

import numpy as np
import polars as pl

from scenegaze.core.errors import InputError
from scenegaze.io.matlab import read_mat


def read_osie(path: Path) -> pl.DataFrame:
    """Read ``fixations{i}.img`` and ``fixations{i}.subjects{j}.fix_x, fix_y, fix_duration``."""
    variables = read_mat(path)
    names, observers, trials = [], [], []
    try:
        for entry in variables["fixations"].ravel():
            entry = entry.ravel()[0] if entry.ndim else entry
            for observer, cell in enumerate(entry["subjects"].ravel(), 1):
                if cell.size:
                    trial = cell.ravel()[0] if cell.ndim else cell
                    names.append(str(entry["img"].item()))
                    observers.append(f"s{observer:02}")
                    trials.append([trial[f].ravel() for f in ("fix_x", "fix_y", "fix_duration")])
        x, y, duration = (np.concatenate(c, dtype=float) for c in zip(*trials, strict=True))
        index = np.repeat(np.arange(len(trials)), [len(trial[0]) for trial in trials])
        return pl.DataFrame(
            {
                "observer": pl.Series(observers).gather(index),
                "stimulus": pl.Series(names).gather(index),
                "x": x - 0.5,  # MATLAB puts the first pixel's center at 1.
                "y": y - 0.5,
                "duration_ms": duration,
            }
        )
    except (KeyError, IndexError, ValueError, TypeError, AttributeError, pl.exceptions.ShapeError):
        raise InputError(
            f"{path} is not in OSIE's layout: a cell array `fixations`, each with `img` and "
            "`subjects`, each with equally long `fix_x`, `fix_y` and `fix_duration`. "
            "Save other layouts as CSV, with the columns observer, stimulus, x, y, duration_ms."
        ) from None
