"""A plan: several treatments at several places, for one period or many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import InvalidInput, invalid_option
from causecast_models.forecasting.effects.dynamics.signals import nearby
from causecast_models.forecasting.effects.dynamics.simulate import FREE
from causecast_models.forecasting.serving.contrasts import FIGURES, contrast
from causecast_models.forecasting.serving.engine import MAX_LEADS, Engine
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.treatments import (
    find_treatment,
    plan_notes,
    spell_notes,
    treatment_notes,
    treatment_periods,
)
from causecast_models.notes import Note
from causecast_models.tables.names import find, locate

COMPARISONS = ("withheld", "usual")


class Intervention(NamedTuple):
    treatment: str
    location: str
    start: str = ""
    end: str = ""
    """Inclusive. By default, an intervention lasts as long as its plan."""


@dataclass(frozen=True)
class Scenario:
    rows: pd.DataFrame
    path: pd.DataFrame
    """Sums over the places, at each lead."""
    total: dict[str, float]
    """Sums over all rows. Like `path`, it is NaN if any part of the plan has no number."""
    notes: list[Note]


def scenario(
    live: LiveForecaster,
    interventions: Sequence[Intervention],
    at: str = "",
    periods: int = 1,
    leads: int | None = None,
    versus: str = "withheld",
    *,
    extrapolate: bool = False,
) -> Scenario:
    """Every place's outcome at each lead: with the plan's treatments forced off, or left to run as
    usual, and with them forced on. All else runs as usual."""
    is_withheld = find(versus, COMPARISONS, "comparison", field="versus") == 0
    origin, task = treatment_periods(live, at, at)[:1], live.task
    plan = _read_plan(live, interventions, int(origin[0]), periods)
    leads = len(plan) + task.horizon - 1 if leads is None else leads
    treatments = np.flatnonzero(plan.any(axis=(0, 2))).tolist()
    engine = Engine(live, treatments, origin, live.expected(origin), len(plan), leads)

    names = [task.treatment_names[treatment] for treatment in treatments]
    notes, treated = treatment_notes(live, names), plan.any(axis=(0, 1))
    supported, estimable = np.ones((2, len(task.places)), bool)
    for name, treatment in zip(names, treatments, strict=True):
        chosen = plan[:, treatment]
        where = np.asarray(chosen.any(axis=0))
        extent = int(chosen.sum(axis=0).max()), int(chosen.sum(axis=1).max())
        notes += plan_notes(live, name, *extent)
        notes += [] if chosen[leads - 1 :].any() else spell_notes(live, name)
        supported &= ~_reached(live, where & ~engine.supported(treatment, *extent)[0])
        estimable &= engine.is_estimable(treatment) | ~_reached(live, where)
    has_totals = bool(np.all(estimable & (supported | extrapolate)))
    estimable &= treated | bool(len(task.graph.pairs))

    outcomes = _outcomes(engine, plan, is_withheld)
    figures = pd.DataFrame({name: one.ravel() for name, one in contrast(outcomes).items()})
    figures[~np.tile(estimable & (supported | extrapolate), leads)] = np.nan
    by_lead = outcomes[..., estimable].sum(axis=-1) * (1 if has_totals else np.nan)
    steps, places = np.arange(1, leads + 1), int(estimable.sum())
    rows = {
        "treatment_date": live.labels(origin)[0],
        **live.keys(origin + steps, steps, np.arange(len(task.places))),
        **{name: figures[name].to_numpy() for name in FIGURES},
        "treated": np.tile(treated, leads),
        "supported": np.tile(supported & estimable, leads),
        "in_sample": origin[0] < task.train_periods,
    }
    path = {"date": live.labels(origin + steps), "lead": steps, **contrast(by_lead, places)}
    total = {n: float(one) for n, one in contrast(by_lead.sum(axis=-1), places * leads).items()}
    return Scenario(pd.DataFrame(rows), pd.DataFrame(path), total, list(dict.fromkeys(notes)))


def _outcomes(engine: Engine, plan: Bools, is_withheld: bool) -> Floats:
    """Without the treatments that have no estimate, whose rows get no number anyway."""
    kept = [one for one in engine.treatments if engine.is_estimable(one)]
    if not kept:
        return np.full((2, 2, 2, engine.leads, plan.shape[-1]), np.nan)
    plan = plan & np.isin(np.arange(plan.shape[1]), kept)[:, None]
    arms = np.where(plan, np.reshape([0 if is_withheld else FREE, 1], (2, 1, 1, 1)), FREE)
    return replace(engine, treatments=kept).evaluate(arms)


def _read_plan(
    live: LiveForecaster, interventions: Sequence[Intervention], origin: int, periods: int
) -> Bools:
    """[period, treatment, place], for as long as anything is forced."""
    if not interventions:
        raise InvalidInput(
            "INVALID_OPTION", "Name at least one treatment and place.", field="interventions"
        )
    if not 1 <= periods <= MAX_LEADS:
        raise invalid_option("periods", f"is from 1 to {MAX_LEADS:,}, not {periods}")
    task, calendar, first = live.task, live.log.calendar, live.log.first + origin
    names, spells = [one.location for one in interventions], []
    places = locate(names, task.places, "location", field="interventions")
    for one, place in zip(interventions, places, strict=True):
        live.progress("Reading the plan", 0)
        begin = calendar.parse(one.start, "start") - first if one.start else 0
        stop = calendar.parse_end(one.end, "end") + 1 - first if one.end else begin + periods
        if not 0 <= begin < stop <= MAX_LEADS:
            raise InvalidInput(
                "DATE_OUT_OF_RANGE",
                f"An intervention starts on {calendar.label(first)} or later, and ends after its "
                f"start and within {MAX_LEADS:,} periods. Use `at` to begin the plan earlier.",
                field="interventions",
            )
        spells.append((begin, stop, find_treatment(live, one.treatment), place))
    plan = np.zeros((max(one[1] for one in spells), len(task.treatments), len(task.places)), bool)
    for begin, stop, treatment, place in spells:
        plan[begin:stop, treatment, place] = True
    return plan


def _reached(live: LiveForecaster, places: Bools) -> Bools:
    return places | (nearby(live.task.graph, places.astype(np.float32)) > 0)
