"""Training and backtesting forecasters."""

from typing import Literal, Unpack, overload

from causecast.arguments import Date, reject_unknown, text
from causecast.calls.base import Calls
from causecast.connection import build, resource
from causecast.forecaster import Backtest, Forecaster
from causecast.jobs import Job
from causecast.training_options import TrainingOptions, event_source, forecaster_options
from causecast.uploads import Inputs, TableLike
from causecast.v1 import forecasts_pb2


class ForecastCalls(Calls):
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
