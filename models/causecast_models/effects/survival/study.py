"""A study of the time to an event, from the table to the curves and the evidence for them."""

from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.binary.balance import Balance, judge_balance, measure_balance
from causecast_models.effects.binary.sample import ARMS, read_treatment
from causecast_models.effects.inference import effective_size
from causecast_models.effects.results import Effect
from causecast_models.effects.sample import Selection, select_rows
from causecast_models.effects.study import Analysis, StudyDesign
from causecast_models.effects.survival.analysis import OUTPUTS, estimate_curves
from causecast_models.effects.survival.cohort import Cohort, form_cohort
from causecast_models.effects.survival.curves import TIMES
from causecast_models.effects.survival.layout import check_layout
from causecast_models.effects.survival.options import SurvivalOptions
from causecast_models.effects.survival.results import (
    ArmDifference,
    ArmFollowUp,
    RiskPoint,
    SurvivalStudy,
)
from causecast_models.effects.survival.sample import (
    Histories,
    SurvivalSample,
    read_events,
    read_sample,
)
from causecast_models.effects.survival.weighting import weigh_curves
from causecast_models.effects.trials.drift import judge_drift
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
    at_risk: tuple[tuple[int, ...], ...]


class SurvivalDesign(StudyDesign[SurvivalOptions, SurvivalSample, Diagnostics, SurvivalStudy]):
    Options = SurvivalOptions
    _cohort: Cohort | None = None

    def select(self) -> Selection:
        options = self.options
        for role in ("time", "event"):
            self.table.resolve(getattr(options, role), field=role)
        roles = {"treatment": options.treatment, "outcome": options.time, "event": options.event}
        shared = {"weights": (options.weights,), "unit": (options.unit,), "entry": (options.entry,)}
        # A unit's rows are its cluster, so the audit need look for none.
        audited = replace(options, cluster=options.cluster or options.unit, independent=False)
        return select_rows(self.table, audited if options.unit else options, roles, shared)

    def read(self, completed: Selection) -> SurvivalSample:
        options, table = self.options, completed.table
        sample = read_sample(completed, options)
        treated = read_treatment(table, options.treatment, options.treated_level)
        self.notes += check_layout(
            table, options, treated, np.logical_or(*read_events(table, options))
        )
        if options.randomized and not (options.unit or options.treatment_time):
            plain = sample.take(np.argsort(sample.rows))
            plain = replace(plain, outcome=plain.had_event * 1.0)
            self.notes += judge_drift(completed, plain, treated * 1.0)
        return sample

    def analyse(self, sample: SurvivalSample, progress: Progress) -> Analysis[Diagnostics]:
        if isinstance(sample, Histories):
            self._cohort, notes = form_cohort(sample, self.options.horizon)
            self.notes += notes
            found = weigh_curves(self._cohort, self.options, progress)
        else:
            found = estimate_curves(sample, self.options, progress)
        sample, weights = found.sample, found.weights
        diagnostics = Diagnostics(
            _follow_up(sample, weights),
            measure_balance(sample, weights, self.options.estimand),
            tuple(_at_risk(sample, arm) for arm in sample.arms),
        )
        return Analysis(found.estimates, diagnostics, found.notes)

    def conclude(self, pooled: Analysis[Diagnostics], _: SurvivalSample) -> SurvivalStudy:
        curves, found, options = pooled.estimates["curves"], pooled.diagnostics, self.options
        cohort, level, competing = self._cohort, options.level, pooled.estimates.get("competing")
        span = options.horizon * (cohort.span if cohort else 1)
        risk, mean = (
            _difference(curves.select(*(f"{arm} {name}" for arm in ARMS), name), level, scale)
            for name, scale in zip(OUTPUTS[-2:], (1, span), strict=True)
        )
        fewest = min(arm.effective_rows for arm in found.follow_up)
        warnings = [] if options.covariates or options.randomized else [UNADJUSTED]
        warnings += judge_balance(found.balance, fewest, is_learned=options.method == "learned")
        trials = cohort if cohort and cohort.is_emulated else None
        return self.result(
            SurvivalStudy,
            **{name: getattr(risk, name) for name in Effect.__annotations__},
            outcome=options.event,
            treated_risk=risk.treated,
            control_risk=risk.control,
            restricted_mean=mean,
            competing=_difference(competing, level) if competing else None,
            start_time=options.horizon - span,
            trials=len(np.unique(trials.trials)) if trials else 0,
            last_start=options.horizon * float(trials.origins.max()) if trials else 0,
            curve=_curve(curves, found, level, options.horizon - span * (1 - TIMES)),
            follow_up=found.follow_up,
            balance=found.balance,
            warnings=tuple(warnings),
        )


def _difference(estimates: Estimates, level: float, scale: float = 1) -> ArmDifference:
    """From the controls' figure, the treated's and their difference."""
    scaled = estimates.linear(estimates.names, scale * np.eye(3))
    control, treated, both = Effect.each(scaled, level)
    return ArmDifference(**vars(both), treated=treated.estimate, control=control.estimate)


def _follow_up(sample: SurvivalSample, weights: Floats) -> tuple[ArmFollowUp, ...]:
    endings = np.array([sample.had_event, sample.is_censored, sample.competed])
    return tuple(
        ArmFollowUp(name, int(arm.sum()), effective_size(weights[arm]), *map(int, own))
        for name, arm, own in zip(
            ARMS, sample.arms, np.array(sample.arms, int) @ endings.T, strict=True
        )
    )


def _at_risk(sample: SurvivalSample, arm: Bools) -> tuple[int, ...]:
    entries, exits = np.sort(sample.entry[arm]), np.sort(sample.outcome[arm])
    return tuple((entries.searchsorted(TIMES) - exits.searchsorted(TIMES)).tolist())


def _curve(
    estimates: Estimates, found: Diagnostics, level: float, times: Floats
) -> tuple[RiskPoint, ...]:
    # [arm or difference, value or limit, time]
    risks = np.array([estimates.values, *estimates.interval(level)]).reshape(3, 3, -1)
    risks = risks.swapaxes(0, 1)[..., :-1]
    risks[:2] = risks[:2].clip(0, 1)
    shown = [float(f"{time:.12g}") for time in times]
    return tuple(map(RiskPoint, shown, *risks.reshape(9, -1).tolist(), *found.at_risk))
