"""Before a trial: the smallest effect that it could detect, from past rows of the same kind."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from causecast_models.effects.designs import RowOptions
from causecast_models.effects.inference import FEW_EVENTS, MIN_CLUSTERS
from causecast_models.effects.outcome_models import ROWS_PER_TERM, LinearFit
from causecast_models.effects.power import (
    POWER,
    ExperimentPlan,
    PlannedSize,
    check_power,
    detectable_effect,
)
from causecast_models.effects.sample import Sample, Selection, read_denominator, select_rows
from causecast_models.effects.study import Analysis, StudyDesign
from causecast_models.errors import Unanswerable, invalid_option, quote
from causecast_models.notes import Note
from causecast_models.progress import Progress
from causecast_models.stats.clusters import Clusters
from causecast_models.stats.encoding import sum_by
from causecast_models.stats.influence import critical_value

MIN_SIZE, MAX_SIZE = MIN_CLUSTERS, 10**12
"""A study refuses a smaller trial."""
SIZE_FACTORS = (0.1, 0.25, 0.5, 1, 2, 4, 10)


@dataclass(frozen=True, kw_only=True)
class PlanningOptions(RowOptions):
    size: int = 0
    treated_share: float = 0.5
    power: float = POWER
    effect: float = 0.0
    lift: float = 0.0
    denominator: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_power(self.power)
        if not self.outcome:
            raise invalid_option("outcome", "must be given")
        if not 0 < self.treated_share < 1:
            raise invalid_option("treated_share", "is between 0 and 1")
        if self.size and not MIN_SIZE <= self.size <= MAX_SIZE:
            raise invalid_option("size", f"is from {MIN_SIZE} to {MAX_SIZE:,}")
        if (self.effect and self.lift) or not math.isfinite(self.effect + self.lift):
            raise invalid_option("effect", "is one finite number: give it, or lift, but not both")

    @property
    def takes_any_count(self) -> bool:
        return True


@dataclass(frozen=True)
class Noise:
    baseline: float
    variance: float
    """Of an arm's mean, times its number of units."""
    explained_share: float
    units: int
    evenness: float
    """The degrees of freedom that each unit brings, which is under 1 for clusters of unequal
    size."""
    doubt: float
    """The variance of the estimated standard deviation, relative to its square."""


