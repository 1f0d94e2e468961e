"""A study file in, a study out."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from scenegaze.core.geometry import Geometry
from scenegaze.core.images import IMAGE_SUFFIXES, files_by_stem, fold, image_size
from scenegaze.core.stimulus import Stimulus
from scenegaze.core.study import Study
from scenegaze.io.osie import read_osie
from scenegaze.io.study_file import read_study_file
from scenegaze.io.tables import Column, read_table
from scenegaze.models.external import MapFolder

_FIXATIONS = (
    Column("observer"),
    Column("stimulus"),
    Column("x", "number"),
    Column("y", "number"),
    Column("duration_ms", "number", required=False),
    Column("onset_ms", "number", required=False),
)
_STIMULI = (
    Column("stimulus"),
    *(Column(name, "number", required=False) for name in ("width", "height", "px_per_deg")),
    *(Column(name, required=False) for name in ("scene", "condition")),
)


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def load(path: str | Path) -> Study:
    """Read a study file and all that it names."""
    path = Path(path).absolute()
    settings, root = read_study_file(path), path.parent
    files = files_by_stem(root / settings.stimuli) if settings.stimuli else {}
    rows = {}
    if settings.stimulus_table:
        table = read_table(root / settings.stimulus_table, _STIMULI)
        rows = {_stem(row["stimulus"]): row for row in table.iter_rows(named=True)}
    stimuli = []
    for name in dict.fromkeys([*rows, *files]):
        row, file = rows.get(name, {}), files.get(name)
        width, height = image_size(file) if file else (int(row["width"]), int(row["height"]))
        geometry = Geometry(row.get("px_per_deg") or settings.px_per_deg)
        scene, condition = row.get("scene") or "", row.get("condition")
        stimuli.append(Stimulus(name, width, height, geometry, file, scene, condition))
    source = root / settings.fixations
    if source.suffix == ".mat":
        fixations = read_osie(source)
    else:
        fixations = read_table(source, _FIXATIONS, keep_others=True).drop("line")
    known = {fold(s.name): s.name for s in stimuli}
    names = {name: known.get(fold(_stem(name)), name) for name in fixations["stimulus"].unique()}
    fixations = fixations.with_columns(pl.col("stimulus").replace_strict(names))
    return replace(
        Study.build(stimuli, fixations, initial_fixation=settings.initial_fixation),
        name=settings.name or root.name,
        path=path,
        predictors={name: MapFolder(root / folder) for name, folder in settings.maps.items()},
        reference=settings.reference,
        simulated=settings.simulated,
    )
