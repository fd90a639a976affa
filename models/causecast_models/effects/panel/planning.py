"""The smallest effect that an experiment over time could detect, from a past with no treatment.

The experiment is rehearsed on the latest periods, and analysed as `estimate_impact` would.
"""

from dataclasses import dataclass, replace
from itertools import starmap
from typing import ClassVar

import numpy as np

from causecast_models.arrays import Bools
from causecast_models.effects.panel.data import Panel, divide
from causecast_models.effects.panel.fit import Summaries
from causecast_models.effects.panel.impact import PanelReader, choose, estimate
from causecast_models.effects.panel.options import ImpactOptions
from causecast_models.effects.panel.timing import OVERALL
from causecast_models.effects.power import (
    POWER,
    ExperimentPlan,
    PlannedSize,
    check_power,
    detectable_effect,
)
from causecast_models.effects.study import Analysis
from causecast_models.errors import Unanswerable, invalid_option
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
        if self.treatment or self.method == "regression":
            raise invalid_option("treatment" if self.treatment else "method", "is not for a plan")
        for name in ("periods", "treated_units"):
            if getattr(self, name) < 0:
                raise invalid_option(name, "cannot be negative")
        if self.is_series and (self.treated or self.treated_units):
            raise invalid_option("unit", "must be given, for some units to be treated")
        if not self.is_series and bool(self.treated) == bool(self.treated_units):
            raise invalid_option("treated", "or treated_units must be given, but not both")


class PlanDesign(PanelReader[PlanOptions, ExperimentPlan]):
    Options = PlanOptions

    def analyse(self, panel: Panel, progress: Progress) -> Analysis[ExperimentPlan]:
        options, periods, draws = self.options, len(panel.times), self._draws(panel)
        if 2 * options.periods > periods:
            raise Unanswerable(
                "TOO_FEW_PERIODS",
                f"Rehearsing {options.periods:,} periods takes a past twice as long, and the table "
                f"has {periods:,}. Add earlier periods, or plan for fewer.",
                field="periods",
            )
        # The baseline is the level of late, as a trend would soon leave the mean of all behind.
        recent = panel.during(slice(-(longest := max(options.periods, periods // 3)), None))
        weights = recent.observed * draws.mean(axis=0) * panel.weights
        baseline = float(divide(np.vdot(weights, recent.outcome), weights.sum()))
        method, scale, _ = choose(_rehearsal(panel, draws[0], options.periods, 0), options)
        lengths = {max(int(options.periods * one), 1) for one in (0.25, 0.5, 1, 2, 4)}
        sizes = {}
        for done, length in enumerate(sorted(one for one in lengths if one <= longest)):
            progress("Rehearsing the experiment", done / len(lengths))
            effects = []
            for index, treated in enumerate(draws):
                rehearsal = _rehearsal(panel, treated, length, index * periods // (6 * len(draws)))
                effects.append(
                    self._detectable(estimate(rehearsal, options, method, scale, []), baseline)
                )
            sizes[length] = float(np.sqrt(np.mean(np.square(effects))))
        design = f"with {draws[0].sum():,} of {len(panel.units):,} units treated"
        plan = self.result(
            ExperimentPlan,
            method=method,
            baseline=baseline,
            size=options.periods,
            size_unit=f"{panel.period_name}{'s' * (options.periods > 1)}",
            design="judged by the series' own past" if options.is_series else design,
            detectable_effect=sizes[options.periods],
            sizes=tuple(starmap(PlannedSize, sizes.items())),
        )
        return Analysis({}, plan)

    def _detectable(self, found: Summaries, baseline: float) -> float:
        """An effect in proportion is brought from this rehearsal's level to the `baseline`."""
        error, options = found.estimates([OVERALL]).std_errors[0], self.options
        if found.scale.is_proportional:
            error *= baseline / (found.counterfactual or baseline)
        return detectable_effect(error, options.level, found.freedom[OVERALL], options.power)

    def _draws(self, panel: Panel) -> Bools:
        """[rehearsal, unit]: those named, or so many units or clusters at random."""
        options, codes = self.options, np.unique(panel.cluster_codes, return_inverse=True)[1]
        count = int(np.clip(MAX_REHEARSED_CELLS // panel.outcome.size, 1, MAX_REHEARSALS))
        if options.is_series:
            return np.ones((min(count, 3), 1), bool)
        if options.treated:
            named = locate(options.treated, list(map(str, panel.units)), "unit", field="treated")
            return np.tile(np.isin(np.arange(len(codes)), named), (count, 1))
        ranks = np.random.default_rng(0).random((count, codes.max() + 1)).argsort()
        return np.asarray(ranks[:, codes] < options.treated_units)


def _rehearsal(panel: Panel, units: Bools, length: int, lead: int) -> Panel:
    """Treated for so many periods, which end `lead` before the table does."""
    panel = panel.during(slice(len(panel.times) - lead))
    is_late = np.arange(len(panel.times)) >= len(panel.times) - length
    return replace(panel, treated=np.outer(is_late, units))


DESIGN = PlanDesign
