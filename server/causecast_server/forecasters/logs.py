"""A forecaster's log in the store: a file, and the changes since it was written."""

from causecast_models import archive
from causecast_models.forecasting.data.log import Change, EventLog
from causecast_server.store import Store
from causecast_server.store.event_logs import AppliedBatch
from causecast_server.store.models import Version

MAX_CHANGE_BYTES = 2**22
"""A larger change is too big for a database record, so the log's file is written anew."""
REPLAY_BYTES = 2**16
"""Applying even the smallest change takes about as long as reading this much of a file."""


def read_log(store: Store, version: Version, known: tuple[int, EventLog] | None = None) -> EventLog:
    """`known` is an earlier revision's number and log, to start from if the changes reach back."""
    if known is None or known[0] < version.file_revision:
        content = store.files.read(version.event_file).to_pybytes()
        known = version.file_revision, archive.load(EventLog, content)
    revision, log = known
    for content in store.event_logs.changes(version, after=revision):
        log = log.changed(archive.load(Change, content))
    return log


def write_revision(
    store: Store, version: Version, log: EventLog, change: Change, batch: AppliedBatch, size: int
) -> Version:
    """Store the change alone, until the changes take as long to read as the whole log of `size`
    bytes. So the cost of writing that anew is spread over batches that were as large in all."""
    content, origin = archive.dump(change), origin_of(log, log.last)
    backlog = store.event_logs.backlog(version) + len(content)
    backlog += REPLAY_BYTES * (version.revision - version.file_revision)
    if len(content) > MAX_CHANGE_BYTES or backlog > max(size, MAX_CHANGE_BYTES):
        return store.event_logs.rewrite(version, archive.dump(log), batch, origin)
    return store.event_logs.add_change(version, content, batch, origin)


def origin_of(log: EventLog, period: int) -> str:
    """A text that sorts by time. Dates do, and numbers are given one length so that they do."""
    return str(period + 2 * 10**15) if log.calendar.is_numbered else log.calendar.label(period)
