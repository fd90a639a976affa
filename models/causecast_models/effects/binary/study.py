"""A study, from the table to the estimate and the evidence for trusting it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Ints
from causecast_models.effects.binary.analysis import Analysis, analyse, check_method
from causecast_models.effects.binary.balance import judge_balance, measure_balance
from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.results import Findings, Interval, ScoreBin, Study
from causecast_models.effects.binary.sample import BinarySample, read_sample
from causecast_models.effects.inference import effective_size
from causecast_models.effects.sample import Reading
from causecast_models.errors import invalid_option
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion, silent
from causecast_models.sensitivity import e_value
from causecast_models.stats.influence import Estimates
from causecast_models.tables import Table

if TYPE_CHECKING:
    from causecast_models.graphs.stored import StoredGraph

SCORE_BINS = 25


def estimate_effect(
    table: Table,
    options: StudyOptions,
    progress: Progress = silent,
    graph: "StoredGraph | None" = None,
) -> Findings:
    check_method(options)
    progress("Reading the table", 0)
    adjustment = None
    if graph:
        from causecast_models.effects.binary.by_graph import adjust_by_graph

        options, adjustment = adjust_by_graph(table, options, graph)
    elif not options.covariates:
        raise invalid_option("covariates", "must be given, or a graph that chooses them")
    ids = table.identifiers(options.id_column) if options.id_column else None
    reading = read_sample(table, options)
    end = 0.4 if options.checks or options.by else 1
    analysis = analyse(reading.sample, options, portion(progress, 0.1, end))

    study = _describe_design(analysis, reading, options, len(table))
    if options.outcome:
        study = _add_effect(study, analysis)
    if options.checks or options.by:
        study = _add_checks(study, analysis, reading, options, portion(progress, end, 1))
    if graph:
        study = replace(study, adjustment=adjustment, warnings=(*study.warnings, *graph.caveats))
    return Findings(study, *_row_results(analysis, ids))


def _describe_design(
    analysis: Analysis, reading: Reading[BinarySample], options: StudyOptions, rows: int
) -> Study:
    sample, weights = analysis.sample, analysis.estimate.weights
    balance = measure_balance(sample, weights, options.estimand)
    controls, treated = (effective_size(weights * arm) for arm in sample.arms)
    return Study(
        treatment=options.treatment,
        treated_level=options.treated_level,
        outcome=options.outcome,
        method=options.method,
        estimand=options.estimand,
        variance=options.variance,
        level=analysis.level,
        treated_rows=int(sample.treated.sum()),
        control_rows=int((~sample.treated).sum()),
        dropped_rows=rows - len(reading.sample.rows),
        trimmed_rows=len(reading.sample.rows) - len(sample.rows),
        unmatched_rows=analysis.unmatched_rows,
        unused_rows=int(np.sum(weights == 0)),
        effective_treated_rows=treated,
        effective_control_rows=controls,
        unsupported_share=analysis.unsupported_share,
        balance=balance,
        overlap=_score_bins(analysis),
        warnings=(*judge_balance(balance, min(controls, treated)), *analysis.notes, *reading.notes),
    )


def _score_bins(analysis: Analysis) -> tuple[ScoreBin, ...]:
    scores = analysis.propensity.scores
    top = np.ceil(scores.max() * 20) / 20
    bins = np.minimum(scores * (SCORE_BINS / top), SCORE_BINS - 1).astype(np.int8)
    counts = np.bincount(2 * bins + analysis.sample.treated, minlength=2 * SCORE_BINS).reshape(
        -1, 2
    )
    edges = np.linspace(0, top, SCORE_BINS + 1).tolist()
    return tuple(ScoreBin(*edges[n : n + 2], *pair) for n, pair in enumerate(counts.tolist()))


def _add_effect(study: Study, analysis: Analysis) -> Study:
    sample, means = analysis.sample, analysis.means.values
    control, treated = (
        np.average(sample.outcome, weights=sample.sampling * arm) for arm in sample.arms
    )
    risk_ratio, odds_ratio = _ratios(analysis)
    point, limit = _e_values(analysis, risk_ratio)
    return replace(
        study,
        e_value=point,
        e_value_ci=limit,
        estimate=analysis.effect,
        std_error=analysis.std_error,
        p_value=analysis.p_value,
        ci_low=analysis.effect - analysis.half_width,
        ci_high=analysis.effect + analysis.half_width,
        naive=float(treated - control),
        treated_mean=float(means[1]),
        control_mean=float(means[0]),
        risk_ratio=risk_ratio,
        odds_ratio=odds_ratio,
    )


def _ratios(analysis: Analysis) -> tuple[Interval | None, Interval | None]:
    """The risk ratio and the marginal odds ratio, by the delta method on their logarithms."""
    risks = analysis.means
    if not (analysis.sample.has_binary_outcome and np.abs(risks.values - 0.5).max() < 0.5 - 1e-9):
        return None, None

    def ratio(logs: Estimates) -> Interval:
        contrast = logs.against("control")
        value, margin = contrast.values[0], min(contrast.margins(analysis.level)[0], 100)
        return Interval(*np.exp([value, value - margin, value + margin]).tolist())

    return ratio(risks.log()), ratio(risks.logit())


def _e_values(analysis: Analysis, ratio: Interval | None) -> tuple[float | None, float | None]:
    """For the estimate, and for the end of its interval that is nearer to no effect.

    A continuous outcome's standardised effect d stands for a risk ratio of exp(0.91 d)
    (VanderWeele and Ding 2017).
    """
    if analysis.sample.has_binary_outcome:
        if ratio is None:
            return None, None
        return e_value(ratio.estimate), e_value(float(np.clip(1, ratio.ci_low, ratio.ci_high)))
    sizes = abs(analysis.effect), max(abs(analysis.effect) - analysis.half_width, 0)
    point, limit = (
        e_value(float(np.exp(min(0.91 * size / analysis.sample.outcome.std(ddof=1), 100))))
        for size in sizes
    )
    return point, limit


def _add_checks(
    study: Study,
    analysis: Analysis,
    reading: Reading[BinarySample],
    options: StudyOptions,
    progress: Progress,
) -> Study:
    # These need scipy, which a plain study should not wait for.
    from causecast_models.effects.binary import checks

    if "rosenbaum" in options.checks:
        study = replace(
            study, rosenbaum=checks.rosenbaum(analysis, options, portion(progress, 0, 0.1))
        )
    if "placebo" in options.checks:
        fake = checks.placebo(analysis, options, portion(progress, 0.1, 0.3))
        study = replace(study, placebo=fake)
        if fake.ci_low is not None and fake.ci_high is not None and fake.ci_low * fake.ci_high > 0:
            message = f"A treatment that does nothing shows an effect of {fake.estimate:.3g}."
            study = replace(study, warnings=(*study.warnings, Note("PLACEBO_FAILED", message)))
    if "methods" in options.checks:
        study = replace(
            study, methods=checks.methods(reading.sample, options, portion(progress, 0.3, 0.7))
        )
    if options.by:
        groups = reading.table.labels(options.by)
        found, p_value = checks.subgroups(
            reading.sample, groups, options, portion(progress, 0.7, 1)
        )
        study = replace(study, subgroups=found, subgroup_p_value=p_value)
    return study


def _row_results(
    analysis: Analysis, ids: pa.ChunkedArray | None
) -> tuple[pa.Table, pa.Table | None]:
    sample, estimate = analysis.sample, analysis.estimate

    def name(rows: Ints) -> Ints | pa.ChunkedArray:
        return rows + 1 if ids is None else ids.take(rows)

    key = "row" if ids is None else "id"
    columns = {"treated": sample.treated, "propensity": analysis.propensity.scores}
    rows = pa.table({key: name(sample.rows), **columns, "weight": estimate.weights})
    if estimate.matching is None or (pairs := estimate.matching.pairs()) is None:
        return rows, None
    ends = {key: name(sample.rows[pairs.rows]), f"match_{key}": name(sample.rows[pairs.matches])}
    return rows, pa.table({**ends, "share": pairs.shares})
