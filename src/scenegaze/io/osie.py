"""Fixations in the layout of OSIE's ``fixations.mat``.

The file is some 40,000 tiny arrays. SciPy takes several times longer to build them than the rest
of a study takes to load, so this module walks MATLAB's version 5 format itself.
"""

import math
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from scenegaze.core.errors import InputError
from scenegaze.io.text import refuse_large

_MAX_BYTES = 2 * 10**9
_MATRIX, _COMPRESSED = 14, 15
_CELL, _STRUCT, _CHAR = 1, 2, 4
_CODES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
_NUMBERS = {kind: np.dtype(f"<{code}") for kind, code in _CODES.items()}
_TEXT = {2: "latin-1", 4: "utf-16-le", 16: "utf-8", 17: "utf-16-le"}
_TAG = struct.Struct("<II").unpack_from
# An unnamed two-dimensional array: its size in bytes, class, rows, columns, and the next tag.
_PLAIN = struct.Struct("<4xI8xB11xIII4xIII").unpack_from


def read_osie(path: Path) -> pl.DataFrame:
    """Read ``fixations{i}.img`` and ``fixations{i}.subjects{j}.fix_x, fix_y, fix_duration``."""
    names, observers, trials = [], [], []
    try:
        for entry in _variable(path, b"fixations"):
            entry = _only(entry)
            for observer, cell in enumerate(entry["subjects"], 1):
                if len(cell):
                    trial = _only(cell)
                    names.append(entry["img"].strip())
                    observers.append(f"s{observer:02}")
                    trials.append((trial["fix_x"], trial["fix_y"], trial["fix_duration"]))
        for name, who, (x, y, duration) in zip(names, observers, trials, strict=True):
            if not len(x) == len(y) == len(duration):
                raise ValueError(f"{who} on {name} has arrays of unequal length")
        x, y, duration = (np.concatenate(c, dtype=float) for c in zip(*trials, strict=True))
    except InputError:
        raise
    except (LookupError, ValueError, TypeError, AttributeError, struct.error, zlib.error) as error:
        raise InputError(
            f"{path} is damaged or not in OSIE's layout ({error}): a cell array `fixations`, each "
            "with `img` and `subjects`, each with `fix_x`, `fix_y` and `fix_duration`. "
            "Save other layouts as CSV, with the columns observer, stimulus, x, y, duration_ms."
        ) from None
    index = np.repeat(np.arange(len(trials)), [len(trial[0]) for trial in trials])
    return pl.DataFrame(
        {
            "observer": pl.Series(observers).gather(index),
            "stimulus": pl.Series(names).gather(index),
            "x": x - 0.5,  # MATLAB puts the first pixel's center at 1.
            "y": y - 0.5,
            "duration_ms": duration,
        },
        nan_to_null=True,
    )


def _only(value: Any) -> Any:
    return value[0] if isinstance(value, list) else value


def _variable(path: Path, name: bytes) -> Any:
    refuse_large(path, _MAX_BYTES, "Save the fixations as CSV.")
    data, at = path.read_bytes(), 128
    if data[124:128] != b"\x00\x01IM":
        raise InputError(f"{path} is not in MATLAB's usual format. Save it with save(..., '-v7').")
    while at < len(data):
        kind, size = _TAG(data, at)
        element, at = data[at : at + 8 + size], at + 8 + size
        if kind == _COMPRESSED:
            element = zlib.decompressobj().decompress(element[8:], _MAX_BYTES)
        if _element(element, _element(element, 24)[2])[1] == name:
            return _matrix(element, 0, 0)[0]
    raise ValueError("no variable `fixations`")


def _element(data: bytes, at: int) -> tuple[int, bytes, int]:
    """A data element's type and content, and where the next one starts."""
    kind, size = _TAG(data, at)
    if kind >> 16:  # Up to four bytes are packed into the tag itself.
        return kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)], at + 8
    return kind, data[at + 8 : at + 8 + size], at + 8 + (size + 7 & ~7)


def _matrix(data: bytes, at: int, depth: int) -> tuple[Any, int]:
    """Numbers become an array, text a string, cells a list, and structures a list of dicts."""
    kind, size = _TAG(data, at)
    end = at + 8 + size
    if kind != _MATRIX or end > len(data) or depth > 16:
        raise ValueError(f"no array at byte {at}")
    if size < 48:
        return np.empty(0), end
    _, group, shape_bytes, rows, columns, name_bytes, kind, length = _PLAIN(data, at)
    if shape_bytes == 8 and not name_bytes and depth:
        count, at = rows * columns, at + 48
        if group > _CHAR and kind in _NUMBERS:
            return np.frombuffer(data, _NUMBERS[kind], count, at + 8), end
    else:
        _, shape, at = _element(data, at + 24)
        count, at = math.prod(np.frombuffer(shape, "<u4").tolist()), _element(data, at)[2]
    if count > size:
        raise ValueError(f"an array at byte {at} is larger than its data")
    items: list[Any] = []
    if group == _CELL:
        for _ in range(count):
            item, at = _matrix(data, at, depth + 1)
            items.append(item)
    elif group == _STRUCT:
        width = length & 0xFFFF
        width = width if kind == 0x40005 else int.from_bytes(_element(data, at)[1], "little")
        _, packed, at = _element(data, _element(data, at)[2])
        fields = [
            packed[i : i + width].rstrip(b"\0").decode() for i in range(0, len(packed), width)
        ]
        for _ in range(count):
            items.append(record := {})
            for field in fields:
                record[field], at = _matrix(data, at, depth + 1)
    else:
        kind, content, _ = _element(data, at)
        if group == _CHAR:
            return content.decode(_TEXT[kind]), end
        return np.frombuffer(content, _NUMBERS.get(kind, np.dtype("u1"))), end
    return items, end
