"""The client: everything that a causecast server can do."""

import os
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self, Unpack, overload
from uuid import uuid4

from google.longrunning import operations_proto_pb2 as operations_pb2

from causecast.arguments import Date, Names, reject_unknown, text
from causecast.channels import File, Security, open_channel
from causecast.connection import Connection, build, resource
from causecast.effect_model import EffectModel
from causecast.errors import Error
from causecast.forecaster import Backtest, Forecaster
from causecast.jobs import Job
from causecast.local import LocalServer
from causecast.model import Model
from causecast.study import Study
from causecast.study_options import ColumnOptions, StudyOptions, columns, study_options
from causecast.training_options import TrainingOptions, event_source, forecaster_options
from causecast.uploads import Dataset, Inputs, TableLike, content, send, upload
from causecast.v1 import datasets_pb2, effects_pb2, forecasts_pb2, models_pb2

_RESULTS: dict[type, Callable[[Connection, Any], object]] = {
    effects_pb2.Study: Study,
    effects_pb2.EffectModel: EffectModel,
    forecasts_pb2.Forecaster: Forecaster,
    forecasts_pb2.Backtest: Backtest,
    models_pb2.Model: lambda _, message: Model.of(message),
}


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    tls: bool | None = None,
    ca_cert: File | None = None,
    client_cert: File | None = None,
    client_key: File | None = None,
    timeout: float = 600,
    retry_for: float = 30,
    home: File | None = None,
    progress: bool | None = None,
) -> "Client":
    """Connect to `address` or, with none, start a private server that keeps its state in `home`.

    The first six arguments, and `home`, default to CAUSECAST_ADDRESS, CAUSECAST_TOKEN and so on.
    TLS is used beyond loopback, or given a certificate. Each call has `timeout` seconds, and is
    retried for `retry_for` while the server is away. Progress bars show on a terminal.
    """

    def setting(name: str) -> str:
        return os.environ.get(f"CAUSECAST_{name.upper()}", "")

    progress = sys.stderr.isatty() if progress is None else progress
    if address := address or ("" if home else setting("address")):
        if tls is None and setting("tls"):
            tls = setting("tls").lower() not in ("0", "false", "no", "off")
        files = {"ca_cert": ca_cert, "client_cert": client_cert, "client_key": client_key}
        channel = open_channel(
            address, Security(tls, *(file or setting(name) for name, file in files.items()))
        )
        token = (token or setting("token")).strip()
        return Client(
            Connection(
                address,
                channel,
                token=token,
                timeout=timeout,
                retry_for=retry_for,
                progress=progress,
            )
        )

    server = LocalServer(home)
    channel = open_channel(server.address, Security())
    connection = Connection(
        server.address, channel, token="", timeout=timeout, retry_for=0, progress=progress
    )
    # Tied to the connection, which models and jobs hold after the client itself is dropped.
    return Client(connection, weakref.finalize(connection, server.stop))


