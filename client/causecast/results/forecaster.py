"""A trained forecaster, and the results of appending to and backtesting one."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from causecast.arguments import Date, File, Names, text
from causecast.exports import Rows
from causecast.results.comparison import VersionComparison
from causecast.results.feed import Feed
from causecast.results.forecast_frames import answer_columns, answer_frame, place_names
from causecast.results.impact import Impact
from causecast.results.interventions import InterventionQuestions
from causecast.results.result import Report, Reportable, to_job
from causecast.results.shapes import Shapes, feature_collection, features
from causecast.transport.columns import Columns, framed, rows_of
from causecast.transport.connection import Connection, build
from causecast.transport.generated import forecasts as calls
from causecast.transport.generated.impacts import ESTIMATE_LOG_IMPACT, EstimateLogImpactOptions
from causecast.transport.jobs import Job, start_with_options
from causecast.transport.options import RequestOptions
from causecast.transport.records import to_frame, to_rows
from causecast.v1 import forecasts_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd


class Forecaster(Feed, InterventionQuestions, Reportable, message=pb.Forecaster):
    """Questions go to the model's current version, unless it was opened as `name@version` or is a
    candidate.

    Each frame's `attrs` hold the `version`, `revision` and `warnings` of its answer.
    """

    def __init__(self, connection: Connection, message: pb.Forecaster, name: str = "") -> None:
        Reportable.__init__(self, connection, message)
        own = f"@{message.source.version}" if message.is_candidate else ""
        self._name = name or message.source.model + own
        self.name: str = message.source.model.removeprefix("models/")
        self.version: int = message.source.version
        self.is_candidate: bool = message.is_candidate
        self.outcome: str = message.options.outcome
        self.is_amount: bool = message.is_amount
        self.treatments: dict[str, str] = dict(sorted(message.options.treatments.kinds.items()))
        self.locations: list[str] = list(message.locations)

    def __repr__(self) -> str:
        return f"<Forecaster {self.name}@{self.version} of {self.outcome}>"

    def pinned(self) -> "Forecaster":
        """The version that answers now, which this one then keeps, with its log as it stands."""
        current = self._current()
        return Forecaster(
            self._connection, current, f"{current.source.model}@{current.source.version}"
        )

    @property
    def comparison(self) -> VersionComparison | None:
        """How it did on the periods that `retrain(if_no_worse=True)` held out."""
        if not self._message.HasField("comparison"):
            return None
        return VersionComparison(self._connection, self._message.comparison)

    @property
    def validation(self) -> "pd.DataFrame":
        """Scores on the latest training periods, beside simple rules'."""
        return to_frame(pb.Score, self._message.validation)

    @property
    def attention(self) -> "pd.DataFrame":
        """source, prior, here, nearby, overruled: what the model attends to, from 0 to 1."""
        return to_frame(pb.Attention, self._message.attention)

    def forecast_columns(
        self,
        start: Date | None = None,
        end: Date | None = None,
        **options: Unpack[calls.ForecastOptions],
    ) -> Columns:
        """date, location, lead, probability, expected_count, q5, q50, q95, in_sample

        `by` totals the places: "all", or one or more columns of the table of locations. `window`
        totals so many periods, ending at each row's date. With a population there is also a `rate`.
        `covariates` are supposed values of those known ahead, for this answer alone. Where one is
        far outside its range in training, `supported` is false and there are no figures, unless you
        `extrapolate`. A `preview` is not kept as issued, so `performance` will not score it.
        """
        options["locations"] = place_names(options.get("locations"))
        given = {"name": self._name, "start": start, "end": end}
        with calls.FORECAST.asking(self._connection, options, **given) as request:
            parts = self._connection.stream(self._connection.forecasts.Forecast, request)
        columns = answer_columns(pb.ForecastRow, parts)
        if not any(rate is not None for rate in columns["rate"]):
            del columns["rate"]
        if not self._message.options.known_ahead:
            del columns["supported"]
        return columns

    forecast = framed(forecast_columns)

    def nowcast(self, **options: Unpack[calls.NowcastOptions]) -> "pd.DataFrame":
        """date, location, reported, expected_count, q5, q50, q95: the latest periods, as they will
        stand once all reports are in."""
        options["locations"] = place_names(options.get("locations"))
        with calls.NOWCAST.asking(self._connection, options, name=self._name) as request:
            parts = self._connection.stream(self._connection.forecasts.Nowcast, request)
        return answer_frame(pb.NowcastRow, parts)

    def path_columns(self, n: int = 1000, locations: Names | None = None, seed: int = 0) -> Columns:
        """path, date, location, count: joint draws of what comes next, to total as you like."""
        request = build(
            pb.SamplePathsRequest, name=self._name, n=n, locations=place_names(locations), seed=seed
        )
        parts = self._connection.stream(self._connection.forecasts.SamplePaths, request)
        return answer_columns(pb.PathRow, parts)

    paths = framed(path_columns)

    def explain(self, location: object, lead: int = 1) -> "pd.DataFrame":
        """driver, contribution: they add up to the expected count. They predict, and do not
        cause."""
        request = build(
            pb.ExplainForecastRequest, name=self._name, location=text(location), lead=lead
        )
        reply = self._connection.call(self._connection.forecasts.ExplainForecast, request)
        frame = answer_frame(pb.Contribution, [reply])
        frame.attrs["note"] = reply.note
        return frame

    def performance(self, since: Date | None = None) -> "pd.DataFrame":
        """Scores of the forecasts as they were issued, with the columns of `validation`.

        `attrs["outside"]` lists the counts that fell outside their 90% range.
        """
        request = build(pb.GetPerformanceRequest, name=self._name, since=text(since))
        reply = self._connection.call(self._connection.forecasts.GetPerformance, request)
        frame = answer_frame(pb.Score, [reply])
        frame.attrs["outside"] = to_rows(to_frame(pb.UnexpectedCount, reply.outside))
        return frame

    def history(self, periods: int = 90, locations: Names | None = None) -> "pd.DataFrame":
        """date, location, count: the outcome lately, by default summed over all places."""
        request = build(
            pb.ReadHistoryRequest,
            name=self._name,
            periods=periods,
            locations=place_names(locations),
        )
        return answer_frame(
            pb.HistoryRow, self._connection.stream(self._connection.forecasts.ReadHistory, request)
        )

    def impact(self, treatment: str, **options: Unpack[EstimateLogImpactOptions]) -> Impact:
        """What `treatment` did in the log: the mean change in count per treated place-period."""
        method = self._connection.impacts.EstimateLogImpact
        job: Job[Impact] = self._submit(method, ESTIMATE_LOG_IMPACT, options, treatment=treatment)
        return job.wait_or_cancel()

    def report(
        self,
        path: File | None = None,
        *,
        shapes: Shapes | None = None,
        plan: "pd.DataFrame | None" = None,
    ) -> Report:
        """One self-contained page. It maps GeoJSON `shapes`, and draws an answer of `scenario`."""
        return self._report(path, shapes=shapes, plan=plan)

    def geojson(self, answer: "pd.DataFrame", shapes: Shapes | None = None) -> dict[str, Any]:
        """An answer's rows as features, with these shapes or else the places' coordinates."""
        places = answer.location.unique().tolist()
        return feature_collection(to_rows(answer), features(self.to_dict(), places, shapes))

    @overload
    def retrain(
        self,
        train_until: Date | None = None,
        *,
        wait: Literal[True] = True,
        **options: Unpack[calls.RetrainForecasterOptions],
    ) -> "Forecaster": ...

    @overload
    def retrain(
        self,
        train_until: Date | None = None,
        *,
        wait: Literal[False],
        **options: Unpack[calls.RetrainForecasterOptions],
    ) -> "Job[Forecaster]": ...

    def retrain(
        self,
        train_until: Date | None = None,
        *,
        wait: bool = True,
        **options: Unpack[calls.RetrainForecasterOptions],
    ) -> "Forecaster | Job[Forecaster]":
        """A new version, with the same options, from all the events so far.

        With `promote=False` it stays a candidate. With `if_no_worse` the latest periods are held
        out, and it becomes current only if its `comparison` on them shows that it is no worse.
        `timing` says which treatments are immediate or lagged, and the others stay as they were.
        """
        method, kind = self._connection.forecasts.RetrainForecaster, calls.RETRAIN_FORECASTER
        job: Job[Forecaster] = self._submit(method, kind, options, train_until=train_until)
        return job.wait_or_cancel() if wait else job

    def compare(
        self, version: int | None = None, *, against: int | None = None, since: Date | None = None
    ) -> VersionComparison:
        """Judge a version against the current one, on the periods that neither was trained on.

        It is by default this one, if this is a candidate or pinned, and otherwise the newest.
        """
        name = self._name if version is None else f"models/{self.name}@{version}"
        request = build(pb.CompareVersionsRequest, name=name, against=against, since=text(since))
        reply = self._connection.call(self._connection.forecasts.CompareVersions, request)
        return VersionComparison(self._connection, reply)

    def _submit(
        self, method: Any, kind: RequestOptions, options: Mapping[str, Any], **arguments: Any
    ) -> Job[Any]:
        connection, arguments["name"] = self._connection, self._name
        return to_job(
            connection, start_with_options(connection, method, kind, options, **arguments)
        )


