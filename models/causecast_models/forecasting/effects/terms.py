"""The terms by which an effect may vary, from history alone."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.inputs.scales import MIN_VARIANCE
from causecast_models.forecasting.inputs.task import Task

RISK_TERMS = 2
MAX_CHANCE = 0.95


@dataclass(frozen=True)
class TermScale:
    """Centres terms on the rows that inform the effect, so that its constant is their average."""

    mean: Floats
    sd: Floats

    @classmethod
    def of(cls, risk: Floats, modifiers: Floats, weights: Floats) -> "TermScale":
        raw, shares = np.concatenate([risk[None], modifiers]), weights / weights.sum()
        mean = np.array([np.vdot(shares, term) for term in raw])
        variance = [np.vdot(shares, (term - one) ** 2) for term, one in zip(raw, mean, strict=True)]
        return cls(mean, np.sqrt(np.maximum(variance, MIN_VARIANCE)))

    def terms(self, risk: Floats, modifiers: Floats, task: Task) -> tuple[Floats, Floats]:
        """[term, ..., place], each led by a constant. An effect varies with `RISK_TERMS` in the
        risk and then the modifiers. A spillover varies with the receiving place's risk, and with
        its number of neighbours, so that it may follow how many are treated or what share."""
        degrees, limit = task.graph.degrees, task.architecture.max_modifier_z
        risk, *others = (
            np.clip((term - mean) / sd, -limit, limit).astype(risk.dtype)
            for term, mean, sd in zip((risk, *modifiers), self.mean, self.sd, strict=True)
        )
        ones = np.ones_like(risk)
        size = ((degrees / max(degrees.mean(), 1) - 1) * 3).astype(risk.dtype)
        return np.stack([ones, risk, (risk**2 - 1) / 2, *others]), np.stack(
            [ones, risk, ones * size]
        )


def risk_of(chance: Floats, mean: Floats) -> Floats:
    """One figure for how much is expected. The chance tells rows apart until it is near 1."""
    return np.asarray(np.log(mean + 1e-30) + logit(chance.clip(1e-9, MAX_CHANCE)), np.float32)


def modifiers_of(task: Task, features: Features, periods: Ints) -> Floats:
    """[term, period, place]: each type's level before these periods, and the covariates."""
    origins = periods - 1
    covariates = features.covariates[origins].sum(axis=-1)
    for index in task.known_ahead_columns:
        covariates[..., index] = features.covariates[periods, :, index].sum(axis=-1)
    return np.moveaxis(np.concatenate([features.levels[..., 1][origins], covariates], -1), -1, 0)
