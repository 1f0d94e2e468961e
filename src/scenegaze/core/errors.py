"""Errors and findings. Each says what is wrong, where, and what would work."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

T = TypeVar("T")

_MOST_LISTED = 12


class InputError(ValueError):
    """Something that the user can mend. The command line prints it without a traceback."""


class Undefined(ValueError):
    """A value does not exist for this input. Tables hold null, with the message as the reason."""


@dataclass(frozen=True)
class Finding:
    """One thing that a check noticed in a study's data."""

    code: str
    severity: Literal["error", "warning", "note"]
    message: str
    source: str = ""


def raise_errors(findings: list[Finding]) -> None:
    """Raise one error that lists the findings that are errors, if there are any."""
    errors = [finding.message for finding in findings if finding.severity == "error"]
    if len(errors) > _MOST_LISTED:
        errors[_MOST_LISTED:] = [f"{len(errors) - _MOST_LISTED:,} more: see `scenegaze check`."]
    if errors:
        raise InputError("\n".join(errors))


def listing(names: Iterable[object], most: int = _MOST_LISTED) -> str:
    """Join names for a message, and count those past the first few."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggest(name: str, choices: Iterable[str]) -> str:
    """Write a sentence that offers the nearest spellings of `name`, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=3, cutoff=0.6)
    if nearest:
        return "Did you mean " + " or ".join(f'"{by_folded[near]}"' for near in nearest) + "?"
    return f"Choose from: {listing(by_folded.values())}." if by_folded else "There are none."


def choose(what: str, name: str, choices: Mapping[str, T]) -> T:
    """Look `name` up, or explain which kinds of `what` exist."""
    if name not in choices:
        raise InputError(f'There is no {what} "{name}". {suggest(name, choices)}')
    return choices[name]
