"""A model with stage 1 alone, for measurements that ask only what-if questions."""

from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.inputs.task import settle_task
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.stage_one import StageOne
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import estimate_effects, prepare
from causecast_models.progress import silent
from causecast_models.training import weights_of


def fit_stage_one(log: EventLog, graph: PlaceGraph, options: ForecasterOptions) -> LiveForecaster:
    """Its effects and what-if answers are exactly those of the whole model."""
    batcher = prepare(settle_task(log, graph, options), log)
    stage = StageOne.fit(batcher, silent)
    effects, dynamics = estimate_effects(batcher, stage)
    model = Forecaster(
        task=batcher.task,
        preprocessor=batcher.features.preprocessor,
        outcome_networks=tuple(map(weights_of, stage.networks)),
        effects=effects,
        dynamics=dynamics,
        predictors=(),
        bounds_weight=0,
        validation=(),
        notes=(),
    )
    return LiveForecaster(model, log)
