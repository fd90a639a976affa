"""Training a model of individual effects."""

from causecast.v1.effects_pb2 import TrainEffectModelRequest
from causecast_models.effects.binary.options import Columns
from causecast_models.effects.individual.train import train_effect_model
from causecast_server.effect_models import KIND, describe
from causecast_server.jobs.job import Job
from causecast_server.messages import to_options


def run(job: Job) -> None:
    request = TrainEffectModelRequest.FromString(job.request)
    table = job.store.datasets.open(request.dataset, "table")
    options = to_options(Columns, request.columns, request.table_options)
    model = train_effect_model(table, options, job.progress)
    job.publish_model(request.model_id, KIND, model, describe)
