"""The questions about treatments that a forecaster answers."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from google.protobuf.message import Message

from causecast.arguments import Date, Names, text, texts
from causecast.errors import to_notes
from causecast.results import plans, statements
from causecast.results.forecast_frames import annotate, answer_frame, counts_first, place_names
from causecast.transport.connection import Connection, build
from causecast.transport.records import to_frame, to_record
from causecast.v1 import common_pb2
from causecast.v1 import forecasts_pb2 as pb
from causecast.wording import span

if TYPE_CHECKING:
    import pandas as pd

COUNT_CHANGE = ("count_change", "count_low", "count_high")
ELASTICITY = ("elasticity", "elasticity_low", "elasticity_high")
GAIN = ("gain", "gain_low", "gain_high")


class InterventionQuestions:
    """A part of `Forecaster`. `attrs["statement"]` says in words what an answer compares."""

    _connection: Connection
    _message: pb.Forecaster
    _name: str

    @property
    def is_busy(self) -> bool:
        """The outcome is an amount, or nearly always occurs, so answers lead with its counts."""
        return self._message.is_busy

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
        *,
        value: float | None = None,
        change: float | None = None,
        percent: float | None = None,
    ) -> "pd.DataFrame":
        """The effect of applying `treatment` for one period, at each place on its own.

        An amount is set to a `value`, or moved from the usual one by a `change` or a `percent`.
        """
        request = build(
            pb.WhatIfRequest,
            name=self._name,
            treatment=text(treatment),
            locations=place_names(locations),
            start=text(start),
            end=text(end),
            extrapolate=extrapolate,
            value=value,
            change=change,
            percent=percent,
        )
        parts = self._connection.stream(self._connection.forecasts.WhatIf, request)
        frame, is_amount = (
            answer_frame(pb.WhatIfRow, parts),
            (value, change, percent) != (None,) * 3,
        )
        frame.attrs["statement"] = statements.of_one_period(self._message, treatment, is_amount)
        unused = ["propensity"] if is_amount else ["value", "usual"]
        return counts_first(frame.drop(columns=unused), self._message)

    def scenario(
        self,
        interventions: plans.Plan,
        at: Date | None = None,
        *,
        periods: int = 1,
        leads: int | None = None,
        versus: str = "withheld",
        extrapolate: bool = False,
    ) -> "pd.DataFrame":
        """The change everywhere from a plan, such as `{"flyer": ["north"], "price": {"north": 2}}`.

        An amount may also change, by `"+2"` or `"-10%"`, and one given alone is for all places. A
        frame of treatment, location, start, end and value gives each its own dates. The plan is
        compared with its treatments `withheld`, or with business as `usual`. `attrs["total"]` sums
        all rows, `attrs["path"]` those of each lead, and `attrs["plan"]` is the plan as read.
        """
        request = build(
            pb.RunScenarioRequest,
            name=self._name,
            interventions=plans.to_interventions(interventions, self._message),
            periods=periods,
            leads=leads,
            versus=versus,
            at=text(at),
            extrapolate=extrapolate,
        )
        parts = self._connection.stream(self._connection.forecasts.RunScenario, request)
        frame, first = answer_frame(pb.ScenarioRow, parts), parts[0]
        frame.attrs["total"] = _figures(first.total, but=("date", "lead"))
        frame.attrs["path"] = [to_record(one) for one in first.path]
        followed = span(len(first.path), self._message.period)
        self._state(frame, first, COUNT_CHANGE, f"over {followed}")
        return counts_first(frame, self._message)

    def response(
        self,
        treatment: str,
        locations: Names | None = None,
        *,
        at: Date | None = None,
        values: Iterable[float] | None = None,
        leads: int | None = None,
        extrapolate: bool = False,
    ) -> "pd.DataFrame":
        """The expected count at each value of an amount, set for one period at all `locations`.

        `attrs` hold the `usual` amount, and `elasticity`, `elasticity_low` and `elasticity_high`.
        """
        request = build(
            pb.GetResponseCurveRequest,
            name=self._name,
            treatment=text(treatment),
            locations=place_names(locations),
            at=text(at),
            values=None if values is None else plans.listed(values),
            leads=leads,
            extrapolate=extrapolate,
        )
        curve = self._connection.call(self._connection.forecasts.GetResponseCurve, request)
        frame = answer_frame(pb.ResponseRow, [curve])
        frame.attrs.update(_figures(curve, but=("source", "warnings", "rows")).items())
        elasticity = tuple(frame.attrs[name] for name in ELASTICITY)
        frame.attrs["statement"] = statements.of_response(self._message, request, elasticity)
        return frame

    def rank(
        self,
        treatment: Names,
        k: int | None = None,
        *,
        budget: float | None = None,
        costs: "plans.Costs | None" = None,
        per_unit: bool = False,
        values: plans.Values | None = None,
        at: Date | None = None,
        lead: int | None = None,
        periods: int = 1,
        leads: int | None = None,
        goal: str = "reduce",
        locations: Names | None = None,
    ) -> "pd.DataFrame":
        """The interventions that together do most to `reduce`, or `increase`, the outcome: `k` of
        them, 5 by default, or as many as a `budget` allows.

        Each lasts so many `periods`, and is judged at one `lead` or summed over `leads`. It costs
        1, unless `costs` gives a number, or one for each place, treatment or both. An amount is
        chosen among `values`, and with `per_unit` its cost is for each unit that it is moved.
        `attrs["total"]` has the `gain`, its limits and the `cost`, and `attrs["plan"]` the plan.
        """
        names = texts(treatment) or [""]
        request = build(
            pb.RankInterventionsRequest,
            name=self._name,
            treatment=names[0],
            treatments=names[1:],
            k=k,
            budget=budget,
            costs=plans.to_costs(costs, names, per_unit),
            values=plans.to_values(values, names, self._message),
            at=text(at),
            lead=lead,
            periods=periods,
            leads=leads,
            goal=goal,
            locations=place_names(locations),
        )
        ranking = self._connection.call(self._connection.forecasts.RankInterventions, request)
        frame = answer_frame(pb.RankedIntervention, [ranking])
        frame.attrs["total"] = _figures(ranking.total)
        self._state(frame, ranking, GAIN, "in all" if lead is None else f"at lead {lead}")
        return counts_first(frame.drop(columns=_empty(frame, "value")), self._message)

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
        frame = counts_first(frame.drop(columns=_empty(frame, *ELASTICITY)), current)
        return annotate(frame, current.source, list(dict.fromkeys(notes)), stacklevel=2)

    def _state(
        self, frame: "pd.DataFrame", reply: Any, figures: tuple[str, ...], over: str
    ) -> None:
        """Say what the plan is, and what it is compared with."""
        total = tuple(frame.attrs["total"][name] for name in figures)
        is_chance = figures == GAIN and self._message.options.threshold > 1
        frame.attrs["plan"] = [to_record(step) for step in reply.plan]
        frame.attrs["versus"] = reply.versus
        frame.attrs["statement"] = statements.of_plan(self._message, reply, total, over, is_chance)


def _figures(message: Message, but: tuple[str, ...] = ()) -> dict[str, float]:
    """With NaN for those that the data cannot give."""
    record = to_record(message).items()
    return {name: math.nan if value is None else value for name, value in record if name not in but}


def _empty(frame: "pd.DataFrame", *names: str) -> list[str]:
    return [name for name in names if frame[name].isna().all()]
