"""A plan: several treatments at several places, for one period or many."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import InvalidInput, invalid_option, listing, quote
from causecast_models.forecasting.effects.signals import nearby
from causecast_models.forecasting.serving.amounts import Setting
from causecast_models.forecasting.serving.contrasts import FIGURES, contrast
from causecast_models.forecasting.serving.engine import MAX_LEADS, Arms, Engine
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.spliced import engine_for
from causecast_models.forecasting.serving.treatments import (
    find_treatment,
    is_timed,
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
    value: float | None = None
    change: float | None = None
    percent: float | None = None
    """An amount takes one of these three: see `Setting`."""


class _Spell(NamedTuple):
    treatment: int
    place: int
    periods: slice
    setting: Setting


@dataclass(frozen=True)
class Scenario:
    rows: pd.DataFrame
    path: pd.DataFrame
    """Sums over the places, at each lead."""
    total: dict[str, float]
    """Sums over all rows. Like `path`, it is NaN if any part of the plan has no number."""
    notes: list[Note]
    steps: pd.DataFrame
    """The plan as it was read."""
    versus: str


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
    usual, and with them forced on. An amount is always compared with its usual one."""
    versus = COMPARISONS[find(versus, COMPARISONS, "comparison", field="versus")]
    origin, task = treatment_periods(live, at, at)[:1], live.task
    spells = _read_plan(live, interventions, int(origin[0]), periods)
    treatments = sorted({one.treatment for one in spells})
    periods = max(one.periods.stop for one in spells)
    leads = periods + task.horizon - 1 if leads is None else leads
    engine = engine_for(live, treatments, origin, periods, leads)
    plan = {one: np.full((1, periods, len(task.places)), np.nan) for one in treatments}
    for one, place, span, setting in spells:
        usual = engine.usual(one)[:, span, place]
        plan[one][:, span, place] = setting.doses(task.treatments[one], usual, "interventions")

    treated = ~np.isnan(list(plan.values())).all(axis=(0, 1, 2))
    supported, estimable, notes = _support(engine, plan)
    has_totals = np.all(estimable & (supported | extrapolate)) and is_timed(live, treatments)
    estimable &= treated | bool(len(task.graph.pairs))
    # A plan's later periods act in periods that have rows, so those turn on the timing too.
    estimable &= periods == 1 or is_timed(live, treatments)

    outcomes, steps = _outcomes(engine, plan, versus), engine.steps
    figures = pd.DataFrame({name: one.ravel() for name, one in contrast(outcomes).items()})
    figures[~np.tile(estimable & (supported | extrapolate), len(steps))] = np.nan
    by_lead = outcomes[..., estimable].sum(axis=-1, dtype=float) * (1 if has_totals else np.nan)
    places = int(estimable.sum())
    rows = {
        "treatment_date": live.labels(origin)[0],
        **live.keys(origin + steps, steps, np.arange(len(task.places))),
        **{name: figures[name].to_numpy() for name in FIGURES},
        "treated": np.tile(treated, len(steps)),
        "supported": np.tile(supported & estimable, len(steps)),
        "in_sample": origin[0] < task.train_periods,
    }
    path = {"date": live.labels(origin + steps), "lead": steps, **contrast(by_lead, places)}
    total = contrast(by_lead.sum(axis=-1), places * len(steps))
    return Scenario(
        rows=pd.DataFrame(rows),
        path=pd.DataFrame(path),
        total={name: float(one) for name, one in total.items()},
        notes=notes,
        steps=plan_steps(engine, plan),
        versus="usual" if all(task.treatments[one].is_amount for one in plan) else versus,
    )


