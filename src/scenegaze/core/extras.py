"""Whether the ``deep`` extra is there, found out without importing it."""

import importlib.util

from scenegaze.core.errors import InputError


def deep_is_installed() -> bool:
    return all(importlib.util.find_spec(name) for name in ("torch", "safetensors"))


def require_deep(what: str) -> None:
    if not deep_is_installed():
        raise InputError(
            f'{what} needs PyTorch. In the scenegaze folder, install it with: pip install ".[deep]"'
        )
