"""Models' names and versions."""

from collections.abc import Iterator

from google.longrunning.operations_proto_pb2 import Operation
from google.protobuf.empty_pb2 import Empty

from causecast.v1 import models_pb2 as pb
from causecast.v1.common_pb2 import Chunk
from causecast.v1.datasets_pb2 import Dataset
from causecast_models.errors import InvalidInput
from causecast_server.bundles import Bundle
from causecast_server.calls.call import current
from causecast_server.messages import in_chunks
from causecast_server.services.service import Service
from causecast_server.services.uploads import receive
from causecast_server.store.files import sha256
from causecast_server.store.names import check_id, new_id
from causecast_server.store.tables import as_one_cell, write_batches


class Models(Service):
    def GetModel(self, request: pb.GetModelRequest) -> pb.Model:
        return self._store.models.describe(request.name)

    def ListModels(self, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        models, token = self._store.models.page(request.page_size, request.page_token)
        return pb.ListModelsResponse(models=models, next_page_token=token)

    def RestoreModel(self, request: pb.RestoreModelRequest) -> pb.Model:
        if "@" not in request.name:
            message = "Name the version to restore, as in 'unrest@2'."
            raise InvalidInput("INVALID_NAME", message, field="name")
        if request.if_no_worse:
            from causecast_server.forecasters.library import Library
            from causecast_server.forecasters.versions import promote_if_no_worse

            library = Library(self._store, capacity=0)
            promote_if_no_worse(self._store, library, request.name, current.call.checkpoint)
        else:
            self._store.models.restore(request.name)
        return self._store.models.describe(request.name)

    def DeleteModel(self, request: pb.DeleteModelRequest) -> Empty:
        self._store.models.delete(request.name)
        return Empty()

    def ExportModel(self, request: pb.ExportModelRequest) -> Iterator[Chunk]:
        kind = self._store.models.describe(request.name).kind
        bundle = self._store.models.use(
            request.name, kind, lambda v: Bundle.of(self._store, v, kind)
        )
        for chunk in in_chunks(bundle.encode()):
            yield Chunk(data=chunk)

    def ImportModel(self, parts: Iterator[pb.ImportModelRequest]) -> Operation:
        with receive(parts, self._store.settings) as (header, file, limits):
            if header.model_id:
                check_id(header.model_id, "model_id")
            # The file waits for its job as a temporary dataset, which a retry names alike.
            digest = sha256(file).hexdigest()
            header.upload = f"datasets/{new_id(header.request_id, digest)}"
            dataset = Dataset(name=header.upload, temporary=True)
            with limits.scratch() as stored:
                write_batches([as_one_cell(file, "file")], stored)
                self._store.datasets.create(dataset, stored, digest)
        try:
            return self._describe(self._scheduler.submit("import", header, [header.upload]))
        finally:
            self._store.datasets.release(header.upload)
