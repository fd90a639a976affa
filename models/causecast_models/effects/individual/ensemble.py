"""The learned part of an effect model: one member for each fold, averaged."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Floats
from causecast_models.effects.learning.boosting import Boosted
from causecast_models.effects.learning.smooth import GaussianProcess, SingleIndexModel

EFFECT_LEARNERS = ("outcome_difference", "x_trees", "r_trees", "r_linear", "constant")


@dataclass(frozen=True)
class OutcomeModels:
    """Each tuple holds the control arm's model, then the treated arm's."""

    processes: tuple[GaussianProcess, ...]
    single_index: tuple[SingleIndexModel, ...]
    trees: tuple[Boosted, ...]
    shared: Boosted
    """One model of both arms, with the treatment as its last feature."""

    def predict(self, features: Floats) -> Floats:
        """[arm, learner, row]"""

        def of_arm(arm: int) -> list[Floats]:
            own = self.processes[arm], self.single_index[arm], self.trees[arm]
            shared = self.shared.predict(np.c_[features, np.full(len(features), arm - 0.5)])
            return [*(model.predict(features) for model in own), shared]

        return np.array([of_arm(0), of_arm(1)])


@dataclass(frozen=True)
class Member:
    propensity: Boosted
    outcomes: OutcomeModels
    effects: tuple[Boosted, ...]
    """The `EFFECT_LEARNERS` after the first."""


@dataclass(frozen=True)
class Ensemble:
    members: tuple[Member, ...]
    outcome_weights: Floats
    """[arm, learner]"""
    effect_weights: Floats

    def estimate(self, features: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The propensity, both outcomes, the effect and its variance, on the standard scale.

        The variance is the jackknife's over the folds, for noise, plus the weighted disagreement
        between learners, for the error that all the folds of one learner share.
        """
        logits = np.mean([member.propensity.predict(features) for member in self.members], axis=0)
        learners = np.array([member.outcomes.predict(features) for member in self.members])
        outcomes = np.einsum("al,maln->man", self.outcome_weights, learners)
        later = [[model.predict(features) for model in member.effects] for member in self.members]
        candidates = np.concatenate([outcomes[:, 1:] - outcomes[:, :1], later], axis=1)
        effects = np.einsum("l,mln->mn", self.effect_weights, candidates)

        effect, outcome = effects.mean(axis=0), outcomes.mean(axis=0)
        noise = (len(self.members) - 1) * effects.var(axis=0)
        between = self.effect_weights @ (candidates.mean(axis=0) - effect) ** 2
        deviations = learners.mean(axis=0) - outcome[:, None]
        within = np.einsum("al,aln->n", self.outcome_weights, deviations**2)
        variance = noise + between + self.effect_weights[0] * within
        return np.asarray(expit(logits)), outcome, effect, variance
