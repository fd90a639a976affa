"""Training a model of individual effects."""

from causecast.v1.effects_pb2 import TrainEffectModelRequest
from causecast_models import archive
from causecast_models.effects.individual.train import train_effect_model
from causecast_models.effects.options import Columns
from causecast_server.effect_models import KIND, describe
from causecast_server.jobs.job import Job
from causecast_server.messages import to_options
from causecast_server.store.models import Version


def run(job: Job) -> None:
    request, store = TrainEffectModelRequest.FromString(job.request), job.store
    table = store.datasets.open(request.dataset, "table")
    model = train_effect_model(table, to_options(Columns, request.columns), job.progress)

    model_id = request.model_id or job.attempt.job
    with store.database.transaction(archive.dump(model)) as transaction:
        version = Version(
            model_id, store.models.reserve(transaction, model_id, KIND), transaction.written[0]
        )
        store.models.add(transaction, version)
        job.publish(transaction, describe(version, model), made=f"models/{model_id}")
