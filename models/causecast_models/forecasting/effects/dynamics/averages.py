"""What the dynamics say about the training periods: average effects, and a check of their fit."""

from dataclasses import replace

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import quote
from causecast_models.forecasting.effects.averages import WARM_UP
from causecast_models.forecasting.effects.draws import DRAWS, interval
from causecast_models.forecasting.effects.dynamics.alone import far_apart
from causecast_models.forecasting.effects.dynamics.equations import Equations
from causecast_models.forecasting.effects.dynamics.signals import Signals
from causecast_models.forecasting.effects.dynamics.simulate import FREE, Simulator, Start
from causecast_models.forecasting.effects.dynamics.support import MIN_STARTS, Support
from causecast_models.forecasting.effects.patterns import pattern_checks
from causecast_models.forecasting.effects.summary import EffectSummary, e_values, withheld
from causecast_models.notes import Note
from causecast_models.progress import Progress

# Judgements, not tuned.
MAX_FORCED_PERIODS = 14
CHECKED_ORIGINS, CHECKED_LEADS, CHECKED_PATHS = 12, 14, 4


def state_summaries(
    equations: Equations, support: Support, history: Signals, index: int, progress: Progress
) -> tuple[EffectSummary, ...]:
    """For a treatment that stays on, the effect of its being in force.

    From a sample of training periods it is forced on, and off, for the median age of its spells.
    Leads count from the last of those periods.
    """
    task = history.task
    treatment, leads = task.treatments[index], range(1, task.horizon + 1)
    applied = history.applied[index, : task.train_periods]
    if support.starts < MIN_STARTS:
        why = (
            f"it stays on, and began in only {support.starts} periods of the {MIN_STARTS} "
            "needed. impact measures what it did"
        )
        return tuple(withheld(treatment, n, int(applied.sum()), "TOO_RARE", why) for n in leads)

    age = min(
        int(np.median(history.ages[index, : task.train_periods][applied])), MAX_FORCED_PERIODS
    )
    origins = np.linspace(WARM_UP, task.train_periods - age - task.horizon, DRAWS).astype(int)
    simulator = Simulator(equations, history, Start.of(equations, history, origins), progress)
    outcomes, forced = _in_force(simulator, index, age, support.is_joint)
    outcomes[:, :, 1] *= task.unit
    everywhere = _mean(outcomes, forced, forced)
    treated = _mean(outcomes, forced, forced & applied[origins + age - 1])
    has_ate = support.places.mean() >= 0.75
    checks = pattern_checks(treatment.event_type, support.is_joint, 0)
    if not has_ate:
        message = (
            f"{quote(treatment.event_type)} never starts or ends in {np.sum(~support.places)} "
            "places. The ATE is withheld; the ATT is the effect where it was in fact applied."
        )
        checks.append(Note("NO_OVERLAP", message))

    summaries = []
    for lead in leads:
        occurred = history.counts[0, lead : task.train_periods] >= task.threshold
        summary = EffectSummary(
            treatment.event_type,
            treatment.kind,
            lead,
            int(applied.sum()),
            tuple(checks),
            naive=float(occurred[applied[:-lead]].mean() - occurred[~applied[:-lead]].mean()),
            unsupported_share=float(np.mean(~support.places)),
        )
        summaries.append(
            _with_figures(summary, everywhere[..., lead - 1], treated[..., lead - 1], has_ate)
        )
    return tuple(summaries)


def natural_course_error(equations: Equations, history: Signals, progress: Progress) -> float:
    """Simulate with nothing forced, and compare the total with what happened.

    Returns the median size of the log ratio, beyond a Poisson count's own noise.
    """
    task, errors = history.task, []
    free = np.full((1, 1, 1, len(task.treatments), len(task.places)), FREE)
    first, last = task.train_periods // 3, task.train_periods - 1 - CHECKED_LEADS
    for origin in np.linspace(first, last, CHECKED_ORIGINS).astype(int).tolist():
        start, dates = (
            Start.following(equations, history, origin),
            origin + 1 + np.arange(CHECKED_LEADS),
        )
        means = Simulator(equations, history, start, progress).estimate(
            free, CHECKED_LEADS, CHECKED_PATHS
        )
        seen = history.reported[dates]
        expected, actual = means[0, 1, 0][seen].sum() + 1, history.counts[0, dates][seen].sum() + 1
        errors.append(max(abs(np.log(actual / expected)) - expected**-0.5, 0))
    return float(np.median(errors))


def _in_force(
    simulator: Simulator, treatment: int, periods: int, is_joint: bool
) -> tuple[Floats, Bools]:
    """[at the mode or drawn, origin, chance or count, arm, lead, place], and where the treatment
    was forced, [origin, place]. Each origin has its own draw, and treats no two neighbours unless
    the treatment always does."""
    task, places = simulator.history.task, np.arange(len(simulator.history.task.places))
    groups = [np.isin(places, one) for one in far_apart(task.graph, places, 0 if is_joint else 1)]
    forced = np.array(groups)[np.arange(DRAWS) % len(groups)]
    arms = np.full((DRAWS, 2, periods, len(task.treatments), len(places)), FREE, np.int8)
    arms[:, :, :, treatment] = np.where(forced[:, None, None], [[[0]], [[1]]], FREE)
    draws, leads = (np.zeros(DRAWS, int), np.arange(1, DRAWS + 1)), periods + task.horizon - 1
    return np.stack(
        [simulator.paths(arms, leads, one)[..., periods - 1 :, :] for one in draws]
    ), forced


def _mean(outcomes: Floats, forced: Bools, rows: Bools) -> Floats:
    """[1 + draw, chance or count, arm, lead] over these [origin, place] rows.

    A draw moves the mean in the proportion that it moves its own origin's forced places.
    """
    weights = (rows + 1e-9)[:, None, None, None]
    estimate = np.sum(outcomes[0] * weights, axis=(0, -1)) / weights.sum()
    at_mode, drawn = np.sum(outcomes * forced[:, None, None, None] + 1e-9, axis=-1)
    return np.concatenate([estimate[None], estimate * drawn / at_mode])


def _with_figures(
    summary: EffectSummary, everywhere: Floats, treated: Floats, has_ate: bool
) -> EffectSummary:
    def limits(values: Floats, *names: str) -> dict[str, float]:
        return dict(zip(names, map(float, interval(values)), strict=True))

    chance, count = np.diff(treated)[..., 0].T
    figures = limits(chance, "att", "att_ci_low", "att_ci_high")
    figures |= limits(count, "count_att", "count_att_low", "count_att_high")
    main = everywhere if has_ate else treated
    chance, count = np.diff(main)[..., 0].T
    if has_ate:
        figures |= limits(chance, "ate", "ci_low", "ci_high")
        figures |= limits(count, "count_ate", "count_low", "count_high")
    ratios = limits(
        np.diff(np.log(main[:, 1]))[:, 0], "rate_ratio", "rate_ratio_low", "rate_ratio_high"
    )
    figures |= {name: float(np.exp(value)) for name, value in ratios.items()}
    figures |= e_values(*(figures[name] for name in ratios))
    return replace(summary, **figures)  # type: ignore[arg-type]
