"""Uploading, listing and deleting tables."""

from collections.abc import Iterator

from google.protobuf.empty_pb2 import Empty

from causecast.v1 import datasets_pb2 as pb
from causecast_models.tables.limits import size_of
from causecast_models.tables.reader import read_batches
from causecast_server.services.service import Service
from causecast_server.services.uploads import receive
from causecast_server.store.files import sha256
from causecast_server.store.names import check_id, new_id
from causecast_server.store.tables import write_batches

KEPT_OPTIONS = ("decimal", "date_order", "date_format")
"""They hold whenever the table is read. The others matter only while it is parsed."""


class Datasets(Service):
    def UploadDataset(self, parts: Iterator[pb.UploadDatasetRequest]) -> pb.Dataset:
        with receive(parts, self._store.settings) as (header, file, limits):
            kept = {option: getattr(header, option) for option in KEPT_OPTIONS}
            options = kept | {"encoding": header.encoding, "sheet": header.sheet}
            size, digest = size_of(file), sha256(file)
            digest.update("".join(options.values()).encode())
            dataset_id = header.dataset_id or new_id(header.request_id, digest.hexdigest())
            check_id(dataset_id, "dataset_id")
            with limits.scratch() as table:
                rows, columns = write_batches(read_batches(file, limits, **options), table)
                limits.check()
                dataset = pb.Dataset(
                    name=f"datasets/{dataset_id}",
                    rows=rows,
                    columns=columns,
                    size_bytes=size,
                    temporary=header.temporary,
                    **kept,
                )
                dataset.create_time.GetCurrentTime()
                return self._store.datasets.create(dataset, table, digest.hexdigest())

    def GetDataset(self, request: pb.GetDatasetRequest) -> pb.Dataset:
        return self._store.datasets.describe(request.name)

    def ListDatasets(self, request: pb.ListDatasetsRequest) -> pb.ListDatasetsResponse:
        datasets, token = self._store.datasets.page(request.page_size, request.page_token)
        return pb.ListDatasetsResponse(datasets=datasets, next_page_token=token)

    def DeleteDataset(self, request: pb.DeleteDatasetRequest) -> Empty:
        self._store.datasets.delete(request.name)
        return Empty()
