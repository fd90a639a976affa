"""A study with instruments, from the table to the estimate and the evidence for trusting it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from causecast_models.effects.instruments.anderson_rubin import AndersonRubin
from causecast_models.effects.instruments.estimators import METHODS
from causecast_models.effects.instruments.intervals import robust_interval
from causecast_models.effects.instruments.options import InstrumentOptions
from causecast_models.effects.instruments.results import (
    EffectRange,
    InstrumentStage,
    InstrumentStudy,
)
from causecast_models.effects.instruments.sample import Problem, read_problem
from causecast_models.effects.sample import select_rows
from causecast_models.effects.terms import parse_term
from causecast_models.errors import InvalidInput, invalid_option, quote
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion, silent
from causecast_models.stats.influence import Estimates
from causecast_models.tables import Table

if TYPE_CHECKING:
    from causecast_models.graphs.stored import StoredGraph

WEAK_F = 10
"""Staiger and Stock's (1997) rule of thumb. It decides only the warning, and no number."""
DISAGREEMENT_P_VALUE = 0.01
"""A judgement: valid instruments are then doubted once in a hundred studies."""


def estimate_with_instrument(
    table: Table,
    options: InstrumentOptions,
    progress: Progress = silent,
    graph: "StoredGraph | None" = None,
) -> InstrumentStudy:
    progress("Reading the table", 0)
    explanation = ""
    if graph:
        from causecast_models.effects.instruments.by_graph import instrument_by_graph

        options, explanation = instrument_by_graph(table, options, graph)
    effects, stages = [], []
    for problem in _problems(table, options):
        progress("Fitting both stages", 0.4)
        fit = METHODS[options.method](problem, portion(progress, 0.4, 0.7))
        effects.append(fit.effect)
        stages.append(fit.stages)
    study = _describe(problem, Estimates.pool(effects), Estimates.pool(stages), options, len(table))
    notes = (*_judge(study), *fit.notes, *problem.notes, *(graph.caveats if graph else ()))
    return replace(study, warnings=notes, graph_explanation=explanation)


def _problems(table: Table, options: InstrumentOptions) -> Iterator[Problem]:
    """One for each imputation."""
    if not options.instruments:
        raise invalid_option("instruments", "must be given, or a graph that finds them")
    try:
        terms = {parse_term(text, table): text for text in options.instruments}
    except InvalidInput as error:
        raise InvalidInput(error.reason, str(error), field="instruments") from None
    for covariate in options.covariates:
        if both := terms.get(parse_term(covariate, table)):
            raise invalid_option("instruments", f"and covariates both name {quote(both)}")
    columns = [factor.column for term in terms for factor in term]
    roles = {"treatment": options.treatment, "outcome": options.outcome}
    shared = {"instruments": columns, "weights": [options.weights]}
    for selection in select_rows(table, options, roles, shared).imputations():
        yield read_problem(selection, list(terms), options)


def _describe(
    problem: Problem, effect: Estimates, stages: Estimates, options: InstrumentOptions, rows: int
) -> InstrumentStudy:
    sample, instruments, level = problem.sample, problem.instruments, options.level
    test = AndersonRubin.of(stages, is_clustered=sample.clusters is not None)
    interval, (low, high) = robust_interval(effect, test, level), effect.interval(level)
    (reduced, first), (reduced_errors, first_errors) = (
        (one.reshape(2, -1) / instruments.spreads).tolist()
        for one in (stages.values, stages.std_errors)
    )
    is_binary = bool(((sample.treatment == 0) | (sample.treatment == 1)).all())
    has_compliers = is_binary and problem.has_one_binary_instrument
    complier_share = min(abs(stages.values[1]) * np.ptp(instruments.matrix[1]), 1)
    outcome, treatment = problem.residuals[:2]
    return InstrumentStudy(
        treatment=options.treatment,
        treated_level=options.treated_level,
        outcome=options.outcome,
        event_level=options.event_level,
        instruments=options.instruments,
        covariates=options.covariates,
        method=options.method,
        level=level,
        estimate=float(effect.values[0]),
        std_error=float(effect.std_errors[0]),
        ci_low=interval.low,
        ci_high=interval.high,
        p_value=interval.p_value,
        wald_low=float(low[0]),
        wald_high=float(high[0]),
        anderson_rubin=tuple(EffectRange(*ends) for ends in test.confidence_set(level)),
        anderson_rubin_p_value=test.p_value(0),
        first_stage_f=test.first_stage_f,
        stages=tuple(
            map(InstrumentStage, instruments.names, first, first_errors, reduced, reduced_errors)
        ),
        overidentification_p_value=test.overidentification_p_value(effect.values[0]),
        complier_share=float(complier_share) if has_compliers else None,
        naive=float(outcome @ treatment / (treatment @ treatment)),
        has_binary_treatment=is_binary,
        has_binary_outcome=sample.has_binary_outcome,
        rows=len(outcome),
        dropped_rows=rows - len(outcome),
        warnings=(),
    )


def _judge(study: InstrumentStudy) -> Iterator[Note]:
    if study.first_stage_f < WEAK_F or math.isinf(study.ci_high - study.ci_low):
        yield Note(
            "WEAK_INSTRUMENT",
            "The treatment moves only weakly with the instruments, so the estimate may be far off. "
            f"The first stage's F is {study.first_stage_f:.1f}. Rely on the interval, which allows "
            "for that, and not on the estimate or its standard error.",
        )
    p_value = study.overidentification_p_value
    if p_value is not None and p_value < DISAGREEMENT_P_VALUE:
        yield Note(
            "INSTRUMENTS_DISAGREE",
            f"The instruments point to different effects. Hansen's test gives p = {p_value:.2g}, "
            "so either one of them reaches the outcome by another path, or they move rows with "
            "different effects. Try each alone.",
        )
