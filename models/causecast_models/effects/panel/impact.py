"""An impact study, from the table to the result."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from causecast_models.effects.panel import checks, tabulation
from causecast_models.effects.panel.choice import choose_method, is_pair, lacks_untreated
from causecast_models.effects.panel.comparable import comparable, refuse_untreatable, settle_gaps
from causecast_models.effects.panel.cross_sections import two_groups
from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.did import difference_in_differences
from causecast_models.effects.panel.extremes import judge_extremes
from causecast_models.effects.panel.fit import Fit, Summaries
from causecast_models.effects.panel.imputation import impute
from causecast_models.effects.panel.inference import summarise
from causecast_models.effects.panel.options import IMPUTING, ImpactOptions
from causecast_models.effects.panel.reading import read_panel, select_panel
from causecast_models.effects.panel.regression import regression_impact
from causecast_models.effects.panel.results import Impact
from causecast_models.effects.panel.scale import Scale, choose_scale
from causecast_models.effects.panel.synthetic import MAX_DONORS, synthetic
from causecast_models.effects.panel.timing import AFTERMATH, OVERALL, TREND, Timing
from causecast_models.effects.power import detectable_effect
from causecast_models.effects.results import Effect
from causecast_models.effects.sample import Selection
from causecast_models.effects.study import Analysis, StudyDesign
from causecast_models.errors import Unanswerable
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion, silent

ESTIMATORS: dict[str, Callable[[Timing, Scale, Progress], Fit]] = {
    "did": difference_in_differences,
    "synthetic": partial(synthetic, differenced=False),
    "sdid": partial(synthetic, differenced=True),
    "counts": impute,
    "imputation": impute,
}


class PanelDesign(StudyDesign[ImpactOptions, Panel, Impact, Impact]):
    """A panel's covariates are never imputed, so its one analysis is the result."""

    Options = ImpactOptions

    def select(self) -> Selection:
        self._notes: list[Note] = []
        return select_panel(self.table, self.options)

    def read(self, completed: Selection) -> Panel:
        panel = read_panel(completed, self.options, self._notes)
        return settle_gaps(panel, self.options, self._notes)

    def analyse(self, panel: Panel, progress: Progress) -> Analysis[Impact]:
        impact = panel_impact(panel, self.options, self._notes, progress)
        # A group's mean is no value of the table, whose rows the audit has seen.
        notes = () if self.options.group else judge_extremes(panel, impact, self.options)
        return Analysis({}, impact, notes)

    def conclude(self, pooled: Analysis[Impact], panel: Panel) -> Impact:
        return pooled.diagnostics


def panel_impact(
    panel: Panel, options: ImpactOptions, notes: list[Note], progress: Progress = silent
) -> Impact:
    method, scale, reason = choose(panel, options)
    if method == "regression":
        impact = regression_impact(panel, options, scale, reason)
        return replace(impact, warnings=(*checks.doubts(impact, Scale(), None), *notes))
    summaries = estimate(panel, options, method, scale, notes, portion(progress, 0, 0.5))
    timing, scale, panel = summaries.timing, summaries.scale, summaries.timing.panel
    overall, trend, aftermath = summaries.effects([OVERALL, TREND, AFTERMATH])
    cells, weights = int(timing.treated.sum()), timing.treated * timing.own(panel.weights)
    counterfactual = float(np.sum(weights * (timing.own(panel.outcome) - summaries.gaps)) / cells)
    amounts = panel.amounts
    amount = None if amounts is None else float(np.sum(weights * timing.own(amounts)) / cells)
    effect, is_series = tabulation.times(overall, 1 / (amount or 1)), method == "series"
    units = np.count_nonzero(timing.by_unit(1, signed=False), axis=1)
    placebos = [one.value for one in summaries.placebos]
    impact = Impact(
        **vars(effect),
        treatment=options.treatment,
        outcome=options.outcome,
        method=method,
        reason=f"{reason} {scale.reason}".strip(),
        scale=scale.name,
        period_name=panel.period_name,
        inference=summaries.inference,
        level=options.level,
        treated_units=int(units[OVERALL]),
        control_units=len(
            panel.covariate_names if is_series else panel.units[timing.treated_units :]
        ),
        periods=len(panel.times),
        treated_periods=cells,
        counterfactual_mean=counterfactual,
        detectable_effect=detectable_effect(
            effect.std_error, options.level, summaries.freedom[OVERALL]
        ),
        # A series' error is all in its forecast. A panel's is as much in the treated units' noise.
        lift=tabulation.lift(overall, counterfactual, 1 if is_series else 0.5)
        if panel.is_positive
        else None,
        mean_amount=amount,
        total=tabulation.times(overall, cells),
        pre_trend=trend if summaries.cells[TREND] else None,
        breakdown_trend=checks.breakdown_trend(timing, overall),
        backdated=_backdated(timing, method, scale, portion(progress, 0.5, 1)),
        placebo_p_value=checks.rank_p_value(overall.estimate, placebos) if placebos else None,
        placebos=summaries.placebos[:MAX_DONORS],
        by_period=tabulation.event_study(summaries, units),
        by_cohort=tabulation.cohorts(summaries, units),
        path=tabulation.path(summaries, units),
        unit_weights=summaries.unit_weights,
        time_weights=summaries.time_weights,
    )
    doubts = checks.doubts(impact, scale, aftermath if summaries.cells[AFTERMATH] else None)
    return replace(impact, warnings=(*doubts, *notes, *summaries.notes))


def choose(panel: Panel, options: ImpactOptions) -> tuple[str, Scale, str]:
    """The method, the scale, and why that method. A series finds its own scale as it is fitted."""
    refuse_untreatable(panel, options)
    cells = panel.observed if lacks_untreated(panel) else Timing.untreated_cells(panel, options)
    scale = Scale() if options.is_series else choose_scale(panel, options, cells)
    method, reason = choose_method(panel, options, scale)
    return method, scale, reason


def estimate(
    panel: Panel,
    options: ImpactOptions,
    method: str,
    scale: Scale,
    notes: list[Note],
    progress: Progress = silent,
) -> Summaries:
    if method == "series":
        from causecast_models.effects.panel.series import (  # Loads LAPACK.
            as_series,
            forecast_series,
        )

        return forecast_series(Timing(as_series(panel, options), options), progress)
    if method == "did" and options.group and is_pair(panel) and panel.covariates is None:
        observed = panel.observed & panel.observed.all(axis=1, keepdims=True)
        return two_groups(Timing(replace(panel, observed=observed), options), scale)
    timing = Timing(comparable(panel, method, options, notes), options)
    return summarise(timing, scale, ESTIMATORS[method](timing, scale, progress))


def _backdated(timing: Timing, method: str, scale: Scale, progress: Progress) -> Effect | None:
    """Difference in differences has its event study for this, and a series its made-up starts."""
    if method in ("did", "series") or (panel := checks.backdate(timing)) is None:
        return None
    options = replace(timing.options, anticipation=0, carryover=0)
    with suppress(Unanswerable):
        earlier = Timing(
            comparable(panel, method, options, []) if method in IMPUTING else panel, options
        )
        fit = ESTIMATORS[method](earlier, scale, progress)
        return summarise(earlier, scale, fit).effects([OVERALL])[0]
    return None
