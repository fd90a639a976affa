"""A model with stage 1 alone, for measurements that ask only what-if questions."""

from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.inputs.task import settle_task
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.backbone import Backbone
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import prepare, study_treatments, train_forecaster
from causecast_models.progress import silent


def fit_stage_one(log: EventLog, graph: PlaceGraph, options: ForecasterOptions) -> LiveForecaster:
    """Its effects are exactly those of the whole model, and its what-if answers nearly so. Those of
    an immediate treatment start from the served forecast, so for them the whole model is fitted."""
    if "immediate" in options.timing.values():
        return LiveForecaster(train_forecaster(log, graph, options), log)
    task = settle_task(log, graph, options)
    treated, trial = study_treatments(task, log), prepare(task, log, task.validation_from)
    base = Backbone.fit(task, log, trial.features, silent, treated.lift, treated.links).pretrained
    preprocessor = prepare(task, log).features.preprocessor
    return LiveForecaster(
        Forecaster(task, preprocessor, base, treated.networks, treated.effects), log
    )
