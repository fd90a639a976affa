"""Training and backtesting forecasters."""

from typing import Literal, Unpack, overload

from causecast.arguments import Date
from causecast.calls.base import Calls
from causecast.results.feed import Feed
from causecast.results.forecaster import Backtest, Forecaster
from causecast.transport.connection import resource
from causecast.transport.generated.forecasts import (
    RUN_BACKTEST,
    TRAIN_FORECASTER,
    RunBacktestOptions,
    TrainForecasterOptions,
)
from causecast.transport.jobs import Job
from causecast.transport.uploads import TableLike
from causecast.v1 import forecasts_pb2


class ForecastCalls(Calls):
    @overload
    def train_forecaster(
        self,
        events: TableLike,
        *,
        outcome: str,
        wait: Literal[True] = True,
        **options: Unpack[TrainForecasterOptions],
    ) -> Forecaster: ...

    @overload
    def train_forecaster(
        self,
        events: TableLike,
        *,
        outcome: str,
        wait: Literal[False],
        **options: Unpack[TrainForecasterOptions],
    ) -> Job[Forecaster]: ...

    def train_forecaster(
        self,
        events: TableLike,
        *,
        outcome: str,
        wait: bool = True,
        **options: Unpack[TrainForecasterOptions],
    ) -> Forecaster | Job[Forecaster]:
        """Train the next version of the model `name`. With `wait=False`, return its job."""
        method = self._connection.forecasts.TrainForecaster
        job: Job[Forecaster] = self._submit(
            method, TRAIN_FORECASTER, options, events=events, outcome=outcome
        )
        return job.wait_or_cancel() if wait else job

    def backtest(
        self,
        events: TableLike,
        *,
        outcome: str,
        test_from: Date,
        **options: Unpack[RunBacktestOptions],
    ) -> Backtest:
        """Train before `test_from`, forecast from there on, and score. No model is kept."""
        method = self._connection.forecasts.RunBacktest
        job: Job[Backtest] = self._submit(
            method, RUN_BACKTEST, options, events=events, outcome=outcome, test_from=test_from
        )
        return job.wait_or_cancel()

    def feed(self, name: str) -> Feed:
        """A stored forecaster's log, for a program that only appends. This makes no call."""
        return Feed(self._connection, resource("models", name))

    def forecaster(self, name: str) -> Forecaster:
        """A stored forecaster: `unrest` follows the current version, and `unrest@2` stays."""
        request = forecasts_pb2.GetForecasterRequest(name=resource("models", name))
        message = self._connection.call(self._connection.forecasts.GetForecaster, request)
        return Forecaster(self._connection, message, request.name)
