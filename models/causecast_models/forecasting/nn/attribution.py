"""What each input adds to the log of a forecast's mean.

Stage 2 is split by integrated gradients (Sundararajan, Taly and Yan 2017), from its inputs' recent
means.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.inputs.task import Task
from causecast_models.forecasting.nn.batches import Start
from causecast_models.forecasting.nn.networks import Networks

NEIGHBOURS, SEASON = "neighbours", "season"
# Judgements, not tuned.
REFERENCE_PERIODS = 112
STEPS = 16

Parts = list[tuple[str, float]]
"""Drivers, which may repeat, and what each adds to a log mean."""


def recent(event_type: str) -> str:
    return f"recent {event_type}"


def covariate(name: str) -> str:
    return f"covariate {name}"


def reference_periods(features: Features) -> Ints:
    """The latest ones, which say what is usual."""
    return np.arange(len(features.observed))[-REFERENCE_PERIODS:]


def covariate_parts(task: Task, features: Features, covariates: Floats, lead: int) -> Parts:
    """Of those that are known ahead, from one place's [period, covariate, 2]."""
    values, reference = covariates[:, task.known_ahead_columns], reference_periods(features)
    unusual = values[reference[-1] + lead] - values[reference].mean(axis=0)
    slopes = features.preprocessor.calendar.split(unusual.size)[0][:, 0]
    effects = np.sum(unusual * slopes.reshape(unusual.shape), axis=-1)
    return list(zip(map(covariate, task.known_ahead), effects, strict=True))


def network_parts(
    networks: Networks,
    start: Start | None,
    term_names: Sequence[str],
    place: int,
    lead: int,
    logit_share: float,
) -> Parts:
    """Of stage 2's log mean or, by `logit_share`, its logit."""
    task, parts = networks.task, Parts()
    shares = _integrated_gradients(networks, start, place, lead, logit_share)
    types, context = list(map(recent, task.types)), [SEASON] * networks.features.seasons.shape[1]
    for name in (*task.covariates, *task.known_ahead * task.horizon):
        context += [covariate(name)] * 2
    parts += zip(context, shares.pop("context").sum(axis=0), strict=True)
    shares["recent"], shares["levels"] = shares["recent"].sum(0), shares["levels"].sum(-1)
    columns = {
        "recent": types,
        "levels": types,
        "treatment_logits": [types[index] for index in task.treatment_types],
        "terms": term_names,
    }
    for name, values in shares.items():
        own = values[place]
        parts += zip(columns.get(name) or [types[task.outcome]] * len(own), own, strict=True)
        parts.append((NEIGHBOURS, values.sum() - own.sum()))
    return parts


def _integrated_gradients(
    networks: Networks, start: Start | None, place: int, lead: int, logit_share: float
) -> dict[str, Floats]:
    """For each number in the history, by the midpoint rule."""
    batcher = replace(networks.batcher, start=start)
    reference = reference_periods(networks.features)
    now, past = batcher.through(reference[-1:]), batcher.through(reference)
    moves, points = {}, {}
    for name, value in vars(now).items():
        if value is not None and name != "start":
            moves[name] = value[0] - getattr(past, name).mean(dim=0)
            left = (torch.arange(STEPS) + 0.5).view(-1, *[1] * moves[name].ndim) / STEPS
            points[name] = (value - left * moves[name]).requires_grad_()
    stage_two = networks.stage_two(batcher)
    predicted = stage_two.predict(replace(now, **points), networks.effects(reference[-1:]))
    logit, log_mean, _ = predicted[:, place, lead - 1].mean(dim=0)
    gradients = torch.autograd.grad(log_mean.lerp(logit, logit_share), list(points.values()))
    return {
        name: (gradient.sum(dim=0) * move).double().numpy()
        for (name, move), gradient in zip(moves.items(), gradients, strict=True)
    }
