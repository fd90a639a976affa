"""Average effects from the response alone: of a treatment that stays on, and of an amount.

Neither has a propensity that rows could be weighted by.
"""

from collections.abc import Iterator

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.errors import quote
from causecast_models.forecasting.effects.draws import DRAWS, interval
from causecast_models.forecasting.effects.panel import Panel
from causecast_models.forecasting.effects.response import Response
from causecast_models.forecasting.effects.summary import EffectSummary, e_values
from causecast_models.forecasting.effects.support import Support
from causecast_models.forecasting.inputs.task import Task
from causecast_models.notes import Note

# Judgements, not tuned.
MAX_FORCED_PERIODS = 14
MAX_ROWS = 5_000
"""The averages are over evenly spaced periods with so many rows in all."""
MIN_SUPPORTED = 0.75
NUDGE = 0.01  # Of an amount's logarithm, for its elasticity.


def lone_shifts(response: Response, task: Task, periods: int, leads: int, reach: int = 0) -> Floats:
    """[draw, lead]: the mean shift at a place that has one more dose for so many periods, from when
    the last of them first acts. With `reach`, its neighbours' shift is added."""
    share = 1 / np.maximum(task.graph.degrees, 1).mean()

    def nearby(values: Floats) -> Floats:
        """Of a place and its neighbours, of whose own neighbours it is that share."""
        return np.asarray(
            values @ np.array([[0, 1], [share, 0]], np.float32) * task.graph.degrees.any()
        )

    forced = np.tile([1, np.nan], (periods, 1))
    doses = response.habit.departures(forced, nearby, periods + leads - 1)
    shifts = response.course.shifts(doses[None], nearby)[:, periods - 1 :]
    return np.asarray(shifts[..., : reach + 1].sum(axis=-1))


def modelled_summaries(
    panel: Panel, index: int, response: Response, support: Support, propensity: Floats
) -> Iterator[EffectSummary]:
    """An amount has its elasticity, by its mean slope. A state has the effect of its having been in
    force for the median age of its spells, with leads counted from the last of those periods."""
    history, task, hurdle = panel.history, panel.history.task, response.layer.hurdle
    treatment, applied = task.treatments[index], history.applied[index, : task.train_periods]
    first, sample = treatment.first_lead, np.s_[:: -(-panel.weights.size // MAX_ROWS)]
    periods, leads = panel.periods[sample], range(first, task.horizon + 1)
    links = panel.expected.outcomes[periods, :, first]
    positions = panel.positions(links, hurdle)[:, None]
    own = response.variation(
        task, panel.risk(first)[sample, None], panel.modifiers[:, periods], 1 + DRAWS
    )[0]
    age = min(
        int(np.median(history.ages[index, : task.train_periods][applied])), MAX_FORCED_PERIODS
    )
    age = 1 if treatment.is_amount else age
    shifts = lone_shifts(response, task, age, len(leads))
    courses = np.r_[0, np.cumsum(response.course.shape[0])]

    def outcomes(shift: Floats) -> Floats:
        """[draw, chance or count, period, place]"""
        moved = positions + response.layer.loadings.T[..., None, None] * shift.astype(np.float32)
        chance, _, count = hurdle.outcomes(moved)
        return np.stack([chance, task.unit * count], axis=1).astype(np.float64)

    for step, lead in enumerate(leads):
        reached = courses[min(step + age, len(courses) - 1)] - courses[step]
        effect, checks = shifts[:, step, None, None] + reached * own[:, :, 0], []
        if response.curve:
            doses = history.doses[index, periods]
            low, high = (
                treatment.dose(treatment.value(doses) * np.exp(by)) for by in (-NUDGE, NUDGE)
            )
            change = effect * (high - low)
            totals = [outcomes(side * change)[:, 1].sum(axis=(1, 2)) for side in (-0.5, 0.5)]
            figures = _limits(np.log(totals[1] / totals[0]) / (2 * NUDGE), "elasticity")
        else:
            arms = np.stack([outcomes((arm - propensity[sample]) * effect) for arm in (0, 1)])
            figures = _state_figures(arms, applied[periods], support)
            counts = task.unit * history.counts[0, lead : task.train_periods]
            before = applied[: task.train_periods - lead]
            for name, values in (
                ("naive", counts >= task.unit * task.threshold),
                ("count_naive", counts),
            ):
                figures[name] = float(values[before].mean() - values[~before].mean())
            checks = _overlap_checks(treatment.event_type, support)
        times = int(
            (history.known[index, : task.train_periods] if response.curve else applied).sum()
        )
        yield EffectSummary.of(treatment, lead, times, checks, **figures)


def _state_figures(arms: Floats, treated: np.ndarray, support: Support) -> dict[str, float]:
    """From [arm, draw, chance or count, period, place]."""
    main = np.average(arms, (-2, -1), treated + 1e-9)
    chance, count = (main[1] - main[0]).T
    figures = _limits(chance, "att", "att_ci") | _limits(count, "count_att")
    if support.places.mean() >= MIN_SUPPORTED:
        main = arms.mean(axis=(-2, -1))
        chance, count = (main[1] - main[0]).T
        figures |= _limits(chance, "ate", "ci") | _limits(count, "count_ate", "count")
    ratios = _limits(np.log(main[1, :, 1] / main[0, :, 1]), "rate_ratio")
    ratios = {name: float(np.exp(value)) for name, value in ratios.items()}
    unsupported = {"unsupported_share": float(np.mean(~support.places))}
    return figures | ratios | e_values(*ratios.values()) | unsupported


def _limits(draws: Floats, name: str, prefix: str = "") -> dict[str, float]:
    names = name, f"{prefix or name}_low", f"{prefix or name}_high"
    return dict(zip(names, map(float, interval(draws)), strict=True))


def _overlap_checks(treatment: str, support: Support) -> list[Note]:
    if support.places.mean() >= MIN_SUPPORTED:
        return []
    message = (
        f"{quote(treatment)} never starts or ends in {np.sum(~support.places)} places. The ATE is "
        "withheld; the ATT is the effect where it was in fact applied."
    )
    return [Note("NO_OVERLAP", message)]
