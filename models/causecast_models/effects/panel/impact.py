"""An impact study, from the table to the result."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.panel import checks, tabulation
from causecast_models.effects.panel.choice import choose_method
from causecast_models.effects.panel.comparable import comparable, refuse_untreatable, settle_gaps
from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.did import as_cross_sections, difference_in_differences
from causecast_models.effects.panel.fit import Fit
from causecast_models.effects.panel.imputation import impute
from causecast_models.effects.panel.inference import Summaries, summarise
from causecast_models.effects.panel.options import IMPUTING, ImpactOptions
from causecast_models.effects.panel.reading import read_panel, select_panel
from causecast_models.effects.panel.results import ControlValue, Impact
from causecast_models.effects.panel.synthetic import MAX_DONORS, synthetic
from causecast_models.effects.panel.timing import AFTERMATH, OVERALL, TREND, Timing
from causecast_models.effects.results import Effect
from causecast_models.effects.sample import Selection
from causecast_models.effects.study import Analysis, StudyDesign
from causecast_models.errors import Unanswerable
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion, silent

ESTIMATORS: dict[str, Callable[[Timing, Progress], Fit]] = {
    "did": difference_in_differences,
    "synthetic": partial(synthetic, differenced=False),
    "sdid": partial(synthetic, differenced=True),
    "counts": partial(impute, counts=True),
    "imputation": partial(impute, counts=False),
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
        return Analysis({}, panel_impact(panel, self.options, self._notes, progress))

    def conclude(self, pooled: Analysis[Impact], panel: Panel) -> Impact:
        return pooled.diagnostics


def panel_impact(
    panel: Panel, options: ImpactOptions, notes: list[Note], progress: Progress = silent
) -> Impact:
    refuse_untreatable(panel, options)
    method, reason = choose_method(panel, options)
    panel = comparable(panel, method, options, notes)
    if method == "did" and not panel.observed.all():
        panel = as_cross_sections(panel)
    timing = Timing.of(panel, options)
    fit = ESTIMATORS[method](timing, portion(progress, 0, 0.5))
    summaries = summarise(timing, fit)
    overall, trend, aftermath = tabulation.effects(
        summaries, [OVERALL, TREND, AFTERMATH], options.level
    )
    cells, panel = int(summaries.cells[OVERALL]), timing.panel
    placebos = _placebos(panel, summaries)
    outcomes = sum(float(np.sum(g.treated @ panel.outcome[:, g.units])) for g in timing.groups)
    gaps = sum(float(np.sum(g.treated @ fit.gaps[:, g.units])) for g in timing.groups)
    impact = Impact(
        **vars(overall),
        treatment=options.treatment,
        outcome=options.outcome,
        method=method,
        reason=reason,
        inference="placebo" if summaries.uses_placebos else options.variance,
        level=options.level,
        treated_units=int(summaries.units[OVERALL]),
        control_units=len(panel.units) - timing.treated_units,
        periods=len(panel.times),
        treated_periods=cells,
        counterfactual_mean=(outcomes - gaps) / cells,
        total=tabulation.times(overall, cells),
        pre_trend=trend if summaries.cells[TREND] else None,
        breakdown_trend=checks.breakdown_trend(timing, overall),
        backdated=_backdated(timing, method, portion(progress, 0.5, 1)),
        placebo_p_value=checks.rank_p_value(overall.estimate, [one.value for one in placebos])
        if placebos
        else None,
        placebos=placebos[:MAX_DONORS],
        by_period=tabulation.event_study(timing, summaries),
        by_cohort=tabulation.cohorts(timing, summaries),
        path=tabulation.path(timing, fit, summaries),
        unit_weights=_largest_first(panel.units.tolist(), fit.unit_weights),
        time_weights=_largest_first(panel.times, fit.time_weights),
    )
    doubts = checks.doubts(impact, aftermath if summaries.cells[AFTERMATH] else None)
    return replace(impact, warnings=(*doubts, *notes, *fit.notes))


def _backdated(timing: Timing, method: str, progress: Progress) -> Effect | None:
    """Difference in differences fits nothing to earlier periods, so its event study tests this."""
    if method == "did" or (panel := checks.backdate(timing)) is None:
        return None
    options = replace(timing.options, anticipation=0, carryover=0)
    with suppress(Unanswerable):
        if method in IMPUTING:
            panel = comparable(panel, method, options, [])
        earlier = Timing.of(panel, options)
        summaries = summarise(earlier, ESTIMATORS[method](earlier, progress))
        return tabulation.effects(summaries, [OVERALL], options.level)[0]
    return None


def _placebos(panel: Panel, summaries: Summaries) -> tuple[ControlValue, ...]:
    if summaries.placebos is None:
        return ()
    labels = panel.cluster_names or panel.units.tolist()
    return _largest_first(labels, summaries.placebos, least=-1)


def _largest_first(
    labels: Sequence[object], values: Floats | None, least: float = 1e-9
) -> tuple[ControlValue, ...]:
    if values is None:
        return ()
    kept = np.flatnonzero(np.abs(values) > least)
    order = kept[np.argsort(-np.abs(values[kept]), kind="stable")]
    return tuple(ControlValue(str(labels[index]), float(values[index])) for index in order)
