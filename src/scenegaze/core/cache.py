"""One cache on disk, shared by all runs. Losing an entry costs only time.

``SCENEGAZE_CACHE`` moves it, and ``SCENEGAZE_CACHE_GB`` sets its size limit; 0 turns it off.
"""

import hashlib
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import lru_cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from scenegaze.core.errors import InputError
from scenegaze.core.files import atomic_file
from scenegaze.core.map import Array

_DEFAULT_LIMIT_GB = 20.0
_ENTRY = re.compile(r"\.?[0-9a-f]{32}(\..*)?")


def folder() -> Path:
    return Path(os.environ.get("SCENEGAZE_CACHE") or platformdirs.user_cache_dir("scenegaze"))


def limit_bytes() -> int:
    setting = os.environ.get("SCENEGAZE_CACHE_GB", _DEFAULT_LIMIT_GB)
    try:
        return int(float(setting) * 1e9)
    except (ValueError, OverflowError):
        raise InputError(f'SCENEGAZE_CACHE_GB must be a number, not "{setting}".') from None


def digest(*parts: object) -> str:
    """Hash values by content: numbers, text, arrays, tables, and containers of those."""
    hasher = hashlib.sha256()
    for chunk in _chunks(parts):
        hasher.update(chunk)
    return hasher.hexdigest()[:32]


def _chunks(value: Any) -> Iterator[bytes]:
    yield type(value).__name__.encode()
    polars = sys.modules.get("polars")  # If it is not loaded, this is no table.
    if isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif polars and isinstance(value, polars.DataFrame):
        yield from _chunks((polars.__version__, value.columns, value.hash_rows().to_numpy()))
    elif isinstance(value, Mapping):
        yield from _chunks(list(value.items()))
    elif isinstance(value, list | tuple):
        yield b"%d" % len(value)
        for item in value:
            yield from _chunks(item)
    elif isinstance(value, partial):
        yield from _chunks((value.func, value.args, value.keywords))
    elif isinstance(getattr(value, "digest", None), str):
        yield from _chunks((getattr(value, "name", None), value.digest))
    elif is_dataclass(value):
        yield from _chunks([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, str | bytes | int | float | Path | np.generic | None):
        yield repr(value).encode()
    elif "<" not in getattr(value, "__qualname__", "<"):  # A module's function, not a closure.
        yield f"{value.__module__}.{value.__qualname__}".encode()
    else:
        raise TypeError(f"{value!r} cannot be part of a cache key")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@lru_cache(maxsize=1)
def code_digest() -> str:
    """A hash of this package's code, for results that depend on too much of it to version."""
    return digest([file_digest(path) for path in sorted(Path(__file__).parents[1].rglob("*.py"))])


def memo_bytes(key: str | None, compute: Callable[[], bytes]) -> bytes:
    """Return what is stored under `key`, a :func:`digest`, or compute and store it."""
    if key is None or limit_bytes() <= 0:
        return compute()
    path = folder() / "entries" / key[:2] / key
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:4] == _checksum(memoryview(stored)[4:]):
            with suppress(OSError):  # A read-only cache still serves.
                os.utime(path)
            return stored[4:]
    content = compute()
    with suppress(OSError):  # A full or read-only disk must not end the run.
        with atomic_file(path) as temporary:
            temporary.write_bytes(_checksum(content) + content)
        # Listing the cache is slow, so the key's own randomness picks the writes that do it:
        # on average one for each 2% of the limit, with nothing shared between processes.
        if int(key[-8:], 16) / 16**8 < 50 * len(content) / limit_bytes():
            prune(int(0.9 * limit_bytes()))
    return content


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def memo_arrays(key: str | None, compute: Callable[[], Mapping[str, Array]]) -> dict[str, Array]:
    """:func:`memo_bytes` for named arrays."""
    if key is None:
        return dict(compute())

    def encode() -> bytes:
        arrays, buffer = compute(), BytesIO()
        for array in (np.array(list(arrays), dtype=str), *arrays.values()):
            np.save(buffer, array, allow_pickle=False)
        return buffer.getvalue()

    stored = BytesIO(memo_bytes(key, encode))
    return {str(name): np.load(stored) for name in np.load(stored)}


def memo(key: str | None, compute: Callable[[], Array]) -> Array:
    """:func:`memo_bytes` for one array."""
    return memo_arrays(key, lambda: {"array": compute()})["array"]


def entries() -> list[tuple[float, int, Path]]:
    """Each entry's time of last use, size and path, oldest first."""
    found = []
    for path in folder().glob("entries/??/*"):
        with suppress(OSError):  # Another run may have just removed it.
            if _ENTRY.fullmatch(path.name):
                status = path.stat()
                found.append((status.st_mtime, status.st_size, path))
    return sorted(found)


def prune(to_bytes: int = 0) -> int:
    """Remove the least recently used entries, down to `to_bytes`. Return the bytes freed."""
    found = entries()
    excess, freed = sum(size for _, size, _ in found) - to_bytes, 0
    for _, size, path in found:
        if freed >= excess:
            break
        with suppress(OSError):
            path.unlink()
            freed += size
    return freed
