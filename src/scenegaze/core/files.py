"""Writing files so that an interruption leaves nothing half-made, and nobody's file is lost."""

import json
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from scenegaze.core.errors import InputError, listing

MANIFEST = ".scenegaze-files.json"
_SAMPLED_BYTES = 2**17

Owned = dict[str, list[str]]
"""For each file that a job made, the fingerprints that it may have."""


def _partial_name(name: str) -> str:
    return f".{name[:100]}.{secrets.token_hex(4)}.partial"


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(_partial_name(path.name))
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def results_folder(
    path: str | Path, *, job: str, writes: Iterable[str] = (), accumulate: bool = False
) -> Iterator[Path]:
    """Yield an empty folder, whose files move into `path` when the block ends without an error.

    A manifest in `path` lists the files that each job made. No other file is ever replaced or
    removed, and nor is one of those once somebody has changed it.

    Parameters
    ----------
    job
        The command's name. Its earlier files are removed; with `accumulate`, those in `writes`.
    writes
        Files known in advance, so that a clash is refused before the work and not after it.
    """
    path = Path(path).resolve()
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Name a folder for the results.")
    writes = list(writes)
    _refuse_clashes(path, job, writes)
    staging = (path if path.exists() else path.parent) / _partial_name(path.name)
    staging.mkdir(parents=True)
    try:
        yield staging
        _publish(staging, path, job, writes if accumulate else None)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _manifest(folder: Path) -> dict[str, Owned]:
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _write_manifest(folder: Path, files: dict[str, Owned]) -> None:
    with atomic_file(folder / MANIFEST) as temporary:
        temporary.write_text(json.dumps({"version": 1, "files": files}), encoding="utf-8")


def _fingerprint(path: Path) -> str:
    """The size, and a checksum: of a table or figure whole, of a large array at its two ends."""
    with path.open("rb") as file:
        size = path.stat().st_size
        if path.suffix != ".npy":
            return f"{size}:{zlib.crc32(file.read()):x}"
        head = file.read(_SAMPLED_BYTES)
        file.seek(max(0, size - _SAMPLED_BYTES))
        return f"{size}:{zlib.crc32(head + file.read()):x}"


def _is_ours(folder: Path, name: str, owned: Owned) -> bool:
    path = folder / name
    return name in owned and path.is_file() and _fingerprint(path) in owned[name]


def _refuse_clashes(folder: Path, job: str, names: Iterable[str]) -> None:
    owned = _manifest(folder).get(job, {})
    clashes = [n for n in names if (folder / n).exists() and not _is_ours(folder, n, owned)]
    if clashes:
        why = "changed since it was made" if clashes[0] in owned else f"not from `scenegaze {job}`"
        raise InputError(
            f"{folder} holds {listing(clashes, 3)}, {why}, which scenegaze will not overwrite. "
            "Move that away, or choose another folder."
        )


def _files_in(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def _publish(staging: Path, folder: Path, job: str, outdated: list[str] | None) -> None:
    """Move the files in, and remove the job's `outdated` earlier ones: by default, all."""
    made = {name: [_fingerprint(staging / name)] for name in _files_in(staging)}
    if not folder.exists():
        _write_manifest(staging, {job: made})
        staging.rename(folder)
        return
    _refuse_clashes(folder, job, made)
    manifest = _manifest(folder)
    earlier = manifest.get(job, {})
    # Both versions are claimed first, so the next run mends one that stopped among the renames.
    either = earlier | {name: new + earlier.get(name, []) for name, new in made.items()}
    _write_manifest(folder, manifest | {job: either})
    for name in made:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)
    for name in set(earlier if outdated is None else outdated).difference(made):
        if _is_ours(folder, name, earlier) and (folder / name).resolve().is_relative_to(folder):
            (folder / name).unlink()
        earlier.pop(name, None)
    _write_manifest(folder, manifest | {job: earlier | made})
