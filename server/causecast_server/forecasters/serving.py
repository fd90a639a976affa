"""What the forecast service does without a job."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from causecast.v1 import forecasts_pb2 as pb
from causecast_models.progress import Progress
from causecast_server.forecasters import KIND
from causecast_server.forecasters.appends import append
from causecast_server.forecasters.descriptions import describe
from causecast_server.forecasters.library import Library
from causecast_server.store import Store
from causecast_server.store.models import Version

CACHED_ANSWERS = 64
"""Only answers of one message are kept, so they hold about a megabyte each at most."""

Question = (
    pb.ForecastRequest
    | pb.ReadHistoryRequest
    | pb.WhatIfRequest
    | pb.RunScenarioRequest
    | pb.RankInterventionsRequest
)


class Forecasters:
    def __init__(self, store: Store, cached_models: int) -> None:
        self._store, self._library = store, Library(store, cached_models)
        self._answers: OrderedDict[object, Any] = OrderedDict()
        self._lock = threading.Lock()

    def describe(self, name: str) -> pb.Forecaster:
        return describe(*self._library.open(name))

    def append(
        self, request: pb.AppendEventsRequest, progress: Progress
    ) -> pb.AppendEventsResponse:
        return append(self._store, self._library, request, progress)

    def answer(self, question: Question, progress: Progress) -> Iterator[Any]:
        return self._store.models.use(
            question.name, KIND, lambda version: self._answer(version, question, progress)
        )

    def _answer(self, version: Version, question: Question, progress: Progress) -> Iterator[Any]:
        key = version, type(question), question.SerializeToString(deterministic=True)
        with self._lock:
            if key in self._answers:
                self._answers.move_to_end(key)
                return iter([self._answers[key]])

        from causecast_server.forecasters.answers import ANSWERS

        parts = ANSWERS[type(question)](
            self._library.live(version).watched_by(progress), version, question
        )
        if len(first := list(islice(parts, 2))) == 1:
            with self._lock:
                self._answers[key] = first[0]
                if len(self._answers) > CACHED_ANSWERS:
                    self._answers.popitem(last=False)
        return chain(first, parts)
