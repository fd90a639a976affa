"""Stored tables."""

from typing import TYPE_CHECKING, Unpack

from causecast.arguments import reject_unknown, text
from causecast.calls.base import Calls
from causecast.results.result import RESULTS
from causecast.transport.connection import resource
from causecast.transport.records import to_answer
from causecast.transport.uploads import (
    FILE_OPTIONS,
    Dataset,
    FileOptions,
    Inputs,
    TableLike,
    upload,
)
from causecast.v1 import datasets_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

RESULTS[pb.DatasetDescription] = lambda _, message: to_answer(pb.ColumnDescription, message)


class DatasetCalls(Calls):
    def upload(
        self, table: TableLike, name: str | None = None, **options: Unpack[FileOptions]
    ) -> Dataset:
        """Store a table. The options settle a file that reads more than one way."""
        reject_unknown(options, FILE_OPTIONS)
        return upload(self._connection, table, text(name), **options)

    def describe(self, table: TableLike, **options: Unpack[FileOptions]) -> "pd.DataFrame":
        """name, type, missing, distinct, summary, problem: how each column would be read."""
        reject_unknown(options, FILE_OPTIONS)
        with Inputs(self._connection, options) as inputs:
            request = pb.DescribeDatasetRequest(dataset=inputs.name(table))
            job = self._start(self._connection.datasets.DescribeDataset, request)
        frame: pd.DataFrame = job.wait_or_cancel()
        # Its answer quotes the table, and would outlive one that was passed in the call.
        job.delete()
        return frame

    def dataset(self, name: str) -> Dataset:
        request = pb.GetDatasetRequest(name=resource("datasets", name))
        return Dataset.of(self._connection.call(self._connection.datasets.GetDataset, request))

    def datasets(self) -> list[Dataset]:
        method, request = self._connection.datasets.ListDatasets, pb.ListDatasetsRequest
        return list(map(Dataset.of, self._connection.pages(method, request, "datasets")))

    def delete_dataset(self, name: str) -> None:
        request = pb.DeleteDatasetRequest(name=resource("datasets", name))
        self._connection.delete(self._connection.datasets.DeleteDataset, request)
