"""Applying a batch of events exactly once."""

from contextlib import suppress

from causecast.v1.forecasts_pb2 import AppendEventsRequest, AppendEventsResponse
from causecast_models.forecasting.serving.health import unused_notes
from causecast_models.notes import Note
from causecast_models.progress import Progress
from causecast_server.cache import size_of
from causecast_server.forecasters import KIND
from causecast_server.forecasters.batches import digest_of, digest_of_bytes, read_batch
from causecast_server.forecasters.descriptions import answer_source
from causecast_server.forecasters.library import Library
from causecast_server.forecasters.logs import write_revision
from causecast_server.messages import as_messages
from causecast_server.store import Store
from causecast_server.store.event_logs import AppliedBatch, Superseded
from causecast_server.store.names import check_key, new_id


def append(
    store: Store, library: Library, request: AppendEventsRequest, progress: Progress
) -> AppendEventsResponse:
    check_key(request.batch_id, "batch_id")
    log_id = store.models.resolve(request.name, KIND).event_log
    # Each round that is lost is one that another server's append won, so this ends.
    while True:
        with library.turn(("append", log_id), progress), suppress(Superseded):
            return _try(store, library, request, progress)


def _try(
    store: Store, library: Library, request: AppendEventsRequest, progress: Progress
) -> AppendEventsResponse:
    version, model, log = library.open(request.name, progress)
    batch = read_batch(store, request)
    batch_id, digest = request.batch_id or new_id(), digest_of(batch)
    events = store.event_logs.applied(version, batch_id, {digest, digest_of_bytes(store, request)})
    duplicate = events is not None
    notes: list[Note] = []
    if events is None:
        log, events, notes, change = batch.apply(log, model.task.places)
        progress("Appending", 1)
        applied = AppliedBatch(batch_id, digest, events, version.revision + 1)
        version = write_revision(store, version, log, change, applied, size_of(log))
        library.keep(version, log)
    return AppendEventsResponse(
        source=answer_source(version, log),
        warnings=as_messages((*notes, *unused_notes(model.task, log))),
        events=events,
        duplicate=duplicate,
    )
