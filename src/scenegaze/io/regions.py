"""Regions from a table of boxes, from mask pictures, and from Data Viewer's ``.ias`` files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scenegaze.core.errors import InputError, listing, suggest
from scenegaze.core.geometry import Placement
from scenegaze.core.images import IMAGE_SUFFIXES, files_by_stem, fold, image_size
from scenegaze.core.region import Region
from scenegaze.core.stimulus import Stimulus
from scenegaze.io.tables import Column, read_table
from scenegaze.io.text import read_text, refuse_large
from scenegaze.io.trackers.common import stimulus_stem

_SUFFIXES = (".ias", *IMAGE_SUFFIXES)
_MAX_IAS_BYTES = 10**7
# Corners come as x0, x1 or as x1, x2, so each edge tries the name that settles it first.
_ALIASES = {
    "left": ("x_min", "start_x", "x0", "x1"),
    "top": ("y_min", "start_y", "y0", "y1"),
    "right": ("x_max", "end_x", "x2", "x1"),
    "bottom": ("y_max", "end_y", "y2", "y1"),
    "center_x": ("centre_x", "x_center", "x_centre"),
    "center_y": ("centre_y", "y_center", "y_centre"),
    "width": ("w",),
    "height": ("h",),
}
_COLUMNS = (
    Column("stimulus", required=False, aliases=("image",)),
    *(Column(name, required=False) for name in ("scene", "condition", "shape", "file", "label")),
    *(Column(name, "number", False, aliases) for name, aliases in _ALIASES.items()),
)
_BOXES = {"box": Region.box, "rectangle": Region.box, "ellipse": Region.ellipse}
_NUMBER = r"[-+]?\d+(?:\.\d*)?"
_IAS_LINE = re.compile(
    rf"(?:{_NUMBER}\s+){{0,2}}(?P<shape>rectangle|ellipse|freehand)\s+(?P<id>\S+)\s+(?P<rest>.*)",
    re.IGNORECASE,
)
_IAS_CORNERS = re.compile(rf"(?:{_NUMBER}(?:\s+|$)){{4}}")
_IAS_VERTICES = re.compile(rf"(?:{_NUMBER},\s*{_NUMBER}(?:\s+|$))+")


def with_regions(
    stimuli: Sequence[Stimulus],
    source: Path,
    *,
    label: str | None = None,
    placements: Mapping[str, Placement] | None = None,
) -> list[Stimulus]:
    """Give the stimuli their regions.

    Parameters
    ----------
    source
        A table with a row for each region, or a folder of masks and ``.ias`` files. Either names
        a stimulus, or a scene and so all its versions.
    label
        Keep only the regions with this label, and those that have none.
    placements
        Where each stimulus lay on the screen, which ``.ias`` files need.
    """
    reader = _Reader(stimuli, placements or {})
    found = list(reader.folder(source) if source.is_dir() else reader.table(source))
    if label is not None:
        labels = dict.fromkeys(region.label for _, region in found if region.label)
        if fold(label) not in map(fold, labels):
            raise InputError(f'{source} has no region labelled "{label}". {suggest(label, labels)}')
        found = [row for row in found if fold(row[1].label) in ("", fold(label))]
    regions: dict[str, list[Region]] = {stimulus.name: [] for stimulus in stimuli}
    for name, region in found:
        regions[name].append(region)
    return [replace(stimulus, regions=tuple(regions[stimulus.name])) for stimulus in stimuli]


def read_ias(path: Path, placement: Placement) -> list[Region]:
    """Read static interest areas, and move them from the screen onto an image placed like this."""
    refuse_large(path, _MAX_IAS_BYTES, "Keep only the interest areas that you need.")
    regions: dict[str, Region] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        area = _IAS_LINE.fullmatch(line.strip())
        heading = not regions and not re.search(r"\s\d+\s", line)
        if heading or not line.strip() or line.lstrip().startswith("#"):
            continue
        shape = area["shape"].lower() if area else ""
        pattern = _IAS_VERTICES if shape == "freehand" else _IAS_CORNERS
        coordinates = area and pattern.match(area["rest"])
        if not (area and coordinates):
            raise InputError(
                f'{path}, line {number}: "{line.strip()[:60]}" is no interest area. Write a shape, '
                "an id and the coordinates, as in: RECTANGLE 1 100 80 260 200 label"
            )
        on_screen = np.array(re.findall(_NUMBER, coordinates[0]), float).reshape(-1, 2).T
        points = np.column_stack(placement.to_image(*on_screen))
        label = area["rest"][coordinates.end() :].split("\t")[0].strip()
        try:
            if shape == "freehand":
                region = Region.polygon(points.tolist(), label)
            else:
                (left, top), (right, bottom) = np.sort(points, axis=0).tolist()
                region = _BOXES[shape](left, top, right, bottom, label)
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        if regions.setdefault(area["id"], region) != region:
            raise InputError(
                f"{path}, line {number}: interest area {area['id']} was already given another "
                "place. Moving areas cannot be used; give each static one its own id."
            )
    if not regions:
        raise InputError(f"{path} has no RECTANGLE, ELLIPSE or FREEHAND line. Export it again.")
    return list(regions.values())


class _Reader:
    def __init__(self, stimuli: Sequence[Stimulus], placements: Mapping[str, Placement]) -> None:
        self._placements = placements
        self._stimuli = {fold(stimulus.name): [stimulus] for stimulus in stimuli}
        self._scenes: dict[str, list[Stimulus]] = {}
        for stimulus in stimuli:
            self._scenes.setdefault(fold(stimulus.scene), []).append(stimulus)

    def folder(self, folder: Path) -> Iterator[tuple[str, Region]]:
        files = files_by_stem(folder, _SUFFIXES)
        owners = {
            path: self._stimuli.get(fold(stem)) or self._scenes.get(fold(stem), [])
            for stem, path in files.items()
        }
        if not any(owners.values()):
            raise InputError(
                f"{folder} holds no mask or .ias file that is named like a stimulus or a scene "
                f"({listing((s[0].name for s in self._stimuli.values()), 3)}). Rename the files, "
                "or list them in a table with the columns stimulus and file."
            )
        for path, stimuli in owners.items():
            for stimulus in stimuli:
                yield from ((stimulus.name, region) for region in self._file(path, stimulus))

    def table(self, path: Path) -> Iterator[tuple[str, Region]]:
        for row in read_table(path, _COLUMNS).iter_rows(named=True):
            cells = {name: value for name, value in row.items() if value is not None}
            try:
                for stimulus in self._named(cells):
                    if "file" in cells:
                        file = path.parent / cells["file"].replace("\\", "/")
                        regions = self._file(file, stimulus, cells.get("label"))
                    else:
                        regions = [_box(cells, stimulus)]
                    yield from ((stimulus.name, region) for region in regions)
            except InputError as error:
                raise InputError(f"{path}, line {row['line']}: {error}") from None

    def _named(self, cells: Mapping[str, Any]) -> list[Stimulus]:
        kind = next((kind for kind in ("stimulus", "scene") if kind in cells), None)
        if kind is None:
            raise InputError('The row names no image. Give it a "stimulus" or a "scene".')
        name, known = cells[kind], self._stimuli if kind == "stimulus" else self._scenes
        stem = stimulus_stem(name)
        found = known.get(fold(name)) or known.get(fold(stem))
        if not found:
            names = (s[0].name if kind == "stimulus" else s[0].scene for s in known.values())
            raise InputError(f'There is no {kind} "{name}". {suggest(stem, names)}')
        if kind == "scene" and "condition" in cells:
            wanted, conditions = cells["condition"], [s.condition or "" for s in found]
            found = [s for s in found if fold(s.condition or "") == fold(wanted)]
            if not found:
                raise InputError(
                    f'"{name}" has no condition "{wanted}". {suggest(wanted, conditions)}'
                )
        return found

    def _file(self, path: Path, stimulus: Stimulus, label: str | None = None) -> list[Region]:
        if not path.is_file():
            raise InputError(f"{path} does not exist. Check the path.")
        if path.suffix.lower() != ".ias":
            if (size := image_size(path)) != (stimulus.width, stimulus.height):
                raise InputError(
                    f'The mask {path} is {size[0]}×{size[1]} pixels, but "{stimulus.name}" is '
                    f"{stimulus.width}×{stimulus.height}. Save it at the image's size."
                )
            return [Region.from_mask(path, label or "")]
        if stimulus.name not in self._placements:
            raise InputError(
                f"{path} is in screen pixels, and the study does not say where its images lay. "
                "In the study file, give screen.width_px, screen.height_px and screen.placement."
            )
        regions = read_ias(path, self._placements[stimulus.name])
        return [region for region in regions if label is None or fold(region.label) == fold(label)]


def _box(cells: Mapping[str, Any], stimulus: Stimulus) -> Region:
    shape = cells.get("shape", "box")
    if shape.lower() not in _BOXES:
        raise InputError(f'There is no shape "{shape}". {suggest(shape, _BOXES)}')
    left, right = _edges(cells, "left", "right", "center_x", "width")
    top, bottom = _edges(cells, "top", "bottom", "center_y", "height")
    region = _BOXES[shape.lower()](left, top, right, bottom, cells.get("label", ""))
    if right <= 1 or bottom <= 1 or left >= stimulus.width or top >= stimulus.height:
        raise InputError(
            f"The region from ({left:g}, {top:g}) to ({right:g}, {bottom:g}) misses the "
            f'{stimulus.width}×{stimulus.height} image "{stimulus.name}". Give it in image pixels '
            "from the top-left corner."
        )
    return region


def _edges(
    cells: Mapping[str, Any], start: str, end: str, center: str, length: str
) -> tuple[float, float]:
    if start in cells and end in cells and cells[start] != cells[end]:
        return cells[start], cells[end]
    if length in cells and (start in cells or center in cells):
        first = cells.get(start, cells.get(center, 0) - cells[length] / 2)
        return first, first + cells[length]
    raise InputError(
        f'A box needs "{start}" and a greater "{end}", or "{length}" with "{start}" or '
        f'"{center}". A bare x or y could be either, so rename such a column. For a mask or an '
        '.ias file, fill in "file".'
    )
