"""A study in, a results folder out."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from scenegaze.analyses.ceiling import ceiling, explained, observer_curve
from scenegaze.analyses.compare import COMPARISON, compare, unique_variance
from scenegaze.analyses.evaluate import Evaluation, evaluate
from scenegaze.analyses.modes import ModeSettings
from scenegaze.analyses.score import SCHEMA, summarize
from scenegaze.core.errors import Finding, InputError, Undefined, listing
from scenegaze.core.extras import deep_is_installed
from scenegaze.core.files import results_folder
from scenegaze.core.predictor import Predictor
from scenegaze.core.study import Study
from scenegaze.metrics.protocols import Protocol, get_protocol
from scenegaze.models.registry import MODELS, Models, get_model, get_models
from scenegaze.pipeline.check import checked
from scenegaze.pipeline.meaning import meaning_sections
from scenegaze.pipeline.modes import modes_section
from scenegaze.pipeline.regions import regions_section
from scenegaze.report import ceiling as ceiling_report
from scenegaze.report import comparison, data
from scenegaze.report.blocks import Section
from scenegaze.report.page import Report, write_report
from scenegaze.report.robustness import robustness_section
from scenegaze.report.unique_variance import unique_variance_section

CLASSIC = ("gbvs", "aws", "itti-koch")
LEARNED = ("icf", "deepgaze2-vgg16", "scenegaze")
_ALWAYS_WRITTEN = (
    "report.html",
    "tables/scores.csv",
    "tables/comparisons.csv",
    "tables/focalness.csv",
)


def run(
    study: Study | str | Path,
    out: str | Path,
    models: "Models | None" = None,
    *,
    reference: str | None = None,
    protocol: str | Protocol = "benchmark",
    weight_by_duration: bool = False,
    seed: int = 0,
    jobs: int | None = None,
) -> Report:
    """Run every analysis that the study allows, and write ``report.html``, tables and figures.

    Finished images are cached, so an interrupted run goes on where it stopped. Nothing appears
    in `out` until all is done, and no file that an earlier run did not make is replaced.

    Parameters
    ----------
    models
        Compared beside the predictors of the study file. By default GBVS, AWS, Itti-Koch and,
        with the ``deep`` extra, the learned models.
    reference
        The predictor that the others are tested against; by default the study file's.
    protocol
        That of the primary analysis.
    """
    protocol = get_protocol(protocol)
    with results_folder(out, job="run", writes=_ALWAYS_WRITTEN) as folder:
        study = checked(study, jobs)
        reference = reference or study.reference
        predictors, notes = _predictors(study, models, reference, jobs)
        settings = ModeSettings(seed=seed)
        evaluation = None
        if predictors:
            evaluation = evaluate(
                settings.label(study),
                predictors,
                reference=reference,
                protocol=protocol,
                by="mode",
                weight_by_duration=weight_by_duration,
                jobs=jobs,
            )
        left_out = evaluation.left_out if evaluation else {}
        sections = [data.data_section(study, [*study.findings, *notes], left_out)]
        if evaluation:
            sections += _comparison_sections(study, evaluation, seed, jobs)
        sections += meaning_sections(study)
        if len(study.conditions) > 1:
            weighted = weight_by_duration
            sections.append(
                regions_section(
                    study, predictors, protocol, weight_by_duration=weighted, seed=seed, jobs=jobs
                )
            )
        sections.append(
            modes_section(study, settings, scores=evaluation.group_scores if evaluation else None)
        )
        if evaluation:
            sections.append(data.gallery_section(evaluation, study.simulated))
        sections.append(_empty_tables(sections))
        found = write_report(folder, study.name, study.summary(), sections, jobs=jobs)
    return Report(Path(out), found, tuple(note.message for note in notes))


def _empty_tables(sections: list[Section]) -> Section:
    """Headers alone for the tables that programs rely on and this study cannot fill."""
    columns = {"scores": ["stimulus", *SCHEMA], "comparisons": ["metric", *COMPARISON]}
    made = {name for section in sections for name in section.tables}
    empty = {name: pl.DataFrame(schema=columns[name]) for name in columns if name not in made}
    return Section("", [], tables=empty)


def _predictors(
    study: Study, models: "Models | None", reference: str | None, jobs: int | None
) -> tuple[dict[str, Predictor], list[Finding]]:
    """The study's own predictors and the models, with a note on any default that is missing."""
    chosen, notes = dict(study.predictors), []
    first_image = next((s for s in study.stimuli.values() if s.has_pixels), None)
    if models is not None:
        for name, predictor in get_models(models, study.predictors).items():
            if chosen.setdefault(name, predictor) is not predictor:
                raise InputError(
                    f'The study has a predictor "{name}" of its own. Give the other one a label, '
                    f"as in --model other={name}."
                )
    elif first_image is None:
        notes.append("No model was run, since the study has no image files.")
    else:
        chosen |= get_models(CLASSIC, study.predictors)
        if not deep_is_installed():
            notes.append(
                f"The learned models ({listing(LEARNED)}) were left out, since PyTorch is not "
                'installed. To add them: pip install ".[deep]"'
            )
        for name in LEARNED if deep_is_installed() else ():
            try:  # A backbone that cannot be downloaded should not cost the whole run.
                predictor = get_model(name, study.predictors)
                predictor.precompute(first_image, jobs)
                chosen[name] = predictor
            except InputError as error:
                notes.append(f"The model {name} was left out. {error}")
    if reference in MODELS and reference not in chosen:
        chosen[reference] = get_model(reference)
    return chosen, [Finding("model-left-out", "note", note) for note in notes]


def _comparison_sections(
    study: Study, evaluation: Evaluation, seed: int, jobs: int | None
) -> Iterator[Section]:
    summary = summarize(evaluation.scores)
    if len(evaluation.predictors) == 1:
        yield comparison.comparison_section(evaluation, None, summary, seed)
    else:
        comparisons = compare(evaluation.tested_scores, evaluation.reference, seed=seed)
        yield comparison.comparison_section(evaluation, comparisons, summary, seed)
        unique = unique_variance(evaluation.semipartials)
        yield unique_variance_section(evaluation, unique)
        yield robustness_section(comparisons, unique)
    try:
        gold = ceiling(study, weight_by_duration=evaluation.weighted, jobs=jobs)
    except Undefined as reason:
        yield Section(ceiling_report.TITLE, [f"This cannot be measured here: {reason}."])
    else:
        shares, curve = explained(evaluation.scores, gold), observer_curve(study, seed=seed)
        yield ceiling_report.ceiling_section(evaluation, gold, shares, curve, study.simulated)
