"""The questions about treatments that a forecaster answers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from causecast.arguments import Date, Names, text, texts
from causecast.connection import Connection, build
from causecast.errors import to_notes
from causecast.forecast_frames import annotate, answer_frame, place_names
from causecast.records import to_frame
from causecast.v1 import forecasts_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd


class InterventionQuestions:
    """A part of `Forecaster`."""

    _connection: Connection
    _name: str

    def _current(self) -> pb.Forecaster:
        request = pb.GetForecasterRequest(name=self._name)
        return self._connection.call(self._connection.forecasts.GetForecaster, request)

    def what_if(
        self,
        treatment: str,
        locations: Names | None = None,
        start: Date | None = None,
        end: Date | None = None,
        extrapolate: bool = False,
    ) -> "pd.DataFrame":
        """The effect of applying `treatment` for one period, at each place on its own."""
        request = build(
            pb.WhatIfRequest,
            name=self._name,
            treatment=text(treatment),
            locations=place_names(locations),
            start=text(start),
            end=text(end),
            extrapolate=extrapolate,
        )
        return answer_frame(
            pb.WhatIfRow, self._connection.stream(self._connection.forecasts.WhatIf, request)
        )

    def scenario(
        self,
        interventions: Mapping[str, Names],
        at: Date | None = None,
        *,
        extrapolate: bool = False,
    ) -> "pd.DataFrame":
        """The change everywhere from applying, all at once, each treatment at its places."""
        pairs = [
            pb.Intervention(treatment=text(treatment), location=place)
            for treatment, places in interventions.items()
            for place in texts(places)
        ]
        request = build(
            pb.RunScenarioRequest,
            name=self._name,
            interventions=pairs,
            at=text(at),
            extrapolate=extrapolate,
        )
        parts = self._connection.stream(self._connection.forecasts.RunScenario, request)
        return answer_frame(pb.ScenarioRow, parts)

    def rank(
        self,
        treatment: str,
        k: int = 5,
        *,
        at: Date | None = None,
        lead: int = 1,
        goal: str = "reduce",
        locations: Names | None = None,
    ) -> "pd.DataFrame":
        """Where `k` interventions together do most to `reduce`, or `increase`, the outcome."""
        request = build(
            pb.RankInterventionsRequest,
            name=self._name,
            treatment=text(treatment),
            k=k,
            at=text(at),
            lead=lead,
            goal=goal,
            locations=place_names(locations),
        )
        ranking = self._connection.call(self._connection.forecasts.RankInterventions, request)
        return answer_frame(pb.RankedIntervention, [ranking])

    def effects(self) -> "pd.DataFrame":
        """Each treatment's average effects, with the checks that it failed."""
        current = self._current()
        frame = to_frame(pb.TreatmentEffect, current.effects)
        failed = [" ".join(check.reason for check in effect.checks) for effect in current.effects]
        frame.insert(1, "failed_checks", failed)
        notes = to_notes(check for effect in current.effects for check in effect.checks)
        return annotate(frame, current.source, list(dict.fromkeys(notes)), stacklevel=2)
