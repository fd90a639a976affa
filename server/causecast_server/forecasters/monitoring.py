"""Keeping forecasts as they were issued, and scoring them later."""

import logging

from sqlalchemy.exc import OperationalError

from causecast.v1 import forecasts_pb2 as pb
from causecast_models import archive
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.monitoring import Issued, origins_since, score_issued
from causecast_server.forecasters.amounts import with_exact
from causecast_server.forecasters.replies import heading
from causecast_server.messages import as_messages, records
from causecast_server.store import Store
from causecast_server.store.models import Version

MAX_UNEXPECTED = 1_000

log = logging.getLogger(__name__)


def keep_issued(store: Store, version: Version, live: LiveForecaster) -> None:
    """The whole forecast from the last period, the first time that any of it is asked for.

    A full disk loses the record, and not the answer.
    """
    origin = live.log.calendar.label(live.log.last)
    if not store.issued_forecasts.has(version, origin):
        try:
            store.issued_forecasts.add(version, origin, archive.dump(Issued.of(live)))
        except (OSError, OperationalError):
            log.warning("An issued forecast could not be kept", exc_info=True)


def performance(
    store: Store, version: Version, live: LiveForecaster, request: pb.GetPerformanceRequest
) -> pb.GetPerformanceResponse:
    """A pinned version is scored alone. Otherwise each period's forecast is its latest
    version's."""
    is_pinned = "@" in request.name
    kept = store.issued_forecasts.between(version, *origins_since(live, request.since))
    files = {
        one.origin: one.file for one in kept if one.version == version.version or not is_pinned
    }
    issued = (archive.load(Issued, store.files.read(one).to_pybytes()) for one in files.values())
    result = score_issued(live, issued, request.since)
    return pb.GetPerformanceResponse(
        **heading(live, version, result.notes),
        rows=as_messages(result.scores),
        outside=records(with_exact(result.outside.head(MAX_UNEXPECTED), pb.UnexpectedCount)),
    )
