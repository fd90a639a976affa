"""A study with instruments, from the table to the estimate and the evidence for trusting it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from causecast_models.effects.instruments.anderson_rubin import AndersonRubin
from causecast_models.effects.instruments.estimators import METHODS, judge_shape
from causecast_models.effects.instruments.intervals import robust_interval
from causecast_models.effects.instruments.options import InstrumentOptions
from causecast_models.effects.instruments.results import (
    EffectRange,
    InstrumentStage,
    InstrumentStudy,
)
from causecast_models.effects.instruments.sample import Problem, parse_instruments, read_problem
from causecast_models.effects.sample import Selection
from causecast_models.effects.study import Analysis, StudyDesign
from causecast_models.effects.terms import columns_of
from causecast_models.notes import Note
from causecast_models.progress import Progress

WEAK_F = 10
"""Staiger and Stock's (1997) rule of thumb. Here it decides only the warning."""
DISAGREEMENT_P_VALUE = 0.01
"""A judgement: valid instruments are then doubted once in a hundred studies."""


class InstrumentDesign(StudyDesign[InstrumentOptions, Problem, float, InstrumentStudy]):
    """Its one diagnostic is the naive effect, by least squares."""

    Options = InstrumentOptions

    def select(self) -> Selection:
        table, self._explanation = self.table, ""
        if self.graph:
            from causecast_models.effects.instruments.by_graph import instrument_by_graph

            self.options, self._explanation = instrument_by_graph(table, self.options, self.graph)
        self._terms = parse_instruments(table, self.options)
        selection = self.options.select_rows(table, instruments=columns_of(self._terms))
        self._is_named = self.options.method in ("2sls", "aipw")
        if self.options.method == "auto":
            # An instrument made of covariates alone, such as a product, works only by their shape.
            given = set(columns_of(selection.terms))
            is_derived = any(given.issuperset(columns_of([term])) for term in self._terms)
            method = "learned" if given and not is_derived else "2sls"
            self.options = replace(self.options, method=method)
        return selection

    def read(self, completed: Selection) -> Problem:
        return read_problem(completed, self._terms, self.options)

    def analyse(self, problem: Problem, progress: Progress) -> Analysis[float]:
        progress("Fitting both stages", 0)
        fit = METHODS[self.options.method](problem, progress)
        doubts = judge_shape(problem, fit.effect.values[0]) if self._is_named else []
        outcome, treatment = problem.residuals[:2]
        naive = float(outcome @ treatment / (treatment @ treatment))
        return Analysis({"effect": fit.effect, "stages": fit.stages}, naive, (*fit.notes, *doubts))

    def conclude(self, pooled: Analysis[float], problem: Problem) -> InstrumentStudy:
        effect, stages = pooled.estimates["effect"], pooled.estimates["stages"]
        sample, instruments, level = problem.sample, problem.instruments, self.options.level
        test = AndersonRubin.of(stages, is_clustered=sample.clusters is not None)
        low, high = effect.interval(level)
        (reduced, first), (reduced_errors, first_errors) = (
            (one.reshape(2, -1) / instruments.spreads).tolist()
            for one in (stages.values, stages.std_errors)
        )
        by_instrument = instruments.names, first, first_errors, reduced, reduced_errors
        is_binary = bool(((sample.treatment == 0) | (sample.treatment == 1)).all())
        has_compliers = is_binary and problem.has_one_binary_instrument
        complier_share = min(abs(stages.values[1]) * np.ptp(instruments.matrix[1]), 1)
        study = self.result(
            InstrumentStudy,
            **vars(robust_interval(effect, test, level)),
            wald_low=float(low[0]),
            wald_high=float(high[0]),
            anderson_rubin=tuple(EffectRange(*ends) for ends in test.confidence_set(level)),
            anderson_rubin_p_value=test.p_value(0),
            first_stage_f=test.first_stage_f,
            stages=tuple(map(InstrumentStage, *by_instrument)),
            overidentification_p_value=test.overidentification_p_value(effect.values[0]),
            complier_share=float(complier_share) if has_compliers else None,
            naive=pooled.diagnostics,
            has_binary_treatment=is_binary,
            has_binary_outcome=sample.has_binary_outcome,
            rows=len(sample.rows),
            graph_explanation=self._explanation,
        )
        return replace(study, warnings=tuple(_judge(study)))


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
