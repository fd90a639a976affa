"""What a user should know about the state of a model's log."""

from itertools import compress

import numpy as np

from causecast_models.errors import listing, quote
from causecast_models.forecasting.data.covariates import gaps_are_usual
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.outages import gone_silent, outage_notes, unreported_notes
from causecast_models.forecasting.inputs.task import Task
from causecast_models.forecasting.serving.support import range_notes
from causecast_models.notes import Note
from causecast_models.tables.names import absent

NOTHING_TO_SCORE = Note(
    "NOTHING_TO_SCORE",
    "No issued forecast has a date that has passed. A forecast is kept when it is first asked for, "
    "and scored once its period's events are appended.",
)


def log_notes(task: Task, log: EventLog) -> list[Note]:
    labels = log.calendar.labels(log.first + np.arange(len(log.outages)))
    notes = outage_notes(labels, log.outages)
    if not log.outages[-1]:
        unknown = ~log.reported(task.places, task.types[task.outcome])[-1]
        notes += unreported_notes(list(compress(task.places, unknown)), labels[-1])
    notes += unused_notes(task, log) + _silence_notes(task, log) + _covariate_notes(task, log)
    return [*range_notes(task, log), *notes]


def unused_notes(task: Task, log: EventLog) -> list[Note]:
    """What the log holds and the model does not read. These take no pass over its cells."""
    notes = []
    if log.has_open_period:
        notes.append(
            Note(
                "PARTIAL_PERIOD",
                f"The period {log.calendar.label(log.last + 1)} is not complete, so its events are "
                "kept but not yet used. If it is complete, say so with observed_until.",
            )
        )
    if new := absent(log.places, task.places):
        message = (
            f"These places are new since training: {listing(new)}. Until a retraining they have no "
            "neighbours and no what-if or, in a model from an earlier release, no forecast."
        )
        notes.append(Note("NEW_LOCATIONS", message))
    for reason, kind, new in (
        ("NEW_EVENT_TYPES", "event types", absent(log.types, task.types)),
        ("NEW_COVARIATES", "covariates", absent(log.covariates.names, task.covariates)),
    ):
        if new:
            message = f"These {kind} are new since training, and unused until a retraining"
            notes.append(Note(reason, f"{message}: {listing(new)}."))
    return notes


def _silence_notes(task: Task, log: EventLog) -> list[Note]:
    """One place's or one type's feed can stop while the rest goes on."""
    types, latest = absent(task.types, log.spell_types), log.counts[log.last - log.first]
    if latest.any(axis=0).all() and latest.any(axis=1).all():
        return []
    counts = log.select(task.places, types)
    was_quiet = log.confirmed[: len(counts)] & ~counts.any(axis=(1, 2))
    counts = counts[~(log.outages | was_quiet | log.awaiting[: len(counts)])]
    if not len(counts):
        return []
    is_read = log.reported(task.places, task.types[task.outcome])[-1] | log.outages[-1]
    is_silent = np.r_[gone_silent(counts.sum(axis=1)), gone_silent(counts.sum(axis=2)) & is_read]
    silent = list(compress((*types, *task.places), is_silent))
    message = (
        f"Nothing has lately been recorded for {listing(silent)}, which is read as calm. If that "
        "feed stopped, send its events before relying on this."
    )
    return [Note("GONE_SILENT", message)] if silent else []


def _covariate_notes(task: Task, log: EventLog) -> list[Note]:
    """Name the covariates that training mostly had and the next forecast does not."""
    notes = []
    for name in task.covariates:
        needed = (
            log.last - log.first + 1 + (task.options.horizon if name in task.known_ahead else 0)
        )
        grid = task.covariate(log, name, needed)
        if np.isnan(grid[-1]).any() and not gaps_are_usual(grid[: task.train_periods]):
            notes.append(
                Note(
                    "COVARIATE_MISSING",
                    f"{quote(name)} is missing for {log.calendar.label(log.first + needed - 1)}, "
                    "so its mean stands in. Append its values.",
                )
            )
    return notes