def plan_steps(engine: Engine, plan: Arms) -> pd.DataFrame:
    """From each treatment's doses, [1, period, place], a row for each run of periods in which they
    and what they are compared with stay the same."""
    live, rows = engine.live, []
    dates = live.labels(engine.origins[0] + np.arange(engine.periods))
    for index, doses in plan.items():
        treatment = live.task.treatments[index]
        has_amounts = treatment.is_amount and engine.is_estimable(index)
        amounts = treatment.value(np.r_[doses, engine.usual(index)]).round(6)
        amounts = amounts * (1 if has_amounts else np.nan)
        for place in np.flatnonzero(~np.isnan(doses[0]).all(axis=0)):
            keys = np.nan_to_num(np.c_[doses[0, :, place], amounts[1, :, place]], nan=np.inf)
            starts = np.flatnonzero(np.r_[True, np.any(keys[1:] != keys[:-1], axis=1)])
            for start, stop in zip(starts, [*starts[1:], engine.periods], strict=True):
                if not np.isnan(doses[0, start, place]):
                    names = treatment.event_type, live.task.places[place]
                    rows.append((*names, dates[start], dates[stop - 1], *amounts[:, start, place]))
    return pd.DataFrame(rows, columns=["treatment", "location", "start", "end", "value", "usual"])


def paired(engine: Engine, plan: Arms, versus: str) -> Arms:
    """Two arms, from doses, [origin, period, place]: what they are compared with, and then they."""
    pairs = {}
    for one, doses in plan.items():
        without = 0 if versus == "withheld" else np.nan
        other = engine.usual(one) if engine.live.task.treatments[one].is_amount else without
        pairs[one] = np.stack([np.where(np.isnan(doses), np.nan, other), doses])
    return pairs


def _support(engine: Engine, plan: Arms) -> tuple[Bools, Bools, list[Note]]:
    """[place]: whether every intervention that reaches it is supported, and has an estimate."""
    live, task = engine.live, engine.live.task
    notes = treatment_notes(live, [task.treatment_names[one] for one in plan])
    supported, estimable = np.ones((2, len(task.places)), bool)
    for one, doses in plan.items():
        chosen, is_far = ~np.isnan(doses[0]), ~engine.is_within_reach(one, doses)[0]
        where = np.asarray(chosen.any(axis=0))
        extent = int(chosen.sum(axis=0).max()), int(chosen.sum(axis=1).max())
        notes += plan_notes(live, one, *extent)
        if not chosen[max(engine.leads - task.treatments[one].first_lead, 0) :].any():
            notes += spell_notes(live, one)
        notes += _reach_notes(engine, one, is_far) if engine.is_estimable(one) else []
        lacks_cases = where & ~engine.supported(one, *extent)[0]
        supported &= ~_reached(live, lacks_cases | is_far.any(axis=0))
        estimable &= engine.is_estimable(one) | ~_reached(live, where)
    return supported, estimable, list(dict.fromkeys(notes))


def _outcomes(engine: Engine, plan: Arms, versus: str) -> Floats:
    """Without the treatments that have no estimate, whose rows get no number anyway."""
    if kept := {one: doses for one, doses in plan.items() if engine.is_estimable(one)}:
        return engine.evaluate(paired(engine, kept, versus))[:, :, :, 0]
    return np.full((2, 2, 2, len(engine.steps), len(engine.live.task.places)), np.nan)


def _reach_notes(engine: Engine, treatment: int, is_far: Bools) -> list[Note]:
    if not is_far.any():
        return []
    task, (period, place) = engine.live.task, np.argwhere(is_far)[0]
    amount, where = task.treatments[treatment], np.flatnonzero(is_far.any(axis=0))
    low, high = amount.value(np.array(engine.reach(treatment))[:, 0, period, place])
    message = (
        f"The plan takes {quote(amount.event_type)} outside what like places and times have had, "
        f"in {listing(task.places[one] for one in where)}. In {quote(task.places[place])} that is "
        f"{low:.4g} to {high:.4g}."
    )
    return [Note("PLAN_UNSUPPORTED", message)]


def _read_plan(
    live: LiveForecaster, interventions: Sequence[Intervention], origin: int, periods: int
) -> list[_Spell]:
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
        treatment = find_treatment(live, one.treatment)
        setting = Setting(one.value, one.change, one.percent)
        spells.append(_Spell(treatment, place, slice(begin, stop), setting))
    return spells


def _reached(live: LiveForecaster, places: Bools) -> Bools:
    return places | (nearby(live.task.graph, places.astype(np.float32)) > 0)