class Client:
    def __init__(
        self, connection: Connection, stop_server: Callable[[], object] | None = None
    ) -> None:
        self._connection, self._stop_server = connection, stop_server

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()
        if self._stop_server:
            self._stop_server()

    def estimate_effect(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str | None,
        covariates: Names,
        **options: Unpack[StudyOptions],
    ) -> Study:
        """What `treatment` did to `outcome`, among rows alike in `covariates`.

        With `outcome=None` the study gives balance alone, so a design can be settled blind.
        """
        reject_unknown(options, StudyOptions)
        request = effects_pb2.EstimateEffectRequest(
            columns=columns(treatment, outcome, covariates, options), options=study_options(options)
        )
        with Inputs(self._connection) as inputs:
            request.dataset = inputs.name(table)
            job = self._start(self._connection.effects.EstimateEffect, request)
        study: Study = job.wait_or_cancel()
        return study if options.get("id_column") else study.labelled_by(table)

    def train_effect_model(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str,
        covariates: Names,
        name: str | None = None,
        **options: Unpack[ColumnOptions],
    ) -> EffectModel:
        """Train the next version of the model `name`, which predicts each row's effect."""
        reject_unknown(options, ColumnOptions)
        request = effects_pb2.TrainEffectModelRequest(
            model_id=text(name), columns=columns(treatment, outcome, covariates, options)
        )
        with Inputs(self._connection) as inputs:
            request.dataset = inputs.name(table)
            job: Job[EffectModel] = self._start(self._connection.effects.TrainEffectModel, request)
        return job.wait_or_cancel()

    def effect_model(self, name: str) -> EffectModel:
        request = effects_pb2.GetEffectModelRequest(name=resource("models", name))
        message = self._connection.call(self._connection.effects.GetEffectModel, request)
        return EffectModel(self._connection, message, request.name)

    @overload
    def train_forecaster(
        self,
        events: TableLike,
        *,
        outcome: str,
        name: str | None = None,
        train_until: Date | None = None,
        wait: Literal[True] = True,
        **options: Unpack[TrainingOptions],
    ) -> Forecaster: ...

    @overload
    def train_forecaster(
        self,
        events: TableLike,
        *,
        outcome: str,
        name: str | None = None,
        train_until: Date | None = None,
        wait: Literal[False],
        **options: Unpack[TrainingOptions],
    ) -> Job[Forecaster]: ...

    def train_forecaster(
        self,
        events: TableLike,
        *,
        outcome: str,
        name: str | None = None,
        train_until: Date | None = None,
        wait: bool = True,
        **options: Unpack[TrainingOptions],
    ) -> Forecaster | Job[Forecaster]:
        """Train the next version of the model `name`. With `wait=False`, return its job."""
        reject_unknown(options, TrainingOptions)
        settings = forecaster_options(outcome, train_until, options)
        with Inputs(self._connection) as inputs:
            request = forecasts_pb2.TrainForecasterRequest(
                model_id=text(name), source=event_source(inputs, events, options), options=settings
            )
            job: Job[Forecaster] = self._start(self._connection.forecasts.TrainForecaster, request)
        return job.wait_or_cancel() if wait else job

    def backtest(
        self,
        events: TableLike,
        *,
        outcome: str,
        test_from: Date,
        refit_every: int | None = None,
        **options: Unpack[TrainingOptions],
    ) -> Backtest:
        """Train before `test_from`, forecast from there on, and score. No model is kept."""
        reject_unknown(options, TrainingOptions)
        settings = forecaster_options(outcome, None, options)
        with Inputs(self._connection) as inputs:
            request = build(
                forecasts_pb2.RunBacktestRequest,
                source=event_source(inputs, events, options),
                options=settings,
                test_from=text(test_from),
                refit_every=refit_every,
            )
            job: Job[Backtest] = self._start(self._connection.forecasts.RunBacktest, request)
        return job.wait_or_cancel()

    def forecaster(self, name: str) -> Forecaster:
        """A stored forecaster: `unrest` follows the current version, and `unrest@2` stays."""
        request = forecasts_pb2.GetForecasterRequest(name=resource("models", name))
        message = self._connection.call(self._connection.forecasts.GetForecaster, request)
        return Forecaster(self._connection, message, request.name)

    def model(self, name: str) -> Model:
        request = models_pb2.GetModelRequest(name=resource("models", name))
        return Model.of(self._connection.call(self._connection.models.GetModel, request))

    def models(self) -> list[Model]:
        method, request = self._connection.models.ListModels, models_pb2.ListModelsRequest
        return list(map(Model.of, self._connection.pages(method, request, "models")))

    def restore_model(self, name: str, version: int) -> Model:
        request = models_pb2.RestoreModelRequest(name=f"{resource('models', name)}@{version}")
        return Model.of(self._connection.call(self._connection.models.RestoreModel, request))

    def delete_model(self, name: str) -> None:
        """Delete a model with its events or, given `name@version`, one old version."""
        request = models_pb2.DeleteModelRequest(name=resource("models", name))
        self._connection.delete(self._connection.models.DeleteModel, request)

    def export_model(self, name: str, path: File) -> None:
        """Write one version, with its events, as one file."""
        request = models_pb2.ExportModelRequest(name=resource("models", name))
        parts = self._connection.stream(self._connection.models.ExportModel, request)
        try:
            Path(path).write_bytes(b"".join(part.chunk for part in parts))
        except OSError as error:
            raise Error.invalid(
                "UNWRITABLE_FILE", f"Cannot write {path}: {error.strerror}."
            ) from None

    def import_model(self, path: File, name: str | None = None) -> Model:
        """Add an exported model as the next version of `name`, by default its own."""
        connection, data = self._connection, content(path)
        header = models_pb2.ImportModelHeader(
            model_id=text(name), size_bytes=len(data), request_id=uuid4().hex
        )
        operation = send(
            connection, connection.models.ImportModel, models_pb2.ImportModelRequest, header, data
        )
        return self.model(self._job(operation).wait_or_cancel().name)

    def study(self, name: str) -> Study:
        request = effects_pb2.GetStudyRequest(name=resource("studies", name))
        return Study(
            self._connection, self._connection.call(self._connection.effects.GetStudy, request)
        )

    def studies(self) -> list[Study]:
        method, request = self._connection.effects.ListStudies, effects_pb2.ListStudiesRequest
        return [self.study(one.name) for one in self._connection.pages(method, request, "studies")]

    def delete_study(self, name: str) -> None:
        request = effects_pb2.DeleteStudyRequest(name=resource("studies", name))
        self._connection.delete(self._connection.effects.DeleteStudy, request)

    def upload(
        self,
        table: TableLike,
        name: str | None = None,
        *,
        decimal: str | None = None,
        date_order: str | None = None,
    ) -> Dataset:
        """Store a table. `decimal` and `date_order` settle a text file that reads both ways."""
        return upload(self._connection, table, text(name), decimal=decimal, date_order=date_order)

    def dataset(self, name: str) -> Dataset:
        request = datasets_pb2.GetDatasetRequest(name=resource("datasets", name))
        return Dataset.of(self._connection.call(self._connection.datasets.GetDataset, request))

    def datasets(self) -> list[Dataset]:
        method, request = self._connection.datasets.ListDatasets, datasets_pb2.ListDatasetsRequest
        return list(map(Dataset.of, self._connection.pages(method, request, "datasets")))

    def delete_dataset(self, name: str) -> None:
        request = datasets_pb2.DeleteDatasetRequest(name=resource("datasets", name))
        self._connection.delete(self._connection.datasets.DeleteDataset, request)

    def job(self, name: str) -> Job[Any]:
        """A job started by any client, to watch, wait for or cancel."""
        request = operations_pb2.GetOperationRequest(name=resource("operations", name))
        return self._job(self._connection.call(self._connection.operations.GetOperation, request))

    def jobs(self) -> list[Job[Any]]:
        method, request = (
            self._connection.operations.ListOperations,
            operations_pb2.ListOperationsRequest,
        )
        return list(map(self._job, self._connection.pages(method, request, "operations")))

    def _start(self, method: Any, request: Any) -> Job[Any]:
        request.request_id = uuid4().hex
        return self._job(self._connection.call(method, request))

    def _job(self, operation: operations_pb2.Operation) -> Job[Any]:
        connection = self._connection
        return Job(connection, operation, lambda result: _RESULTS[type(result)](connection, result))
