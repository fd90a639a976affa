"""The textbook marginal structural model (Hernan and Robins 2020, section 12.4).

A polynomial in the dose is fitted by least squares, under the weights f(dose) / f(dose | x), where
both densities are normal. It fails on a skewed dose, so it is a check and not the default.
"""

from functools import partial

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.dose.options import DoseOptions
from causecast_models.effects.dose.results import Curve
from causecast_models.effects.outcome_models import additive_residuals
from causecast_models.effects.sample import Sample
from causecast_models.effects.shape import shape_notes
from causecast_models.notes import Note
from causecast_models.stats.design import Matrix, invert
from causecast_models.stats.influence import Estimates

MAX_SKEWNESS = 1
"""Of the dose's residuals. A common rule of thumb for "highly skewed"."""


def fit_weighted(sample: Sample, options: DoseOptions) -> Curve:
    """The influences are those of both densities' equations and the curve's, solved together."""
    dose, sampling = sample.treatment, sample.sampling
    centre, spread = float(dose.mean()), float(dose.std())
    standard = (dose - centre) / spread
    marginal = _Normal(Matrix(sample.design.matrix[:1]), standard, sampling)
    conditional = _Normal(sample.design, standard, sampling)
    weights = sampling * np.exp(np.minimum(marginal.log_density - conditional.log_density, 100))

    basis = partial(_powers, centre=centre, spread=spread, degree=options.degree)
    powers = Matrix(basis(dose).T)
    inverse = invert(powers.gram(weights))
    values = inverse @ powers.project(weights * sample.outcome)
    own = inverse @ powers.matrix * (weights * (sample.outcome - powers.combine(values)))
    influence = own + marginal.influence(own) - conditional.influence(own)
    names = tuple(f"power {power}" for power in range(options.degree + 1))
    index = standard - conditional.residuals
    notes = _judge_normality(conditional)
    if not options.randomized:
        residuals = additive_residuals(sample, powers.matrix[1:], sampling)
        notes += tuple(shape_notes(sample, sampling * conditional.residuals, residuals))
    return Curve(Estimates(names, values, influence), basis, weights, index, notes=notes)


def in_raw_powers(dose: Floats, degree: int) -> Floats:
    """[power, coefficient]: from the fitted coefficients to those of 1, dose, dose^2 and so on."""
    standard = np.polynomial.Polynomial([-dose.mean(), 1]) / dose.std()
    columns = [np.pad((standard**power).coef, (0, degree - power)) for power in range(degree + 1)]
    return np.array(columns).T


def _powers(doses: Floats, *, centre: float, spread: float, degree: int) -> Floats:
    return np.vander((doses - centre) / spread, degree + 1, increasing=True)


class _Normal:
    """A normal density about a least-squares fit, whose variance has n - k in its denominator."""

    def __init__(self, design: Matrix, dose: Floats, sampling: Floats) -> None:
        self._design, self._sampling = design, sampling
        self._inverse = invert(design.gram(sampling))
        self.residuals = dose - design.combine(self._inverse @ design.project(sampling * dose))
        self._freedom = max(len(dose) - len(self._inverse), 1)
        self.variance = float(sampling @ self.residuals**2 / self._freedom) + 1e-12
        self.log_density = -(self.residuals**2 / self.variance + np.log(self.variance)) / 2

    def influence(self, terms: Floats) -> Floats:
        """What each row adds, through this fit, to sums of terms, [sum, row], that are each in
        proportion to their row's density."""
        errors, variance, design = self.residuals, self.variance, self._design
        of_mean = design.combine(self._inverse @ design.project(terms * errors / variance)) * errors
        slopes = terms @ (errors**2 / variance - 1) / (2 * variance)
        of_variance = np.outer(slopes, errors**2 / self._freedom - variance / len(errors))
        return np.asarray(self._sampling * (of_mean + of_variance))


def _judge_normality(fit: _Normal) -> tuple[Note, ...]:
    skewness = np.mean(fit.residuals * fit.residuals**2) / fit.variance**1.5
    message = (
        f"The dose is too skewed ({skewness:.1f}) for this method, so the curve may be biased and "
        "its band too narrow. Leave out method: the default assumes no normal density."
    )
    return (Note("SKEWED_DOSE", message),) if abs(skewness) > MAX_SKEWNESS else ()
