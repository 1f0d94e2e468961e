"""Trained weights on disk: one safetensors file with a versioned JSON header. Loads no torch."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from scenegaze.core import Array, InputError, cache
from scenegaze.learned.folds import Folds

FORMAT = 1
WEIGHTS_FILE = "weights.safetensors"
"""The name of the weights in a folder that training made."""

_SHIPPED = Path(__file__).parent / "weights"


@dataclass(frozen=True, eq=False)
class Weights:
    """A trained model.

    Attributes
    ----------
    header
        One entry for each part of the model, such as ``"density"``, that says how it was made.
    arrays
        Named with dots, the part first.
    digest
        A hash of the file that they were read from.
    """

    header: dict[str, Any]
    arrays: dict[str, Array] = field(repr=False)
    digest: str = ""

    def under(self, prefix: str) -> dict[str, Array]:
        """Return the arrays whose names begin with `prefix` and a dot, named by the rest."""
        return {
            name.removeprefix(f"{prefix}."): values
            for name, values in self.arrays.items()
            if name.startswith(f"{prefix}.")
        }

    def folds(self, part: str) -> Folds:
        """Return the images that a part was trained on."""
        return Folds(**self.under(f"{part}.folds"))

    def write(self, path: Path) -> None:
        header = json.dumps({"format": FORMAT, "parts": self.header})
        path.write_bytes(save(self.arrays, metadata={"scenegaze": header}))


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The reverse of `Weights.under`."""
    return {f"{prefix}.{name}": values for name, values in arrays.items()}


def locate(model: str | Path) -> Path:
    """Return the weights file of a shipped model's name, a training's folder, or a file."""
    shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.safetensors"))}
    if isinstance(model, str) and model.lower() in shipped:
        return shipped[model.lower()]
    path = Path(model) / WEIGHTS_FILE if Path(model).is_dir() else Path(model)
    if not path.is_file():
        raise InputError(
            f"There are no trained weights at {path}. Name a folder that `scenegaze train` made, "
            f"or one of: {', '.join(shipped)}."
        )
    return path.absolute()


def read_weights(model: str | Path) -> Weights:
    """Read the weights that `locate` finds, once in each process unless the file changes."""
    path = locate(model)
    status = path.stat()
    return _read(path, (status.st_mtime_ns, status.st_size))


def read_density_weights(model: str | Path) -> Weights:
    """`read_weights`, for a model that must predict maps."""
    weights = read_weights(model)
    if "density" not in weights.header:
        raise InputError(
            f"{model} predicts no fixation maps. Name a model that does, such as scenegaze."
        )
    return weights


@lru_cache(maxsize=8)
def _read(path: Path, _stamp: tuple[int, int]) -> Weights:
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["scenegaze"])
            if header["format"] > FORMAT:
                raise InputError(
                    f"{path} was made by a newer scenegaze (weights format {header['format']}; "
                    f"this one reads up to {FORMAT}). Upgrade scenegaze."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return Weights(header["parts"], arrays, cache.file_digest(path))
    except (SafetensorError, KeyError, json.JSONDecodeError):
        raise InputError(
            f"{path} is damaged, or was not made by `scenegaze train`. Copy it or train it again."
        ) from None
