"""A model with stage 1 alone, for measurements that ask only what-if questions."""

from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.features.task import settle_task
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.crossfit import cross_fit
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import estimate_effects, prepare
from causecast_models.progress import silent
from causecast_models.training import weights_of


def fit_stage_one(log: EventLog, graph: PlaceGraph, options: ForecasterOptions) -> LiveForecaster:
    """Its effects and what-if answers are exactly those of the whole model."""
    batcher = prepare(settle_task(log, graph, options), log)
    stage = cross_fit(batcher, silent)
    model = Forecaster(
        task=batcher.task,
        scales=batcher.features.scales,
        outcome_networks=tuple(map(weights_of, stage.networks)),
        **estimate_effects(batcher, stage),
        predictors=(),
        bounds_weight=0,
        validation=(),
        notes=(),
    )
    return LiveForecaster(model, log)
