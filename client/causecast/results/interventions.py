"""The questions about treatments that a forecaster answers."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from causecast.arguments import Date, Names, text, texts
from causecast.errors import Error, to_notes
from causecast.results.forecast_frames import annotate, answer_frame, place_names
from causecast.transport.connection import Connection, build
from causecast.transport.records import to_frame, to_record, to_rows
from causecast.v1 import common_pb2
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
        interventions: "Mapping[str, Names] | pd.DataFrame",
        at: Date | None = None,
        *,
        periods: int = 1,
        leads: int | None = None,
        versus: str = "withheld",
        extrapolate: bool = False,
    ) -> "pd.DataFrame":
        """The change everywhere from a plan: each treatment at its places, for so many periods.

        A frame of treatment, location, start and end gives each its own dates. The plan is compared
        with its treatments `withheld`, or with business as `usual`. `attrs["total"]` sums all
        rows, and `attrs["path"]` those of each lead.
        """
        request = build(
            pb.RunScenarioRequest,
            name=self._name,
            interventions=_steps(interventions),
            periods=periods,
            leads=leads,
            versus=versus,
            at=text(at),
            extrapolate=extrapolate,
        )
        parts = self._connection.stream(self._connection.forecasts.RunScenario, request)
        frame, total = answer_frame(pb.ScenarioRow, parts), to_record(parts[0].total)
        frame.attrs["total"] = {
            name: math.nan if value is None else value
            for name, value in total.items()
            if name not in ("date", "lead")
        }
        frame.attrs["path"] = [to_record(one) for one in parts[0].path]
        return frame

    def rank(
        self,
        treatment: str,
        k: int = 5,
        *,
        at: Date | None = None,
        lead: int | None = None,
        periods: int = 1,
        leads: int | None = None,
        goal: str = "reduce",
        locations: Names | None = None,
    ) -> "pd.DataFrame":
        """Where `k` interventions together do most to `reduce`, or `increase`, the outcome.

        Each lasts so many `periods`, and is judged at one `lead` or summed over `leads`.
        """
        request = build(
            pb.RankInterventionsRequest,
            name=self._name,
            treatment=text(treatment),
            k=k,
            at=text(at),
            lead=lead,
            periods=periods,
            leads=leads,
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
        if (frame.att.notna() & frame.count_att.isna()).any():
            message = "This model was stored without its average effects on counts. Retrain it."
            notes += to_notes([common_pb2.Warning(reason="RETRAIN_NEEDED", message=message)])
        return annotate(frame, current.source, list(dict.fromkeys(notes)), stacklevel=2)


def _steps(plan: "Mapping[str, Names] | pd.DataFrame") -> list[pb.Intervention]:
    rows: list[dict[str, Any]]
    if isinstance(plan, Mapping):
        rows = [
            {"treatment": t, "location": p} for t, places in plan.items() for p in texts(places)
        ]
    else:
        rows = to_rows(plan) if hasattr(plan, "columns") else [{"": None}]
    if set(rows[0] if rows else ()) - set(pb.Intervention.DESCRIPTOR.fields_by_name):
        message = (
            "A plan maps each treatment to its places, or is a frame of treatment, location, start "
            "and end."
        )
        raise Error.invalid("INVALID_OPTION", message, "interventions")
    return [
        build(pb.Intervention, **{name: text(one) for name, one in row.items()}) for row in rows
    ]
