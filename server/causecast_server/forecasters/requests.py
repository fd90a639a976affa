"""From requests to the forecaster's inputs."""

from causecast.v1 import forecasts_pb2
from causecast_models.forecasting.data.events import EventColumns
from causecast_models.forecasting.data.sources import Sources
from causecast_models.forecasting.options import ForecasterOptions
from causecast_server.messages import to_options
from causecast_server.store import Store


def read_options(message: forecasts_pb2.ForecasterOptions) -> ForecasterOptions:
    treatments = dict(message.treatments.kinds) if message.HasField("treatments") else None
    return to_options(ForecasterOptions, message, treatments=treatments)


def read_sources(store: Store, source: forecasts_pb2.EventSource, outcome: str) -> Sources:
    return to_options(
        Sources,
        source,
        events=store.datasets.open(source.events, "events"),
        edges=store.datasets.open(source.edges, "edges") if source.edges else None,
        locations=store.datasets.open(source.locations, "locations") if source.locations else None,
        covariates=[store.datasets.open(name, "covariates") for name in source.covariates],
        outcome=outcome,
        columns=to_options(EventColumns, source.columns),
    )
