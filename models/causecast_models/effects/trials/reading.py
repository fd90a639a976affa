"""A trial's assignment, from the columns that the user named or the covariates that show it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Floats
from causecast_models.effects.sample import AnySample, Selection, read_denominator, read_strata
from causecast_models.effects.trials.assignment import Assignment
from causecast_models.effects.trials.drift import find_drift, spans
from causecast_models.effects.trials.options import TrialOptions
from causecast_models.errors import Unanswerable, quote
from causecast_models.notes import Note
from causecast_models.tables import Table

MIN_COMPARABLE_SHARE = 0.1
"""With less, the strata are a mistake, such as a name for each row. A judgement."""


def with_assignment(
    sample: AnySample, selection: Selection, options: TrialOptions
) -> tuple[AnySample, list[Note]]:
    """A trial with one chance for all rows, and a plain outcome, is left as it is."""
    if not options.randomized:
        return sample, []
    table, units = selection.table, selection.units
    trial = Assignment(
        read_strata(_with_spans(table, options.strata), options.strata),
        np.ones(len(table)) if units is None else units,
        _read_propensity(sample, selection, options.propensity) if options.propensity else None,
    )
    notes = []
    if options.outcome and not options.propensity:
        arms = np.array(sample.arms[1:], float)
        if drift := find_drift(selection, sample, arms, trial):
            if drift.is_covariate and options.has_trial_method:
                codes = trial.strata * (drift.periods.max() + 1) + drift.periods
                trial = replace(trial, strata=np.unique(codes, return_inverse=True)[1])
                message = f"{drift.finding}, so the arms were compared within its levels."
                notes.append(Note("STRATIFIED_BY_TIME", message))
            elif not drift.is_covariate:
                is_planned = bool(vars(options).get("treated_share"))
                notes.append(drift.judge(f"strata={quote(drift.column)}", is_planned=is_planned))
    if (amounts := read_denominator(table, options.denominator)) is not None:
        if not all(amounts[arm].any() for arm in sample.arms):
            message = f"{quote(options.denominator)} is zero throughout an arm, so it has no ratio."
            raise Unanswerable("NO_VARIATION", message, field="denominator")
        trial = replace(trial, denominator=amounts / amounts.mean())
        sample = replace(sample, outcome=sample.outcome / amounts.mean())
    is_simple = not (trial.strata.any() or options.propensity or options.denominator)
    return (sample if is_simple and trial.units.max() == 1 else replace(sample, trial=trial)), notes


def _with_spans(table: Table, names: Sequence[str]) -> Table:
    """A number that most rows share with no other, such as a time in seconds, is cut into spans."""
    for name in table.present(*names):
        if not (table.is_categorical(name) or table.is_temporal(name)):
            times = table.numbers(name)
            if 2 * np.sum(np.unique(times, return_counts=True)[1] == 1) > len(times):
                table = table.with_columns({name: pa.array(spans(times))})
    return table


def _read_propensity(sample: AnySample, selection: Selection, name: str) -> Floats:
    """The column is the chance of treatment or, with more arms, that of the row's own arm."""
    given = selection.table.numbers(name)
    own = np.where(sample.treatment, given, 1 - given) if sample.treatment.dtype == bool else given
    complaint = "is not a chance from 0 to 1 that allows the arm which the row got."
    selection.table.refuse_rows(name, ~((own > 1e-9) & (own <= 1)), "INVALID_CHANCE", complaint)
    return own


def comparable_rows(sample: AnySample) -> tuple[AnySample, list[Note]]:
    """Without the rows that could have had only one arm, or whose stratum lacks an arm."""
    if not (trial := sample.trial):
        return sample, []
    is_open = np.ones(len(sample.rows), bool) if trial.propensity is None else trial.propensity < 1
    is_kept = is_open & np.all([trial.stratum_means(arm & is_open) for arm in sample.arms], axis=0)
    if is_kept.all():
        return sample, []
    lost, whole = trial.units @ ~is_kept, trial.units.sum()
    finding = f"{lost:,.0f} of {whole:,.0f} rows have a stratum that lacks an arm, or a chance of 1"
    if lost > (1 - MIN_COMPARABLE_SHARE) * whole:
        message = f"{finding}. Give fewer, larger strata: those within which arms were drawn."
        raise Unanswerable("NO_OVERLAP", message, field="strata")
    message = f"{finding}, so the estimate is for the rest."
    return sample.take(np.flatnonzero(is_kept)), [Note("ESTIMAND_CHANGED", message)]
