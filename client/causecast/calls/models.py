"""Models' names and versions, whatever their kind."""

from uuid import uuid4

from causecast.arguments import File, text
from causecast.calls.base import Calls
from causecast.errors import Error
from causecast.exports import save
from causecast.results.model import Model
from causecast.results.result import RESULTS
from causecast.transport.connection import build, resource
from causecast.transport.sources import content
from causecast.transport.uploads import send
from causecast.v1 import models_pb2

RESULTS[models_pb2.Model] = lambda _, message: Model.of(message)


class ModelCalls(Calls):
    def model(self, name: str) -> Model:
        request = models_pb2.GetModelRequest(name=resource("models", name))
        return Model.of(self._connection.call(self._connection.models.GetModel, request))

    def models(self) -> list[Model]:
        method, request = self._connection.models.ListModels, models_pb2.ListModelsRequest
        return list(map(Model.of, self._connection.pages(method, request, "models")))

    def restore_model(self, name: str, version: int, *, if_no_worse: bool = False) -> Model:
        """Make a version the current one: promote a candidate, or go back. With `if_no_worse`, a
        forecaster that is not shown to be no worse is refused as `NOT_PROMOTED`."""
        name = f"{resource('models', name)}@{version}"
        request = build(models_pb2.RestoreModelRequest, name=name, if_no_worse=if_no_worse)
        return Model.of(self._connection.call(self._connection.models.RestoreModel, request))

    def prune_model(self, name: str, keep: int) -> list[int]:
        """Delete the versions that are neither current nor among the newest `keep`, and list them.
        The record of issued forecasts stays."""
        if not isinstance(keep, int) or keep < 0:
            raise Error.invalid("INVALID_OPTION", "keep is a whole number, 0 or more.", "keep")
        model = self.model(name)
        old = sorted(set(sorted(model.versions, reverse=True)[keep:]) - {model.version})
        for version in old:
            self.delete_model(f"{model.name}@{version}")
        return old

    def delete_model(self, name: str) -> None:
        """Delete a model with its events or, given `name@version`, one old version."""
        request = models_pb2.DeleteModelRequest(name=resource("models", name))
        self._connection.delete(self._connection.models.DeleteModel, request)

    def export_model(self, name: str, path: File) -> None:
        """Write one version, with its events and the model's issued forecasts, as one file."""
        request = models_pb2.ExportModelRequest(name=resource("models", name))
        parts = self._connection.stream(self._connection.models.ExportModel, request)
        save(path, b"".join(part.data for part in parts))

    def import_model(self, path: File, name: str | None = None, *, promote: bool = True) -> Model:
        """Add an exported model as the next version of `name`, by default its own."""
        connection, data = self._connection, content(path)
        header = models_pb2.ImportModelHeader(
            model_id=text(name), size_bytes=len(data), request_id=uuid4().hex, promote=promote
        )
        operation = send(
            connection, connection.models.ImportModel, models_pb2.ImportModelRequest, header, data
        )
        return self.model(self._job(operation).wait_or_cancel().name)
