"""What a treatment in a forecaster's log did: an impact study of places by periods."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from causecast_models.arrays import Bools
from causecast_models.effects.panel import Impact, ImpactOptions
from causecast_models.effects.panel.comparable import comparable
from causecast_models.effects.panel.data import Panel, carry_forward, check_size
from causecast_models.effects.panel.impact import panel_impact
from causecast_models.effects.panel.timing import Timing
from causecast_models.effects.panel.two_way import fit_multiplicative
from causecast_models.errors import Unanswerable, invalid_option, quote
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.inputs.task import Task
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.tables.names import find

MIN_KEPT = 0.8
"""Neighbours are barred as controls if this share of treated cells can still be compared. A
judgement, not tuned."""
MAX_REACTION_Z = 3.3
"""A two-sided test at 0.1%. It takes starts in 11 different periods to reach it."""
REACTION_HALF_LIFE = 2  # In periods. A judgement.


@dataclass(frozen=True)
class LogImpactOptions:
    treatment: str
    carryover: int = 1
    """A forecaster's treatments act on the next period, so a spell's effect outlasts it by one."""
    anticipation: int = ImpactOptions.anticipation
    level: float = ImpactOptions.level


def log_impact(
    task: Task, log: EventLog, asked: LogImpactOptions, progress: Progress = silent
) -> Impact:
    """The mean change in the outcome's count for each treated place-period, by the count model."""
    name = log.types[find(asked.treatment, log.types, "event type", field="treatment")]
    if name == (outcome := task.types[task.outcome]):
        raise invalid_option("treatment", f"is {quote(name)}, which is the outcome")
    if any(one.event_type == name and one.kind == "amount" for one in task.treatments):
        problem = f"is {quote(name)}, an amount, which is never off. Use response({quote(name)})"
        raise invalid_option("treatment", problem)
    settings = asdict(replace(asked, treatment=name))
    options = ImpactOptions("location", "date", outcome=outcome, method="counts", **settings)
    check_size(len(log.outages), len(task.places))
    counts, is_known = (
        log.exact(task.places, outcome).astype(float),
        log.reported(task.places, name),
    )
    # Where the treatment went unreported, a place can stand on neither side of the comparison.
    observed = log.reported(task.places, outcome) & is_known
    times = tuple(log.calendar.labels(periods := np.arange(log.first, log.last + 1)))
    treated = carry_forward(_applied(task, log, name, is_known), is_known)
    panel = Panel(np.array(task.places, object), times, counts * observed, treated, observed)
    if not log.calendar.is_numbered:
        panel = replace(panel, moments=tuple(log.calendar.start(periods).astype(float).tolist()))
    if abs(_reaction(panel, options)) > MAX_REACTION_Z:
        advice = "Use" if name in task.treatment_names else "Train with it as a treatment, and use"
        raise Unanswerable(
            "TREATMENT_REACTS",
            f"{quote(name)} tends to start just after unusual counts of {quote(outcome)}, so "
            f"untreated places and periods do not show what would have happened. {advice} "
            "effects(), which adjusts for that history, or scenario() for a plan.",
            field="treatment",
        )
    notes: list[Note] = []
    impact = panel_impact(_bar_neighbours(task, panel, options, notes), options, notes, progress)
    return replace(impact, reason="An event log holds counts, in places of unequal size.")


def _applied(task: Task, log: EventLog, name: str, is_known: Bools) -> Bools:
    """[period, place]. A type whose count is never above 1 is a state, however common it is."""
    counts = log.select(task.places, [name])[..., 0]
    if name not in task.treatment_names or counts.max() <= 1:
        return counts >= 1
    known = pd.DataFrame(counts).where(is_known)
    trailing = known.rolling(task.options.surge_window, min_periods=1).mean()
    usual = trailing.shift().ffill().bfill().to_numpy()
    treatment = task.treatments[task.treatment_names.index(name)]
    return treatment.applied(counts, usual, task.architecture.surge_ratio)


def _reaction(panel: Panel, options: ImpactOptions) -> float:
    """A score test's z for whether a place's starts follow its recent residuals, from the model of
    untreated counts. It is clustered by period, so a policy with few starts is not judged."""
    untreated = Timing.untreated_cells(panel, options)
    expected, _ = fit_multiplicative(panel.outcome, untreated)
    residuals = untreated * (panel.outcome - expected) / np.sqrt(np.maximum(expected, 1e-9))
    recent = pd.DataFrame(residuals).ewm(halflife=REACTION_HALF_LIFE).mean().to_numpy()
    gap = 1 + options.anticipation
    could_start = untreated[:-gap] & panel.observed[gap:]
    cells = np.maximum(could_start.sum(axis=0), 1)
    starts, recent = (
        one - np.sum(could_start * one, axis=0) / cells
        for one in (panel.treated[gap:], recent[:-gap])
    )
    scores = np.sum(could_start * starts * recent, axis=1)
    return float(scores.sum() / np.sqrt(np.sum(scores**2) + 1e-12))


def _bar_neighbours(task: Task, panel: Panel, options: ImpactOptions, notes: list[Note]) -> Panel:
    """Effects spill over, so a place is no control while its neighbour is treated."""
    untreated = Timing.untreated_cells(panel, options)
    is_exposed = untreated & (task.graph.average(1.0 * (panel.observed & ~untreated)) > 0)
    if not is_exposed.any():
        return panel
    barred = replace(panel, observed=panel.observed & ~is_exposed)
    if _comparable_cells(barred, options) >= MIN_KEPT * _comparable_cells(panel, options):
        message = (
            f"{int(is_exposed.sum()):,} place-periods next to a treated place were not used as "
            "controls, in case the effect spills over."
        )
        notes.append(Note("NEIGHBOURS_LEFT_OUT", message))
        return barred
    message = (
        "Too few places were far from every treated one, so their neighbours serve as controls. "
        "If the effect spills over, the estimate is only how much more the treated places changed."
    )
    notes.append(Note("NEIGHBOURS_AS_CONTROLS", message))
    return panel


def _comparable_cells(panel: Panel, options: ImpactOptions) -> int:
    try:
        usable = comparable(panel, "counts", options, [])
    except Unanswerable:
        return 0
    return int(np.sum(usable.treated & usable.observed))
