"""Jobs, as standard long-running operations (AIP-151).

A failed job's message may quote cells of a table that was deleted with the job. It is then given
only to callers who may write, and is erased once one of them has waited for it.
"""

import re
from collections.abc import Collection, Iterator

from google.longrunning import operations_proto_pb2 as pb
from google.protobuf.empty_pb2 import Empty

from causecast_models.errors import invalid_option, quote
from causecast_server.calls.call import current
from causecast_server.services.service import Service, to_operation
from causecast_server.store.database import Record
from causecast_server.store.jobs import CANCELLED, FAILED, QUEUED, RUNNING, SUCCEEDED
from causecast_server.store.names import parse_name

MAX_WAIT_SECONDS = 10.0
"""A wait holds one of the server's threads."""
MAX_TERMS = 10
UNFINISHED, FINISHED = (QUEUED, RUNNING), (SUCCEEDED, FAILED, CANCELLED)
WITHHELD = "The message may quote a deleted table, so only a writer who waits for the job gets it."

_TERM = re.compile(r"(?:metadata\.)?(model|kind|state|done) *= *([\"']?)([\w./-]+)\2", re.ASCII)


class Operations(Service):
    def GetOperation(self, request: pb.GetOperationRequest) -> pb.Operation:
        job = self._store.jobs.get(parse_name(request.name, "operations"))
        operation = self._describe(job)
        return operation if current.call.may_write else self._withholding(job, operation)

    def WaitOperation(self, request: pb.WaitOperationRequest) -> pb.Operation:
        seconds = request.timeout.seconds + request.timeout.nanos / 1e9
        if not request.HasField("timeout") or seconds > MAX_WAIT_SECONDS:
            seconds = MAX_WAIT_SECONDS
        job_id = parse_name(request.name, "operations")
        with self._scheduler.waiting.for_end(job_id) as ended:
            job = self._store.jobs.get(job_id)
            if job.result is None and current.call.context.add_callback(ended.set):
                ended.wait(seconds)
                current.call.check()
                job = self._store.jobs.get(job_id)
        if not current.call.may_write:
            return self._withholding(job, self._describe(job))
        if self._store.jobs.quotes_lost_table(job):
            self._store.jobs.erase_error(job)
        return self._describe(job)

    def ListOperations(self, request: pb.ListOperationsRequest) -> pb.ListOperationsResponse:
        """A response is given by its type alone, as a page of them could pass a message's limit."""
        wanted = list(_conditions(request.filter))
        jobs, token = self._store.jobs.page(request.page_size, request.page_token, wanted)
        operations = [self._withholding(job, to_operation(job)) for job in jobs]
        for operation in operations:
            if operation.HasField("response"):
                operation.response.value = b""
        return pb.ListOperationsResponse(operations=operations, next_page_token=token)

    def CancelOperation(self, request: pb.CancelOperationRequest) -> Empty:
        self._store.jobs.cancel(parse_name(request.name, "operations"))
        return Empty()

    def DeleteOperation(self, request: pb.DeleteOperationRequest) -> Empty:
        self._store.jobs.delete(parse_name(request.name, "operations"))
        return Empty()

    def _withholding(self, job: Record, operation: pb.Operation) -> pb.Operation:
        if self._store.jobs.quotes_lost_table(job):
            operation.error.message = WITHHELD
        return operation


def _conditions(text: str) -> Iterator[tuple[str, Collection[str]]]:
    """The equalities of a filter (AIP-160), each as a column of jobs and the values it allows."""
    states = {state: [state] for state in (*UNFINISHED, *FINISHED)}
    choices = {"state": states, "done": {"true": list(FINISHED), "false": list(UNFINISHED)}}
    for term in filter(None, map(str.strip, text.split(" AND ", MAX_TERMS - 1))):
        if not (match := _TERM.fullmatch(term)):
            raise invalid_option(
                "filter",
                f"compares model, kind, state or done, as in 'model = city AND state = failed', "
                f"not {quote(term)}",
            )
        field, _, value = match.groups()
        if field not in choices:
            yield field, [value.removeprefix("models/")]
        elif allowed := choices[field].get(value.lower().removeprefix("state_")):
            yield "state", allowed
        else:
            known = ", ".join(choices[field])
            raise invalid_option("filter", f"takes a {field} among {known}, not {quote(value)}")
