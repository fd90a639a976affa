"""From a forecaster to the messages that describe it."""

from dataclasses import asdict
from typing import Any

from causecast.v1 import forecasts_pb2
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.serving.health import log_notes
from causecast_models.forecasting.stored.rules import Rules
from causecast_models.tables.names import absent, fold
from causecast_server.messages import as_messages
from causecast_server.store.models import Version


def answer_source(version: Version, log: EventLog) -> forecasts_pb2.AnswerSource:
    return forecasts_pb2.AnswerSource(
        model=f"models/{version.model}",
        version=version.version,
        revision=version.revision,
        last_period=log.calendar.label(log.last),
    )


def describe(version: Version, model: Forecaster, log: EventLog) -> forecasts_pb2.Forecaster:
    task, calendar = model.task, log.calendar
    resolved: dict[str, Any] = {
        "outcome": task.types[task.outcome],
        "treatments": {"kinds": {one.event_type: one.kind for one in task.treatments}},
        "train_until": calendar.label(log.first + task.train_periods - 1),
        "bounds_weight": model.bounds_weight,
        "knowledge": {"edges": as_messages(task.knowledge)} if task.knowledge else None,
    }
    grid, known = log.columns.grid, {fold(p): at for p, at in task.graph.coordinates.items()}
    new = () if isinstance(model.base, Rules) else absent(log.places, task.places)
    is_amount = log.is_amount(task.types[task.outcome])
    effects = as_messages(model.summaries)
    for effect in effects:
        del effect["confounding_allowance"], effect["count_allowance"]
    return forecasts_pb2.Forecaster(
        source=answer_source(version, log),
        options=forecasts_pb2.ForecasterOptions(**asdict(task.options) | resolved),
        is_candidate=version.version > version.current_version,
        period=str(calendar),
        timezone=calendar.timezone,
        first_period=calendar.label(log.first),
        locations=(*task.places, *new),
        new_locations=new,
        event_types=task.types,
        covariates=task.covariates,
        graph=task.graph.source,
        validation_from=calendar.label(log.first + task.validation_from),
        validation=as_messages(model.validation),
        effects=effects,
        calibration=as_messages(model.calibration),
        positions=[
            forecasts_pb2.Position(
                location=place, lat=known[fold(place)][0], lon=known[fold(place)][1]
            )
            for place in task.places
            if fold(place) in known
        ],
        cell_height=grid.lat_step if grid else 0,
        cell_width=grid.lon_step if grid else 0,
        attention=as_messages(model.attention),
        is_amount=is_amount,
        is_busy=is_amount or any(note.reason == "OUTCOME_ALMOST_CERTAIN" for note in model.notes),
        has_late_reports=log.has_late_reports,
        regions=list(log.regions.columns),
        warnings=as_messages((*model.notes, *log_notes(task, log))),
    )
