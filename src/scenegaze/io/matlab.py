"""MATLAB's ``.mat`` files."""

import zlib
from pathlib import Path

from scenegaze.core.errors import InputError
from scenegaze.core.map import Array


def read_mat(path: Path) -> dict[str, Array]:
    """Read a file's variables."""
    from scipy.io.matlab import MatReadError, loadmat

    try:
        variables = loadmat(path)
    except (
        MatReadError,
        NotImplementedError,
        OSError,
        ValueError,
        TypeError,
        IndexError,
        zlib.error,
    ) as error:
        raise InputError(
            f"{path} cannot be read as a MATLAB file ({error}). Save it with save(..., '-v7')."
        ) from None
    return {name: value for name, value in variables.items() if not name.startswith("__")}
