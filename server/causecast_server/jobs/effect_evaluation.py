"""Judging an effect model on a new table."""

from dataclasses import asdict

from causecast.v1 import effects_pb2 as pb
from causecast_models.effects.individual.evaluation import evaluate
from causecast_models.effects.individual.policy import PolicyOptions
from causecast_models.tables.audit import TableOptions
from causecast_server.effect_models import EffectModels
from causecast_server.jobs.job import Job
from causecast_server.messages import to_options
from causecast_server.predictors import heading


def run(job: Job) -> None:
    request = pb.EvaluateEffectModelRequest.FromString(job.request)
    rule = to_options(PolicyOptions, request.options)
    version, model = EffectModels(job.store, 0).open(request.name)
    table = job.store.datasets.open(request.dataset, "table")
    found = evaluate(model, table, to_options(TableOptions, request.table_options), job.progress)
    answer = pb.EffectEvaluation(
        rows=found.rows,
        heterogeneity=pb.Heterogeneity(**asdict(found.heterogeneity)),
        policy=pb.Policy(**heading(version, found.notes), **asdict(found.gains.policy(rule))),
    )
    job.finish(answer, about=version.name)
