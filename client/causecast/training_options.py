"""The arguments that training and backtesting share."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from causecast.arguments import Date, Names, text, texts
from causecast.connection import build
from causecast.uploads import Inputs, TableLike
from causecast.v1 import forecasts_pb2 as pb


class TrainingOptions(TypedDict, total=False):
    """`docs/forecasting.md` describes each."""

    treatments: Mapping[str, str | None] | Names | None
    edges: TableLike | None
    locations: TableLike | None
    grid: str | float | None
    covariates: TableLike | list[TableLike] | None
    known_ahead: Names | None
    mediators: Names | None
    period: str | None
    horizon: int | None
    threshold: int | None
    surge_window: int | None
    timezone: str | None
    week_start: str | None
    observed_until: Date | None
    quiet: Date | Iterable[Date] | None
    date_column: str | None
    location_column: str | None
    event_type_column: str | None
    count_column: str | None
    lat_column: str | None
    lon_column: str | None
    gate: bool | None
    bounds: bool | None
    bounds_weight: float | None
    noise_augmentation: bool | None
    seed: int | None


def event_source(inputs: Inputs, events: TableLike, given: TrainingOptions) -> pb.EventSource:
    columns = {
        name: text(given.get(f"{name}_column"))
        for name in pb.EventColumns.DESCRIPTOR.fields_by_name
    }
    return build(
        pb.EventSource,
        columns=columns,
        quiet=texts(given.get("quiet")),
        **{
            name: text(given.get(name))
            for name in ("grid", "period", "timezone", "week_start", "observed_until")
        },
        lat=text(given.get("lat_column")),
        lon=text(given.get("lon_column")),
        events=inputs.name(events),
        edges=inputs.name(given.get("edges")),
        locations=inputs.name(given.get("locations")),
        covariates=inputs.names(given.get("covariates")),
    )


def forecaster_options(
    outcome: str, train_until: Date | None, given: TrainingOptions
) -> pb.ForecasterOptions:
    treatments, kinds = given.get("treatments"), None
    if isinstance(treatments, Mapping):
        kinds = {text(name): text(kind) for name, kind in treatments.items()}
    elif treatments is not None:
        kinds = dict.fromkeys(texts(treatments), "")
    plain = (
        "horizon",
        "threshold",
        "surge_window",
        "gate",
        "bounds",
        "bounds_weight",
        "noise_augmentation",
        "seed",
    )
    return build(
        pb.ForecasterOptions,
        outcome=text(outcome),
        treatments=None if kinds is None else pb.Treatments(kinds=kinds),
        mediators=texts(given.get("mediators")),
        known_ahead=texts(given.get("known_ahead")),
        train_until=text(train_until),
        **{name: given.get(name) for name in plain},
    )
