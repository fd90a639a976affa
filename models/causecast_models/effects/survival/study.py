"""A study of the time to an event, from the table to the curves and the evidence for them."""

from dataclasses import replace

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.binary.balance import judge_balance, measure_balance
from causecast_models.effects.binary.sample import ARMS
from causecast_models.effects.designs import figures
from causecast_models.effects.inference import effective_size
from causecast_models.effects.sample import select_rows
from causecast_models.effects.survival.analysis import OUTPUTS, analyse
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
from causecast_models.progress import Progress, portion, silent
from causecast_models.stats.influence import Estimates
from causecast_models.tables import Table

UNADJUSTED = Note(
    "NO_COVARIATES",
    "Nothing is adjusted for, so this is an effect only if the treatment was assigned at random. "
    "Give covariates, or say that it was with the option randomized.",
)


def estimate_survival(
    table: Table, options: SurvivalOptions, progress: Progress = silent
) -> SurvivalStudy:
    progress("Reading the table", 0)
    for role in ("time", "event"):
        table.resolve(getattr(options, role), field=role)
    roles = {"treatment": options.treatment, "outcome": options.time, "event": options.event}
    selection = select_rows(table, options, roles, {"weights": (options.weights,)})
    imputed = []
    for completed in selection.imputations():
        reading = read_sample(completed, options)
        analysis = analyse(reading.sample, options, portion(progress, 0.1, 1))
        imputed.append(analysis.estimates)
    estimates, sample, horizon = Estimates.pool(imputed), reading.sample, options.horizon

    control, treated, _ = estimates.values.reshape(3, -1).tolist()
    differences = estimates.select(*OUTPUTS[-2:]).linear(OUTPUTS[-2:], np.diag([1, horizon]))
    risk, mean = figures(differences, options.level)
    follow_up = _follow_up(sample, analysis.weights)
    balance = measure_balance(sample, analysis.weights, options.estimand)
    # The advice on balance names methods that only a plain outcome has.
    unbalanced = [
        replace(note, message=note.message.partition(", or method")[0].removesuffix(".") + ".")
        for note in judge_balance(balance, min(arm.effective_rows for arm in follow_up))
    ]
    unadjusted = [] if options.covariates or options.randomized else [UNADJUSTED]
    return SurvivalStudy(
        treatment=options.treatment,
        treated_level=options.treated_level,
        outcome=options.event,
        event_level=options.event_level,
        time=options.time,
        horizon=horizon,
        method=options.method,
        estimand=options.estimand,
        censoring=options.censoring,
        randomized=options.randomized,
        level=options.level,
        **risk,
        treated_risk=treated[-2],
        control_risk=control[-2],
        restricted_mean=RestrictedMean(
            **mean, treated=horizon * treated[-1], control=horizon * control[-1]
        ),
        curve=_curve(sample, estimates, options),
        follow_up=follow_up,
        dropped_rows=len(table) - len(sample.rows),
        balance=balance,
        warnings=(*unadjusted, *unbalanced, *analysis.notes, *reading.notes),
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
