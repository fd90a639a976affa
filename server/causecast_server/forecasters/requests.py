"""From requests to the forecaster's inputs."""

from causecast.v1 import forecasts_pb2
from causecast_models.forecasting.data.sources import Sources
from causecast_models.forecasting.options import ForecasterOptions
from causecast_server.messages import to_options
from causecast_server.store import Store


def read_options(message: forecasts_pb2.ForecasterOptions) -> ForecasterOptions:
    return to_options(ForecasterOptions, message)


def read_sources(
    store: Store, source: forecasts_pb2.EventSource, options: forecasts_pb2.ForecasterOptions
) -> Sources:
    others = [*sorted(options.treatments.kinds), *options.mediators]
    return to_options(Sources, source, store=store, outcome=options.outcome, other_types=others)
