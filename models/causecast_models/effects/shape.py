"""Whether a textbook method's straight lines leave confounding behind.

The outcome model's residuals are predicted from the covariates by a flexible learner. If that
prediction is correlated with the treatment model's residuals, the estimate is biased by their
covariance (Cochran's formula for an omitted variable).
"""

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.ordering import thin
from causecast_models.effects.sample import Sample
from causecast_models.errors import quote
from causecast_models.notes import Note

# Chosen on the tables of `benchmarks.confounded`, to tell intervals that miss from those that hold.
MAX_BIAS = 1.0
"""In standard errors. A 95% interval then covers 83% of the time."""
MIN_STATISTIC = 2.5
"""The bias must also be this many times what chance would give."""


def shape_notes(
    sample: Sample,
    of_treatment: Floats,
    of_outcome: Floats,
    cause: str = "the treatment",
    counts: Floats | None = None,
) -> list[Note]:
    """From the two models' residuals, [contrast, row] and [row]. The weights that an estimate puts
    on the rows' outcomes may stand in for the first. `counts` are from `thin`, if the sample is
    already thinned."""
    from causecast_models.effects.learning.nuisance import Learner  # Only it needs scipy.

    of_treatment = np.atleast_2d(of_treatment)
    is_used = np.asarray(of_treatment.any(axis=0))
    if not (sample.design.names and of_outcome.any() and is_used.any()):
        return []
    rows: Ints = np.arange(len(is_used))
    if counts is None:
        rows, counts = thin(np.abs(of_outcome), sample.arms, is_used)
    clusters = None if sample.clusters is None else sample.clusters[rows]
    residuals, weights = of_outcome[rows], of_treatment[:, rows] * counts
    design = sample.design.take(rows)
    part = Sample(rows, weights[0] ** 2, residuals, design, np.ones(len(rows)), clusters)
    parts = Learner.of(part).components(residuals)
    missed = np.sum(list(parts.values()), axis=0)

    def spread(terms: Floats) -> Floats:
        totals = terms if clusters is None else [np.bincount(clusters, one) for one in terms]
        return np.asarray(np.linalg.norm(totals, axis=1) + 1e-300)

    biases = weights @ missed
    sizes = np.abs(biases) / spread(weights * residuals / np.sqrt(counts))
    sizes *= np.abs(biases) > MIN_STATISTIC * spread(weights * missed)
    if sizes[worst := sizes.argmax()] <= MAX_BIAS:
        return []
    columns = max(parts, key=lambda key: weights[worst] @ parts[key] / biases[worst])
    names = " and ".join(quote(sample.design.names[column]) for column in columns)
    finding = f"{names} act jointly" if len(columns) > 1 else f"{names} acts in a curved way"
    message = (
        f"{finding} on both {cause} and the outcome, which this method's models leave out. "
        "That biases the estimate. Leave out method, and the default learns the shape."
    )
    return [Note("MISSING_TERMS", message)]
