"""A study of the time to an event, from the table to the curves and the evidence for them."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.binary.balance import Balance, judge_balance, measure_balance
from causecast_models.effects.binary.sample import ARMS
from causecast_models.effects.inference import effective_size
from causecast_models.effects.results import Effect
from causecast_models.effects.sample import Selection, select_rows
from causecast_models.effects.study import Analysis, StudyDesign
from causecast_models.effects.survival.analysis import OUTPUTS, estimate_curves
from causecast_models.effects.survival.curves import TIMES
from causecast_models.effects.survival.options import SurvivalOptions
from causecast_models.effects.survival.results import (
    ArmFollowUp,
    RestrictedMean,
    RiskPoint,
    SurvivalStudy,
)
from causecast_models.effects.survival.sample import SurvivalSample, read_sample
from causecast_models.notes import Note
from causecast_models.progress import Progress
from causecast_models.stats.influence import Estimates

UNADJUSTED = Note(
    "NO_COVARIATES",
    "Nothing is adjusted for, so this is an effect only if the treatment was assigned at random. "
    "Give covariates, or say that it was with the option randomized.",
)


@dataclass(frozen=True)
class Diagnostics:
    follow_up: tuple[ArmFollowUp, ...]
    balance: tuple[Balance, ...]


class SurvivalDesign(StudyDesign[SurvivalOptions, SurvivalSample, Diagnostics, SurvivalStudy]):
    Options = SurvivalOptions

    def select(self) -> Selection:
        options = self.options
        for role in ("time", "event"):
            self.table.resolve(getattr(options, role), field=role)
        roles = {"treatment": options.treatment, "outcome": options.time, "event": options.event}
        return select_rows(self.table, options, roles, {"weights": (options.weights,)})

    def read(self, completed: Selection) -> SurvivalSample:
        return read_sample(completed, self.options)

    def analyse(self, sample: SurvivalSample, progress: Progress) -> Analysis[Diagnostics]:
        curves, weights, notes = estimate_curves(sample, self.options, progress)
        balance = measure_balance(sample, weights, self.options.estimand)
        return Analysis(
            {"curves": curves}, Diagnostics(_follow_up(sample, weights), balance), notes
        )

    def conclude(self, pooled: Analysis[Diagnostics], sample: SurvivalSample) -> SurvivalStudy:
        curves, found, options = pooled.estimates["curves"], pooled.diagnostics, self.options
        control, treated, _ = curves.values.reshape(3, -1).tolist()
        horizon = options.horizon
        differences = curves.select(*OUTPUTS[-2:]).linear(OUTPUTS[-2:], np.diag([1, horizon]))
        risk, mean = Effect.each(differences, options.level)
        areas = {"treated": horizon * treated[-1], "control": horizon * control[-1]}
        effective_rows = min(arm.effective_rows for arm in found.follow_up)
        unadjusted = [] if options.covariates or options.randomized else [UNADJUSTED]
        unbalanced = judge_balance(
            found.balance, effective_rows, is_learned=self.options.method == "learned"
        )
        return self.result(
            SurvivalStudy,
            **vars(risk),
            **vars(found),
            outcome=options.event,
            treated_risk=treated[-2],
            control_risk=control[-2],
            restricted_mean=RestrictedMean(**vars(mean), **areas),
            curve=_curve(sample, curves, options),
            warnings=(*unadjusted, *unbalanced),
        )


def _follow_up(sample: SurvivalSample, weights: Floats) -> tuple[ArmFollowUp, ...]:
    return tuple(
        ArmFollowUp(
            arm=arm,
            rows=len(weights[rows]),
            effective_rows=effective_size(weights[rows]),
            events=int(sample.had_event[rows].sum()),
            censored=int(sample.is_censored[rows].sum()),
        )
        for arm, rows in zip(ARMS, sample.slices, strict=True)
    )


def _curve(
    sample: SurvivalSample, estimates: Estimates, options: SurvivalOptions
) -> tuple[RiskPoint, ...]:
    # [arm or difference, value or limit, time]
    risks = np.array([estimates.values, *estimates.interval(options.level)]).reshape(3, 3, -1)
    risks = risks.swapaxes(0, 1)[..., :-1]
    risks[:2] = risks[:2].clip(0, 1)
    times = [sample.outcome[rows] for rows in sample.slices]
    at_risk = [(len(own) - own.searchsorted(TIMES)).tolist() for own in times]
    shown = [float(f"{time * options.horizon:.12g}") for time in TIMES]
    return tuple(map(RiskPoint, shown, *risks.reshape(9, -1).tolist(), *at_risk))
