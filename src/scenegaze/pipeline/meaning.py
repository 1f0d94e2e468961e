"""Meaning maps in a study."""

from dataclasses import replace
from pathlib import Path

from scenegaze.core.files import results_folder
from scenegaze.meaning.building import MeaningMaps


def save_report(maps: MeaningMaps, out: str | Path) -> None:
    """Write ``report.html`` and ``figures/``, on how these maps were made, to the folder `out`."""
    from scenegaze.report.meaning import meaning_section
    from scenegaze.report.page import write_report

    section = replace(meaning_section(maps), tables={})  # They are saved with the maps.
    with results_folder(out, job="meaning --report", writes=["report.html"]) as folder:
        write_report(
            folder,
            "Meaning maps",
            f"Images: {len(maps.stimuli):,}, with {maps.description}",
            [section],
        )
