"""Uploading, listing and deleting tables."""

import hashlib
from collections.abc import Iterator

from google.longrunning.operations_proto_pb2 import Operation
from google.protobuf.empty_pb2 import Empty
from grpc import ServicerContext

from causecast.v1 import datasets_pb2 as pb
from causecast.v1.datasets_pb2_grpc import DatasetServiceServicer
from causecast_models.tables import read_table
from causecast_models.tables.limits import Limits
from causecast_server.interceptors import while_wanted
from causecast_server.services.service import Service
from causecast_server.services.uploads import receive
from causecast_server.store.names import check_id, new_id


class DatasetService(Service, DatasetServiceServicer):
    def UploadDataset(
        self, request_iterator: Iterator[pb.UploadDatasetRequest], context: ServicerContext
    ) -> pb.Dataset:
        limits = Limits(self._settings.max_upload_bytes, self._settings.max_rows)
        header, data = receive(request_iterator, context, limits.size)
        dataset_id = check_id(header.dataset_id or new_id(), "dataset_id")
        table = read_table(
            data,
            decimal=header.decimal,
            date_order=header.date_order,
            encoding=header.encoding,
            sheet=header.sheet,
            limits=limits,
        )
        while_wanted(context)("Reading", 1)
        digest = hashlib.sha256(data)
        digest.update(
            f"{header.decimal}{header.date_order}{header.encoding}{header.sheet}".encode()
        )
        dataset = pb.Dataset(
            name=f"datasets/{dataset_id}",
            rows=table.num_rows,
            columns=table.column_names,
            size_bytes=len(data),
            temporary=header.temporary,
            decimal=header.decimal,
            date_order=header.date_order,
        )
        dataset.create_time.GetCurrentTime()
        return self._store.datasets.create(dataset, table, digest.hexdigest())

    def GetDataset(self, request: pb.GetDatasetRequest, context: ServicerContext) -> pb.Dataset:
        return self._store.datasets.describe(request.name)

    def DescribeDataset(
        self, request: pb.DescribeDatasetRequest, context: ServicerContext
    ) -> Operation:
        return self._submit("description", request, request.dataset)

    def ListDatasets(
        self, request: pb.ListDatasetsRequest, context: ServicerContext
    ) -> pb.ListDatasetsResponse:
        datasets, token = self._store.datasets.page(request.page_size, request.page_token)
        return pb.ListDatasetsResponse(datasets=datasets, next_page_token=token)

    def DeleteDataset(self, request: pb.DeleteDatasetRequest, context: ServicerContext) -> Empty:
        self._store.datasets.delete(request.name)
        return Empty()