class PlanningDesign(StudyDesign[PlanningOptions, Sample, Noise, ExperimentPlan]):
    Options = PlanningOptions

    def select(self) -> Selection:
        # Only the user knows which units will be assigned, so the audit looks for none.
        options = replace(self.options, independent=not self.options.cluster)
        roles = {"outcome": options.outcome, "denominator": options.denominator}
        return select_rows(
            self.table, options, roles, {"weights": (options.weights,)}, fill="indicator"
        )

    def read(self, completed: Selection) -> Sample:
        nobody = np.zeros(len(completed.rows), bool)
        return self.options.read(completed, Sample, treatment=nobody)

    def analyse(self, sample: Sample, _: Progress) -> Analysis[Noise]:
        """The residuals are those of the trial's own analysis, which is Lin's regression."""
        shares, (everyone,) = sample.sampling / len(sample.rows), sample.arms
        amounts = read_denominator(self.selection.table, self.options.denominator)
        amounts = np.ones(len(shares)) if amounts is None else amounts
        baseline = float(shares @ sample.outcome / (shares @ amounts))
        sample = replace(sample, outcome=(sample.outcome - baseline * amounts) / (shares @ amounts))
        clusters = sample.clusters
        units = self.selection.count() if clusters is None else len(np.unique(clusters))
        if units < (needed := max(MIN_SIZE, ROWS_PER_TERM * sample.design.basis.shape[1])):
            message = f"A plan needs {needed} past {self._unit}, and there are {units}."
            raise Unanswerable("TOO_FEW_ROWS", message, field="dataset")
        residuals = LinearFit.of(sample, everyone, sample.sampling, shares).enlarged_residuals(
            sample
        )
        both, evenness, counts = np.array([sample.outcome, residuals]), 1.0, self.selection.units
        squares = both**2 * shares
        if clusters is not None:
            uneven, counts = Clusters.of_arms(clusters, shares, sample.arms), None
            squares = units * sum_by(clusters, shares * both) ** 2 * uneven.inflation
            evenness = uneven.freedom / (units - 1)
        plain, adjusted = squares.sum(axis=1).tolist()
        fourths = np.sum(squares[1] ** 2 / (1 if counts is None else counts))
        doubt = max(float(fourths / (adjusted**2 + 1e-300)) - 1 / units, 0) / 4
        explained = max(1 - adjusted / plain, 0) if plain else 0.0
        return Analysis({}, Noise(baseline, adjusted, explained, units, evenness, doubt))

    def conclude(self, pooled: Analysis[Noise], sample: Sample) -> ExperimentPlan:
        noise, options = pooled.diagnostics, self.options
        is_risk = sample.has_binary_outcome and not options.denominator
        size, effect = options.size or noise.units, options.effect or options.lift * noise.baseline

        def detectable(size: int) -> float:
            return _detectable(noise, options, size, effect, is_risk=is_risk)

        if is_risk and not 0 <= noise.baseline + effect <= 1:
            complaint = f"takes a chance of {noise.baseline:.3g} outside 0 to 1; 2 points is 0.02"
            raise invalid_option("effect" if options.effect else "lift", complaint)
        sizes = range(MIN_SIZE, MAX_SIZE)
        needed = MIN_SIZE + bisect_left(sizes, True, key=lambda n: detectable(n) <= abs(effect))
        shown = sorted({max(round(size * factor), MIN_SIZE) for factor in SIZE_FACTORS})
        share = f"{100 * options.treated_share:.3g}%"
        return self.result(
            ExperimentPlan,
            method="regression",
            baseline=noise.baseline,
            explained_share=noise.explained_share,
            yes_or_no=is_risk,
            size=size,
            size_unit=self._unit,
            design=f"with {share} of them treated",
            detectable_effect=detectable(size),
            sizes=tuple(PlannedSize(one, detectable(one)) for one in shown),
            effect=effect,
            needed_size=needed if effect else 0,
            warnings=tuple(_judge_spread(sample, options.outcome)),
        )

    @property
    def _unit(self) -> str:
        if self.options.cluster:
            return "clusters"
        return "units" if self.options.frequency_weights else "rows"


def _detectable(
    noise: Noise, options: PlanningOptions, size: int, direction: float, *, is_risk: bool
) -> float:
    """A risk's variance changes with the effect, so that is solved for by iteration. Without a
    `direction`, the effect is toward one half, which is the harder to detect."""
    treated, controls = size * options.treated_share, size * (1 - options.treated_share)
    margin = detectable_effect(1, options.level, max(noise.evenness * size - 2, 1), options.power)
    # Power is concave, so doubt about the spread lowers its mean. This restores it, to first order.
    margin *= 1 + noise.doubt * (1 + margin * critical_value(2 * options.power - 1)) / 2
    effect, base = 0.0, noise.baseline
    for _ in range(30 if is_risk else 1):
        risk = np.clip(base + math.copysign(effect, direction or 0.5 - base), 0, 1)
        growth = risk * (1 - risk) / (base * (1 - base)) if is_risk else 1
        effect = margin * math.sqrt(noise.variance * (growth / treated + 1 / controls))
    return effect


def _judge_spread(sample: Sample, name: str) -> list[Note]:
    """Kish's count of the rows that the sum of squares rests on."""
    squares = (sample.outcome - sample.outcome.mean()) ** 2
    if (rows := squares.sum() ** 2 / (squares @ squares)) >= 2 * FEW_EVENTS:
        return []
    message = (
        f"The spread of {quote(name)} rests on about {rows:.0f} rows, so these figures are rough. "
        "Give more past data or, if a few values are extreme, cap them here and in the trial."
    )
    return [Note("SPREAD_UNSURE", message)]


DESIGN = PlanningDesign
plan_trial = DESIGN.estimate
