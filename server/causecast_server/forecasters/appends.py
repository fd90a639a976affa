"""Applying a batch of events exactly once."""

import hashlib
from contextlib import suppress

from causecast.v1.forecasts_pb2 import AppendEventsRequest, AppendEventsResponse
from causecast_models import archive
from causecast_models.forecasting.data.sources import Batch
from causecast_models.forecasting.serving.health import log_notes
from causecast_models.notes import Note
from causecast_models.progress import Progress
from causecast_server.forecasters.descriptions import answer_source
from causecast_server.forecasters.library import Library
from causecast_server.messages import as_messages
from causecast_server.store import Store
from causecast_server.store.event_logs import Superseded
from causecast_server.store.names import check_key, new_id


def append(
    store: Store, library: Library, request: AppendEventsRequest, progress: Progress
) -> AppendEventsResponse:
    check_key(request.batch_id, "batch_id")
    # Each round that is lost is one that another append won, so this ends.
    while True:
        with suppress(Superseded):
            return _try(store, library, request, progress)


def _try(
    store: Store, library: Library, request: AppendEventsRequest, progress: Progress
) -> AppendEventsResponse:
    version, model, log = library.open(request.name)
    batch = Batch(
        store.datasets.open(request.events, "events") if request.events else None,
        [store.datasets.open(name, "covariates") for name in request.covariates],
        request.observed_until,
        tuple(request.replace),
        tuple(request.quiet),
    )
    batch_id, digest = request.batch_id or new_id(), _digest(store, request)
    events = store.event_logs.applied(version, batch_id, digest)
    duplicate = events is not None
    notes: list[Note] = []
    if events is None:
        log, events, notes = batch.apply(log, model.task.places)
        progress("Appending", 1)
        version = store.event_logs.advance(version, archive.dump(log), batch_id, digest, events)
    return AppendEventsResponse(
        source=answer_source(version, log),
        warnings=as_messages((*notes, *log_notes(model.task, log))),
        events=events,
        duplicate=duplicate,
    )


def _digest(store: Store, request: AppendEventsRequest) -> str:
    """Of the content, as a resent batch comes in new uploads."""
    content = AppendEventsRequest(
        events=request.events and store.datasets.digest(request.events),
        covariates=map(store.datasets.digest, request.covariates),
        observed_until=request.observed_until,
        replace=request.replace,
        quiet=request.quiet,
    )
    return hashlib.sha256(content.SerializeToString(deterministic=True)).hexdigest()
