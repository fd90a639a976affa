"""An analysis on few enough rows for its diagnostics, however large the table is."""

from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.binary.analysis import BinaryAnalysis
from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.effects.ordering import thin
from causecast_models.effects.outcome_models import LinearFit, fit_outcome
from causecast_models.effects.shape import shape_notes
from causecast_models.notes import Note


@dataclass(frozen=True)
class Thinned:
    sample: BinarySample
    """Its sampling weights, like `weights`, allow for the thinning."""
    counts: Floats
    """How many rows each stands for."""
    weights: Floats
    logits: Floats
    residual_variance: float | None
    """Of the outcome, if the estimator learned its shape."""

    @classmethod
    def of(cls, analysis: BinaryAnalysis) -> "Thinned":
        sample, estimate, logits = analysis.sample, analysis.estimate, analysis.propensity.logits
        # The outcome counts for so little in the key that it only orders rows with equal scores.
        key = logits + sample.outcome * (1e-7 / (np.ptp(sample.outcome) or 1))
        rows, counts = thin(key, sample.arms, estimate.weights != 0)
        variance = None
        if estimate.residuals is not None:
            variance = float(np.average(estimate.residuals**2, weights=sample.sampling))
        sampling = sample.sampling[rows] * counts
        part = replace(sample.take(rows), sampling=sampling / sampling.mean())
        return cls(part, counts, estimate.weights[rows] * counts, logits[rows], variance)

    def check_shape(self, options: StudyOptions) -> list[Note]:
        """Whether the weights leave imbalance in a curve or product that the outcome follows."""
        if options.method in ("learned", "dml"):
            return []
        sample = self.sample
        fit = LinearFit.of if options.outcome_model == "linear" else fit_outcome
        fits = (fit(sample, arm, sample.sampling, 0 * self.weights) for arm in sample.arms)
        residuals = np.sum([one.residuals for one in fits], axis=0)
        control, treated = (self.weights * arm / (self.weights @ arm) for arm in sample.arms)
        return shape_notes(sample, (treated - control) / self.counts, residuals, counts=self.counts)