class Backtest(Reportable, message=pb.Backtest):
    def __init__(self, connection: Connection, message: pb.Backtest) -> None:
        super().__init__(connection, message)
        self.scores = to_frame(pb.Score, message.scores)
        self.calibration = to_frame(pb.CalibrationBin, message.calibration)
        self.cuts: list[str] = list(message.cuts)
        request = pb.ReadBacktestPredictionsRequest(name=message.name)
        self._parts = connection.stream(connection.forecasts.ReadBacktestPredictions, request)

    @cached_property
    def predictions(self) -> "pd.DataFrame":
        return to_frame(pb.BacktestRow, rows_of(self._parts))

    @property
    def headline(self) -> str:
        return self.scores.to_string()


def some_leads(scores: Rows, most: int = 6) -> Rows:
    """The scores at a few leads from the first to the last, of which the early ones are closer."""
    leads = sorted({row["lead"] for row in scores}) or [1]
    shown = {leads[round(len(leads) ** (step / (most - 1))) - 1] for step in range(most)}
    return [row for row in scores if row["lead"] in shown or len(leads) <= most]


def most_attended(rows: Rows, most: int = 10) -> Rows:
    """Any that overruled the user, and then the highest."""
    return sorted(rows, key=lambda r: (-r["overruled"], -max(r["here"], r["nearby"] or 0)))[:most]
