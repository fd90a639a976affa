"""Keeping forecasts as they were issued, and scoring them later. Only scoring loads torch."""

import logging
from typing import TYPE_CHECKING

from sqlalchemy.exc import OperationalError

from causecast.v1 import forecasts_pb2 as pb
from causecast_models import archive
from causecast_models.forecasting.serving.health import NOTHING_TO_SCORE, log_notes
from causecast_models.progress import Progress
from causecast_server.forecasters.amounts import with_exact
from causecast_server.forecasters.descriptions import answer_source
from causecast_server.forecasters.library import Library
from causecast_server.forecasters.logs import origin_of
from causecast_server.messages import as_messages, records
from causecast_server.store import Store
from causecast_server.store.models import Version

if TYPE_CHECKING:
    from causecast_models.forecasting.serving.live import LiveForecaster

MAX_UNEXPECTED = 1_000
MAX_SCORED_ROWS = 2_000_000
"""As many as a forecast may have. Beyond that, the latest are scored."""

logger = logging.getLogger(__name__)


def keep_issued(store: Store, version: Version, live: "LiveForecaster") -> None:
    """The whole forecast from the last period, the first time that any of it is asked for.

    A full disk loses the record, and not the answer.
    """
    from causecast_models.forecasting.serving.monitoring import Issued

    origin = origin_of(live.log, live.log.last)
    try:
        store.issued_forecasts.keep(version, origin, lambda: archive.dump(Issued.of(live)))
    except (OSError, OperationalError):
        logger.warning("An issued forecast could not be kept", exc_info=True)


def performance(
    store: Store,
    library: Library,
    request: pb.GetPerformanceRequest,
    progress: Progress,
    version: Version,
) -> pb.GetPerformanceResponse:
    """Of the model's record or, if the request names a version, of that one's forecasts."""
    model, log = library.read(version, progress)
    horizon = model.task.options.horizon
    since = log.calendar.parse(request.since, "since") if request.since else log.first
    first = max(log.last - MAX_SCORED_ROWS // (len(log.places) * horizon), log.first)
    first = min(max(first, since - horizon), log.last)
    find = store.issued_forecasts.own if "@" in request.name else store.issued_forecasts.record
    reply = pb.GetPerformanceResponse(source=answer_source(version, log))
    notes = [NOTHING_TO_SCORE]
    if kept := find(version, origin_of(log, first), origin_of(log, log.last - 1)):
        from causecast_models.forecasting.serving.monitoring import Issued, score_issued

        files = (store.files.read(row.file).to_pybytes() for row in kept.values())
        issued = (archive.load(Issued, content) for content in files)
        result = score_issued(library.live(version, progress), issued, since - log.first)
        outside = records(with_exact(result.outside.head(MAX_UNEXPECTED), pb.UnexpectedCount))
        reply.MergeFrom(pb.GetPerformanceResponse(rows=as_messages(result.scores), outside=outside))
        notes = result.notes
    warnings = as_messages((*notes, *log_notes(model.task, log)))
    reply.MergeFrom(pb.GetPerformanceResponse(warnings=warnings))
    return reply
