"""Judging which of two blocks causes the other."""

from dataclasses import asdict

from causecast.v1.networks_pb2 import Direction, JudgeDirectionRequest
from causecast_models.networks.direction.judge import causal_direction, read_block
from causecast_server.jobs.job import Job


def run(job: Job) -> None:
    request = JudgeDirectionRequest.FromString(job.request)
    x, y = (
        read_block(job.store.datasets.open(block.dataset, role), block.columns)
        for role, block in (("x", request.x), ("y", request.y))
    )
    direction = causal_direction(x, y, request.expected, request.subsets, job.progress)
    job.finish(Direction(**asdict(direction)))
