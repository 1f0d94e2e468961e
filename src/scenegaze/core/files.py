"""Writing files so that an interruption leaves nothing half-made, and nobody's file is lost."""

import json
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scenegaze.core.errors import InputError, listing

MANIFEST = ".scenegaze-files.json"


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

    A manifest in `path` lists the files that each job made. No other file is ever replaced.

    Parameters
    ----------
    job
        The command's name. Its earlier files are removed, unless `accumulate` is set.
    writes
        Files known in advance, so that a clash is refused before the work and not after it.
    """
    path = Path(path).resolve()
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Name a folder for the results.")
    _refuse_clashes(path, job, writes)
    staging = (path if path.exists() else path.parent) / _partial_name(path.name)
    staging.mkdir(parents=True)
    try:
        yield staging
        _publish(staging, path, job, accumulate)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _manifest(folder: Path) -> dict[str, list[str]]:
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _write_manifest(folder: Path, files: dict[str, list[str]]) -> None:
    with atomic_file(folder / MANIFEST) as temporary:
        temporary.write_text(json.dumps({"version": 1, "files": files}), encoding="utf-8")


def _refuse_clashes(folder: Path, job: str, names: Iterable[str]) -> None:
    ours = set(_manifest(folder).get(job, ()))
    clashes = [name for name in names if name not in ours and (folder / name).exists()]
    if clashes:
        raise InputError(
            f"{folder} holds {listing(clashes, 3)}, which `scenegaze {job}` did not make and "
            "will not overwrite. Move that away, or choose another folder."
        )


def _files_in(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def _publish(staging: Path, folder: Path, job: str, accumulate: bool) -> None:
    made = _files_in(staging)
    if not folder.exists():
        _write_manifest(staging, {job: made})
        staging.rename(folder)
        return
    _refuse_clashes(folder, job, made)
    manifest = _manifest(folder)
    earlier = set(manifest.get(job, ()))
    # Claimed first, so that a run stopped among these renames is mended by the next one.
    _write_manifest(folder, manifest | {job: sorted(earlier | set(made))})
    for name in made:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)
    if not accumulate:
        for name in earlier.difference(made).intersection(_files_in(folder)):
            with suppress(FileNotFoundError):
                (folder / name).unlink()
        _write_manifest(folder, manifest | {job: made})
