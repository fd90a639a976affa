"""The smallest effect that an experiment over time could detect, from a past with no treatment.

The experiment is rehearsed on the latest periods, and analysed as `estimate_impact` would.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from causecast_models.arrays import Bools
from causecast_models.effects.panel.comparable import settle_gaps
from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.impact import choose, estimate
from causecast_models.effects.panel.options import ImpactOptions
from causecast_models.effects.panel.reading import read_panel, select_panel
from causecast_models.effects.panel.timing import OVERALL
from causecast_models.effects.power import (
    POWER,
    ExperimentPlan,
    PlannedSize,
    check_power,
    detectable_effect,
)
from causecast_models.effects.sample import Selection
from causecast_models.effects.study import Analysis, StudyDesign
from causecast_models.errors import Unanswerable, invalid_option
from causecast_models.notes import Note
from causecast_models.progress import Progress
from causecast_models.tables.names import locate

MAX_REHEARSALS, MAX_REHEARSED_CELLS = 20, 100_000
"""Of each length. A large panel's standard error is steady, so it needs fewer."""


@dataclass(frozen=True)
class PlanOptions(ImpactOptions):
    REQUIRED: ClassVar[tuple[str, ...]] = ("time", "outcome", "periods")

    periods: int = 0
    treated: tuple[str, ...] = ()
    treated_units: int = 0
    power: float = POWER

    def __post_init__(self) -> None:
        super().__post_init__()
        check_power(self.power)
        for name in ("periods", "treated_units"):
            if getattr(self, name) < 0:
                raise invalid_option(name, "cannot be negative")
        if self.is_series and (self.treated or self.treated_units):
            raise invalid_option("unit", "must be given, for some units to be treated")
        if not self.is_series and bool(self.treated) == bool(self.treated_units):
            raise invalid_option("treated", "or treated_units must be given, but not both")


class PlanDesign(StudyDesign[PlanOptions, Panel, ExperimentPlan, ExperimentPlan]):
    Options = PlanOptions

    def select(self) -> Selection:
        self._notes: list[Note] = []
        return select_panel(self.table, self.options)

    def read(self, completed: Selection) -> Panel:
        panel = settle_gaps(
            read_panel(completed, self.options, self._notes), self.options, self._notes
        )
        if 2 * self.options.periods > len(panel.times):
            raise Unanswerable(
                "TOO_FEW_PERIODS",
                f"Rehearsing {self.options.periods:,} periods takes a past twice as long, and the "
                f"table has {len(panel.times):,}. Add earlier periods, or plan for fewer.",
                field="periods",
            )
        return panel

    def analyse(self, panel: Panel, progress: Progress) -> Analysis[ExperimentPlan]:
        options, draws = self.options, self._draws(panel)
        lengths = sorted({max(int(options.periods * one), 1) for one in (0.25, 0.5, 1, 2, 4)})
        lengths = [one for one in lengths if one <= max(options.periods, len(panel.times) // 3)]
        # The baseline is the level of late, as a trend would soon leave the mean of all behind.
        recent = panel.during(slice(-max(options.periods, len(panel.times) // 3), None))
        baseline = np.average(
            recent.outcome, weights=recent.observed * draws.mean(axis=0) * panel.weights
        )
        planned = self._with_treatment(panel, draws[0], options.periods, 0)
        method, scale, _ = choose(planned, options)
        sizes = []
        for done, length in enumerate(lengths):
            progress("Rehearsing the experiment", done / len(lengths))
            effects = []
            for index, treated in enumerate(draws):
                lead = index * len(panel.times) // (6 * len(draws))
                rehearsal = self._with_treatment(panel, treated, length, lead)
                found = estimate(rehearsal, options, method, scale, [])
                error, timing = found.estimates([OVERALL]).std_errors[0], found.timing
                if found.scale.is_proportional:
                    weights = timing.treated * timing.own(timing.panel.weights)
                    untreated = timing.own(timing.panel.outcome) - found.gaps
                    error *= baseline / (np.average(untreated, weights=weights) or baseline)
                effects.append(
                    detectable_effect(error, options.level, found.freedom[OVERALL], options.power)
                )
            sizes.append(PlannedSize(length, float(np.sqrt(np.mean(np.square(effects))))))
        count = (
            f"{draws[0].sum():,} of {len(panel.units):,} {'groups' if options.group else 'units'}"
        )
        plan = ExperimentPlan(
            outcome=options.outcome,
            method=method,
            level=options.level,
            power=options.power,
            baseline=float(baseline),
            size=options.periods,
            size_unit=f"{panel.period_name}{'s' * (options.periods > 1)}",
            design="judged by the series' own past"
            if options.is_series
            else f"with {count} treated",
            detectable_effect=sizes[lengths.index(options.periods)].detectable_effect,
            sizes=tuple(sizes),
        )
        return Analysis({}, plan, self._notes)

    def conclude(self, pooled: Analysis[ExperimentPlan], panel: Panel) -> ExperimentPlan:
        return pooled.diagnostics

    def _draws(self, panel: Panel) -> Bools:
        """[rehearsal, unit]: those named, or so many units or clusters at random."""
        options, (clusters, codes) = (
            self.options,
            np.unique(panel.cluster_codes, return_inverse=True),
        )
        count = int(np.clip(MAX_REHEARSED_CELLS // panel.outcome.size, 1, MAX_REHEARSALS))
        if options.is_series:
            return np.ones((min(count, 3), 1), bool)
        if options.treated:
            named = locate(options.treated, list(map(str, panel.units)), "unit", field="treated")
            return np.tile(np.isin(np.arange(len(codes)), named), (count, 1))
        ranks = np.random.default_rng(0).random((count, len(clusters))).argsort()
        return np.asarray(ranks[:, codes] < options.treated_units)

    @staticmethod
    def _with_treatment(panel: Panel, units: Bools, length: int, lead: int) -> Panel:
        """Treated for so many periods, which end `lead` before the table does."""
        panel = panel.during(slice(len(panel.times) - lead))
        is_late = np.arange(len(panel.times)) >= len(panel.times) - length
        return replace(panel, treated=np.outer(is_late, units))


DESIGN = PlanDesign
