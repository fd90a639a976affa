"""A study, from the table to the estimate and the evidence for trusting it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Floats
from causecast_models.effects.binary.analysis import Analysis, analyse, check_method
from causecast_models.effects.binary.balance import judge_balance, measure_balance
from causecast_models.effects.binary.checks import Checks
from causecast_models.effects.binary.effect import Effect, EffectPool
from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.other_designs import pointing_to_other_designs
from causecast_models.effects.binary.pooling import RowPool, average, usual_notes
from causecast_models.effects.binary.results import Findings, Interval, ScoreBin, Study
from causecast_models.effects.binary.sample import BinarySample, read_sample, select_columns
from causecast_models.effects.binary.trials import check_randomization, judge_randomization
from causecast_models.effects.inference import effective_size
from causecast_models.effects.sample import Selection
from causecast_models.errors import invalid_option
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
    elif not (options.covariates or options.randomized):
        complaint = "must be given, or a graph that chooses them; for a trial, say randomized=True"
        raise invalid_option("covariates", complaint)
    ids = table.identifiers(options.id_column) if options.id_column else None
    # In a trial, marking a covariate's gaps costs no bias (Zhao and Ding 2024).
    selection = select_columns(table, options, fill="indicator" if options.randomized else "")
    found = _study(selection, options, len(table), portion(progress, 0.1, 1))
    study = found.study
    if graph:
        study = replace(study, adjustment=adjustment, warnings=(*study.warnings, *graph.caveats))
    matches = None if found.matches is None else _name_rows(found.matches, ids)
    return Findings(study, _name_rows(found.rows, ids), matches)


def _study(selection: Selection, options: StudyOptions, rows: int, progress: Progress) -> Findings:
    """Analyses the table, or each of its imputations in turn, and pools what they give."""
    count, end = selection.audit.imputations, 0.35 if options.checks or options.by else 1
    designs, notes, top = [], [], 0.0
    effects, checks, row_pool = EffectPool(), Checks(options), RowPool(rows * (count > 1))
    for index, completed in enumerate(selection.imputations()):
        step = portion(progress, index / count, (index + 1) / count)
        reading = read_sample(completed, options)
        with pointing_to_other_designs(reading):
            analysis = analyse(reading.sample, options, portion(step, 0, end), is_pooled=count > 1)
        top = top or np.ceil(analysis.propensity.scores.max() * 20) / 20
        designs.append(_describe_design(analysis, options, len(reading.sample.rows), top))
        notes.append(analysis.notes)
        effects.add(analysis.effect, analysis.influences)
        checks.add(analysis, reading, portion(step, end, 1))
        by_row = _row_results(analysis)
        if count > 1:
            row_pool.add(*by_row)

    study, audit = average(designs), selection.audit
    study = replace(study, imputations=count * (count > 1), dropped=audit.dropped)
    study = replace(study, dropped_rows=rows - len(selection.rows))
    if study.randomization:
        warnings = judge_randomization(study.randomization, options)
    else:
        effective_rows = min(study.effective_control_rows, study.effective_treated_rows)
        warnings = judge_balance(study.balance, effective_rows)
    study = replace(study, warnings=(*warnings, *usual_notes(notes), *reading.notes))
    if options.outcome:
        study = checks.finish(_add_effect(study, effects.result(), analysis.sample))
    return Findings(study, *(row_pool.result() if count > 1 else by_row))


def _describe_design(analysis: Analysis, options: StudyOptions, rows: int, top: float) -> Study:
    sample, weights = analysis.sample, analysis.estimate.weights
    controls, treated = (effective_size(weights * arm) for arm in sample.arms)
    return Study(
        treatment=options.treatment,
        treated_level=options.treated_level,
        outcome=options.outcome,
        event_level=options.event_level,
        method=options.method,
        estimand=options.estimand,
        variance=options.variance,
        level=options.level,
        treated_rows=int(sample.treated.sum()),
        control_rows=int((~sample.treated).sum()),
        clusters=0 if sample.clusters is None else len(np.unique(sample.clusters)),
        trimmed_rows=rows - len(sample.rows),
        unmatched_rows=analysis.unmatched_rows,
        unused_rows=int(np.sum(weights == 0)),
        effective_treated_rows=treated,
        effective_control_rows=controls,
        unsupported_share=analysis.unsupported_share,
        balance=measure_balance(sample, weights, options.estimand),
        overlap=_score_bins(analysis, top),
        randomization=check_randomization(sample, options) if options.randomized else None,
    )


def _score_bins(analysis: Analysis, top: float) -> tuple[ScoreBin, ...]:
    bins = np.minimum(analysis.propensity.scores * (SCORE_BINS / top), SCORE_BINS - 1)
    cells = 2 * bins.astype(np.int8) + analysis.sample.treated
    counts = np.bincount(cells, minlength=2 * SCORE_BINS).reshape(-1, 2)
    edges = np.linspace(0, top, SCORE_BINS + 1).tolist()
    return tuple(ScoreBin(*edges[n : n + 2], *pair) for n, pair in enumerate(counts.tolist()))


def _add_effect(study: Study, effect: Effect, sample: BinarySample) -> Study:
    means = effect.means
    control, treated = (
        np.average(sample.outcome, weights=sample.sampling * arm) for arm in sample.arms
    )
    risk_ratio = odds_ratio = lift = None
    if sample.has_binary_outcome and np.abs(means.values - 0.5).max() < 0.5 - 1e-9:
        risk_ratio, odds_ratio = (_ratio(one, effect.level) for one in (means.log(), means.logit()))
    # A share of a mean that could be zero or below has no meaning.
    if study.randomization and means.interval(effect.level)[0].min() > 0:
        lift = _ratio(means.log(), effect.level, less=1)
    point, limit = (None, None) if study.randomization else _e_values(effect, sample, risk_ratio)
    return replace(
        study,
        e_value=point,
        e_value_ci=limit,
        estimate=effect.value,
        std_error=effect.std_error,
        p_value=effect.p_value,
        ci_low=effect.value - effect.half_width,
        ci_high=effect.value + effect.half_width,
        naive=float(treated - control),
        treated_mean=float(means.values[1]),
        control_mean=float(means.values[0]),
        risk_ratio=risk_ratio,
        odds_ratio=odds_ratio,
        lift=lift,
        yes_or_no=sample.has_binary_outcome,
    )


def _ratio(logs: Estimates, level: float, less: float = 0) -> Interval:
    """Treated over control, by the delta method on their logarithms."""
    contrast = logs.against("control")
    value, margin = contrast.values[0], min(contrast.margins(level)[0], 100)
    figures: Floats = np.exp([value, value - margin, value + margin]) - less
    return Interval(*figures.tolist())


def _e_values(
    effect: Effect, sample: BinarySample, ratio: Interval | None
) -> tuple[float | None, float | None]:
    """For the estimate, and for the end of its interval that is nearer to no effect.

    A continuous outcome's standardised effect d stands for a risk ratio of exp(0.91 d)
    (VanderWeele and Ding 2017).
    """
    if sample.has_binary_outcome:
        if ratio is None:
            return None, None
        return e_value(ratio.estimate), e_value(float(np.clip(1, ratio.ci_low, ratio.ci_high)))
    sizes = abs(effect.value), max(abs(effect.value) - effect.half_width, 0)
    spread = sample.outcome.std(ddof=1)
    point, limit = (e_value(float(np.exp(min(0.91 * size / spread, 100)))) for size in sizes)
    return point, limit


def _row_results(analysis: Analysis) -> tuple[pa.Table, pa.Table | None]:
    """With rows named by their positions in the user's table."""
    sample, estimate = analysis.sample, analysis.estimate
    columns = {"treated": sample.treated, "propensity": analysis.propensity.scores}
    rows = pa.table({"row": sample.rows, **columns, "weight": estimate.weights})
    if estimate.matching is None or (pairs := estimate.matching.pairs()) is None:
        return rows, None
    ends = {"row": sample.rows[pairs.rows], "match_row": sample.rows[pairs.matches]}
    return rows, pa.table({**ends, "share": pairs.shares})


def _name_rows(part: pa.Table, ids: pa.ChunkedArray | None) -> pa.Table:
    columns = {}
    for name, values in zip(part.column_names, part.columns, strict=True):
        if not name.endswith("row"):
            columns[name] = values
        elif ids is None:
            columns[name] = values.to_numpy() + 1
        else:
            columns[name.replace("row", "id")] = ids.take(values)
    return pa.table(columns)
