"""What the forecast service does without a job."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from causecast.v1 import forecasts_pb2 as pb
from causecast_models.progress import Progress
from causecast_server.cache import SizedCache
from causecast_server.calls.call import current
from causecast_server.forecasters import KIND
from causecast_server.forecasters.appends import append
from causecast_server.forecasters.descriptions import describe
from causecast_server.forecasters.library import Library
from causecast_server.forecasters.monitoring import keep_issued, performance
from causecast_server.predictors import to_table
from causecast_server.store import Store
from causecast_server.store.models import Version

ANSWERS_SHARE = 32
"""Answers get one part in this many of the cache's bytes. Only those of one message are kept."""
BYTES_PER_ANSWER = 4_096
"""What an answer and its key take beyond their content."""

Question = (
    pb.ForecastRequest
    | pb.NowcastRequest
    | pb.ReadHistoryRequest
    | pb.SamplePathsRequest
    | pb.ExplainForecastRequest
    | pb.WhatIfRequest
    | pb.RunScenarioRequest
    | pb.GetResponseCurveRequest
    | pb.RankInterventionsRequest
)


class Forecasters:
    def __init__(self, store: Store, cache_bytes: int) -> None:
        self._store = store
        self._library = Library(store, cache_bytes - cache_bytes // ANSWERS_SHARE)
        self._answers = SizedCache[tuple[Version, Any]](cache_bytes // ANSWERS_SHARE)

    def describe(self, name: str) -> pb.Forecaster:
        version, model, log = self._library.open(name)
        description = describe(version, model, log)
        self._library.keep(version, log)
        return description

    def append(
        self, request: pb.AppendEventsRequest, progress: Progress
    ) -> pb.AppendEventsResponse:
        return append(self._store, self._library, request, progress)

    def performance(
        self, request: pb.GetPerformanceRequest, progress: Progress
    ) -> pb.GetPerformanceResponse:
        return self._store.models.use(
            request.name,
            KIND,
            lambda version: performance(self._store, self._library, version, request, progress),
        )

    def compare(
        self, request: pb.CompareVersionsRequest, progress: Progress
    ) -> pb.VersionComparison:
        from causecast_server.forecasters.versions import compare_versions

        return compare_versions(self._store, self._library, request, progress)

    def answer(self, question: Question, progress: Progress) -> Iterator[Any]:
        # Before the name is checked, so that an empty request readies the server for long calls.
        import causecast_server.forecasters.answers  # noqa: F401

        return self._store.models.use(
            question.name, KIND, lambda version: self._answer(version, question, progress)
        )

    def _answer(self, version: Version, question: Question, progress: Progress) -> Iterator[Any]:
        if isinstance(question, pb.ForecastRequest) and (
            question.covariates or question.covariate_rows
        ):
            return self._supposed(version, question, progress)
        # The answer from a later revision or version takes the earlier one's place.
        key = question.DESCRIPTOR.name, question.SerializeToString(deterministic=True)
        if (held := self._answers.get(key)) and held[0] == version:
            return iter([held[1]])

        from causecast_server.forecasters.answers import ANSWERS

        is_forecast = isinstance(question, pb.ForecastRequest | pb.SamplePathsRequest)
        with current.call.sharing():
            live = self._library.live(version, progress)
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
        self, version: Version, request: pb.ForecastRequest, progress: Progress
    ) -> Iterator[pb.ForecastResponse]:
        """A forecast under supposed covariates is neither cached nor kept as issued."""
        from causecast_models.forecasting.serving.supposing import supposing
        from causecast_server.forecasters.answers import forecast

        tables = [self._store.datasets.open(name, "covariates") for name in request.covariates]
        tables += [to_table(request.covariate_rows)] if request.covariate_rows else []
        return forecast(supposing(self._library.live(version, progress), tables), version, request)
