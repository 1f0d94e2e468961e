"""The critical regions of a study, as a section of its report or as a report of their own."""

from pathlib import Path

from scenegaze.analyses.regions import critical_regions
from scenegaze.core.errors import Undefined
from scenegaze.core.files import results_folder
from scenegaze.core.study import Study
from scenegaze.metrics.protocols import Protocol
from scenegaze.models.registry import Models
from scenegaze.pipeline.check import checked
from scenegaze.report import regions as report
from scenegaze.report.blocks import Section
from scenegaze.report.page import Report, write_report


def regions_section(
    study: Study,
    models: "Models | None" = None,
    protocol: str | Protocol = "benchmark",
    *,
    extent: str = "union",
    weight_by_duration: bool = False,
    seed: int = 0,
    jobs: int | None = None,
) -> Section:
    """Run :func:`scenegaze.critical_regions`. If the study does not allow it, say why."""
    try:
        results = critical_regions(
            study,
            models,
            protocol=protocol,
            extent=extent,
            weight_by_duration=weight_by_duration,
            jobs=jobs,
        )
    except Undefined as reason:
        return Section(report.TITLE, [str(reason)])
    return report.section(results, seed=seed)


def report_regions(
    study: Study,
    out: str | Path,
    models: "Models | None" = None,
    *,
    protocol: str | Protocol = "benchmark",
    extent: str = "union",
    seed: int = 0,
    jobs: int | None = None,
) -> Report:
    """Run :func:`scenegaze.critical_regions`, and write its report, figures and tables."""
    with results_folder(out, job="regions", writes=["report.html"]) as folder:
        noticed = checked(study).findings
        warnings = [f"Warning: {found.message}" for found in noticed if found.severity != "note"]
        results = critical_regions(study, models, protocol=protocol, extent=extent, jobs=jobs)
        sections = [report.section(results, seed=seed), Section("Data", [], warnings)]
        findings = write_report(folder, study.name, study.summary(), sections, jobs=jobs)
    return Report(Path(out), findings)
