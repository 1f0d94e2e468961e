"""The critical regions of a study, as a section of its report."""

from scenegaze.analyses.regions import critical_regions
from scenegaze.core.errors import Undefined
from scenegaze.core.study import Study
from scenegaze.metrics.protocols import Protocol
from scenegaze.models.registry import Models
from scenegaze.report import regions as report
from scenegaze.report.blocks import Section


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
