"""An impact study, from the table to the result."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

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
from causecast_models.effects.panel.regression import regress
from causecast_models.effects.panel.results import Impact
from causecast_models.effects.panel.scale import Scale, choose_scale
from causecast_models.effects.panel.synthetic import synthetic
from causecast_models.effects.panel.timing import AFTERMATH, OVERALL, Timing
from causecast_models.effects.power import detectable_from_interval
from causecast_models.effects.results import Effect
from causecast_models.effects.sample import Selection
from causecast_models.effects.study import Analysis, Result, StudyDesign
from causecast_models.errors import Unanswerable
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion, silent

AnyOptions = TypeVar("AnyOptions", bound=ImpactOptions)
ESTIMATORS: dict[str, Callable[[Timing, Scale, Progress], Fit]] = {
    "did": difference_in_differences,
    "synthetic": partial(synthetic, differenced=False),
    "sdid": partial(synthetic, differenced=True),
    "counts": impute,
    "imputation": impute,
}


class PanelReader(StudyDesign[AnyOptions, Panel, Result, Result]):
    """A panel's covariates are never imputed, so its one analysis is the result."""

    def select(self) -> Selection:
        return select_panel(self.table, self.options)

    def read(self, completed: Selection) -> Panel:
        panel = read_panel(completed, self.options, self.notes)
        return settle_gaps(panel, self.options, self.notes)

    def conclude(self, pooled: Analysis[Result], panel: Panel) -> Result:
        return pooled.diagnostics


class PanelDesign(PanelReader[ImpactOptions, Impact]):
    Options = ImpactOptions

    def analyse(self, panel: Panel, progress: Progress) -> Analysis[Impact]:
        impact = panel_impact(panel, self.options, [], progress)
        # A group's mean is no value of the table, whose rows the audit has seen.
        notes = () if self.options.group else judge_extremes(panel, impact, self.options)
        return Analysis({}, impact, notes)


def panel_impact(
    panel: Panel, options: ImpactOptions, notes: list[Note], progress: Progress = silent
) -> Impact:
    method, scale, reason = choose(panel, options)
    if method == "regression":
        (effect, figures), aftermath = regress(panel, options, scale), None
    else:
        summaries = estimate(panel, options, method, scale, notes, portion(progress, 0, 0.5))
        (effect, figures), timing = tabulation.tabulate(summaries), summaries.timing
        figures["backdated"] = _backdated(timing, method, scale, portion(progress, 0.5, 1))
        panel, scale, aftermath = timing.panel, summaries.scale, summaries.effect(AFTERMATH)
        notes = [*notes, *summaries.notes]
    controls = panel.covariate_names if method == "series" else panel.units[~panel.is_ever_treated]
    impact = Impact(
        **vars(effect) | figures,
        treatment=options.treatment,
        outcome=options.outcome,
        level=options.level,
        method=method,
        reason=f"{reason} {scale.reason}".strip(),
        scale=scale.name,
        period_name=panel.period_name,
        treated_units=int(np.sum(np.any(panel.treated & panel.observed, axis=0))),
        control_units=len(controls),
        periods=len(panel.times),
        treated_periods=int(np.sum(panel.treated & panel.observed)),
        detectable_effect=detectable_from_interval(effect.ci_low, effect.ci_high, options.level),
    )
    return replace(impact, warnings=(*checks.doubts(impact, scale, aftermath), *notes))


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
        from causecast_models.effects.panel import series  # LAPACK loads slowly.

        return series.forecast(Timing(series.as_series(panel, options), options), scale, progress)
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
        return summarise(earlier, scale, fit).effect(OVERALL)
    return None
