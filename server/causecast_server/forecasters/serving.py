"""What the forecast service does without a job."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from causecast.v1 import forecasts_pb2 as pb
from causecast_models.forecasting.nn.chronos import use_chronos
from causecast_server.cache import SMALL_SHARE, SizedCache
from causecast_server.calls.call import current
from causecast_server.errors import NotFound
from causecast_server.forecasters import KIND
from causecast_server.forecasters.appends import append
from causecast_server.forecasters.batches import read_covariates
from causecast_server.forecasters.descriptions import describe
from causecast_server.forecasters.library import Library
from causecast_server.forecasters.monitoring import keep_issued, performance
from causecast_server.messages import in_replies
from causecast_server.store import Store
from causecast_server.store.models import Version
from causecast_server.store.names import parse_name
from causecast_server.store.tables import decode_table

ANSWERS_SHARE = 32
"""Answers get one part in this many of the cache's bytes. Only those of one message are kept."""
BYTES_PER_ANSWER = 4_096
"""What an answer and its key take beyond their content."""


class Forecasters:
    def __init__(self, store: Store, cache_bytes: int) -> None:
        use_chronos(store.settings.chronos)
        self._store, own = store, cache_bytes - 3 * cache_bytes // SMALL_SHARE
        self._library = Library(store, own - own // ANSWERS_SHARE)
        self._answers = SizedCache[tuple[Version, Any]](own // ANSWERS_SHARE)

    def GetForecaster(self, request: pb.GetForecasterRequest) -> pb.Forecaster:
        version, model, log = self._library.open(request.name)
        description = describe(version, model, log)
        self._library.keep(version, log)
        return description

    def AppendEvents(self, request: pb.AppendEventsRequest) -> pb.AppendEventsResponse:
        return append(self._store, self._library, request, current.call.checkpoint)

    def GetPerformance(self, request: pb.GetPerformanceRequest) -> pb.GetPerformanceResponse:
        score = partial(performance, self._store, self._library, request, current.call.checkpoint)
        return self._store.models.use(request.name, KIND, score)

    def CompareVersions(self, request: pb.CompareVersionsRequest) -> pb.VersionComparison:
        from causecast_server.forecasters.versions import compare_versions

        return compare_versions(self._store, self._library, request, current.call.checkpoint)

    def ReadBacktestPredictions(
        self, request: pb.ReadBacktestPredictionsRequest
    ) -> Iterator[pb.ReadBacktestPredictionsResponse]:
        job = self._store.jobs.get(parse_name(request.name, "operations"))
        if job.kind != "backtest" or not job.file:
            raise NotFound("backtest", job.id)
        rows = decode_table(self._store.files.read(job.file)).to_pandas()
        for part in in_replies(rows.filter(list(pb.BacktestRow.DESCRIPTOR.fields_by_name))):
            yield pb.ReadBacktestPredictionsResponse(**part)

    def __getattr__(self, rpc: str) -> Callable[[Any], Iterator[Any]]:
        """Every other RPC is a question to a live forecaster, and has a function in `ANSWERS`."""
        # Before the name is checked, so that an empty request readies the server for long calls.
        import causecast_server.forecasters.answers  # noqa: F401

        use = self._store.models.use
        return lambda question: use(question.name, KIND, partial(self._answer, question))

    def _answer(self, question: Any, version: Version) -> Iterator[Any]:
        if isinstance(question, pb.ForecastRequest) and (
            question.covariates or question.covariate_rows
        ):
            return self._supposed(version, question)
        # The answer from a later revision or version takes the earlier one's place.
        key = question.DESCRIPTOR.name, question.SerializeToString(deterministic=True)
        if (held := self._answers.get(key)) and held[0] == version:
            return iter([held[1]])

        from causecast_server.forecasters.answers import ANSWERS

        is_forecast = isinstance(question, pb.ForecastRequest | pb.SamplePathsRequest)
        with current.call.sharing():
            live = self._library.live(version, current.call.checkpoint)
            if is_forecast:
                live.predicted(np.array([live.last]))
        parts = ANSWERS[type(question)](live, version, question)
        if len(first := list(islice(parts, 2))) == 1:
            size = BYTES_PER_ANSWER + len(key[1]) + 2 * first[0].ByteSize()
            self._answers.put(key, (version, first[0]), size)
        if is_forecast and not getattr(question, "preview", False):
            keep_issued(self._store, version, live)
        return chain(first, parts)

    def _supposed(
        self, version: Version, request: pb.ForecastRequest
    ) -> Iterator[pb.ForecastResponse]:
        """A forecast under supposed covariates is neither cached nor kept as issued."""
        from causecast_models.forecasting.serving.supposing import supposing
        from causecast_server.forecasters.answers import forecast

        tables = read_covariates(self._store, request)
        live = self._library.live(version, current.call.checkpoint)
        return forecast(supposing(live, tables), version, request)
