"""Stored tables."""

from typing import TYPE_CHECKING

from causecast.arguments import text
from causecast.calls.base import Calls
from causecast.connection import resource
from causecast.jobs import start_on_table
from causecast.uploads import Dataset, TableLike, upload
from causecast.v1 import datasets_pb2

if TYPE_CHECKING:
    import pandas as pd


class DatasetCalls(Calls):
    def upload(
        self,
        table: TableLike,
        name: str | None = None,
        *,
        decimal: str | None = None,
        date_order: str | None = None,
        date_format: str | None = None,
        encoding: str | None = None,
    ) -> Dataset:
        """Store a table. The options settle a file that reads more than one way."""
        spelling = {
            "decimal": decimal,
            "date_order": date_order,
            "date_format": date_format,
            "encoding": encoding,
        }
        return upload(self._connection, table, text(name), **spelling)

    def describe(self, table: TableLike) -> "pd.DataFrame":
        """name, type, missing, distinct, summary, problem: how each column would be read."""
        request = datasets_pb2.DescribeDatasetRequest()
        method = self._connection.datasets.DescribeDataset
        job = self._job(start_on_table(self._connection, method, request, table))
        frame: pd.DataFrame = job.wait_or_cancel()
        # Its answer quotes the table, and would outlive one that was passed in the call.
        job.delete()
        return frame

    def dataset(self, name: str) -> Dataset:
        request = datasets_pb2.GetDatasetRequest(name=resource("datasets", name))
        return Dataset.of(self._connection.call(self._connection.datasets.GetDataset, request))

    def datasets(self) -> list[Dataset]:
        method, request = self._connection.datasets.ListDatasets, datasets_pb2.ListDatasetsRequest
        return list(map(Dataset.of, self._connection.pages(method, request, "datasets")))

    def delete_dataset(self, name: str) -> None:
        request = datasets_pb2.DeleteDatasetRequest(name=resource("datasets", name))
        self._connection.delete(self._connection.datasets.DeleteDataset, request)
