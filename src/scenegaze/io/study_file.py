"""The study file's keys."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError

from scenegaze.core.errors import InputError, suggest


class StudyFile(BaseModel):
    """The settings of a study. Paths are relative to the file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Literal[1] = 1
    name: str | None = None
    simulated: bool = False
    stimuli: Path | None = None
    stimulus_table: Path | None = None
    fixations: Path
    px_per_deg: PositiveFloat
    initial_fixation: Literal["drop", "keep"] | None = None
    reference: str | None = None
    maps: dict[str, Path] = {}


def read_study_file(path: Path) -> StudyFile:
    try:
        return StudyFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise InputError(
            f"{path}: {key}: {problem['msg']}. {suggest(key, StudyFile.model_fields)}"
        ) from None
