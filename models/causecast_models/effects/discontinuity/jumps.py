"""The jump at the cutoff, and its robust bias-corrected error.

A bandwidth that suits the estimate leaves a bias as large as its standard error. So the interval is
centred on the estimate less its bias, as found by a polynomial of the next degree, and its variance
counts the error of both (Calonico, Cattaneo and Titiunik 2014).
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.discontinuity.local import LocalFit, Side, covariate_adjustment
from causecast_models.errors import Unanswerable
from causecast_models.stats.influence import Estimates

KINDS = ("conventional", "robust")


@dataclass(frozen=True)
class Jumps:
    """Both sides' fits at one pair of bandwidths."""

    fits: list[tuple[LocalFit, LocalFit]]
    """[side][kind]: the polynomials whose residuals serve each of `KINDS`."""
    levers: list[Floats]
    """[side][kind, row]: a column's jump is the sum of these times its values."""

    @classmethod
    def of(cls, sides: list[Side], bandwidths: Floats, bias_bandwidths: Floats) -> "Jumps":
        fits, levers, degree = [], [], sides[0].options.degree
        for sign, side, own, wide in zip((-1, 1), sides, bandwidths, bias_bandwidths, strict=True):
            rows = side.window(max(own, wide))
            near, far = side.fit(degree, own, rows), side.fit(degree + 1, wide, rows)
            bias = near.bias_factors[0] * (own / wide) ** (degree + 1) * far.levers(-1)
            fits.append((near, far))
            levers.append(sign * np.array([plain := near.levers(0), plain - bias]))
        return cls(fits, levers)

    def jump(self, mixture: Floats) -> Estimates:
        """Of this combination of the columns, in each of `KINDS`."""
        values, variances = np.zeros((2, len(KINDS)))
        for fits, levers in zip(self.fits, self.levers, strict=True):
            values += levers @ fits[0].side.values[:, : fits[0].rows].T @ mixture
            variances += [fit.variance(own, mixture) for fit, own in zip(fits, levers, strict=True)]
        return Estimates(KINDS, values, np.diag(np.sqrt(variances)))

    def effect(self, leading: int) -> dict[str, Estimates]:
        """The outcome's jump or, with two `leading` columns, its ratio to the treatment's jump,
        whose bias and variance are by the delta method. The "stages" are both robust jumps."""
        adjustment = covariate_adjustment([near for near, _ in self.fits], leading)
        outcome = self.jump(adjustment[0])
        if leading == 1:
            return {"effect": outcome}
        treatment = self.jump(adjustment[1])
        if abs(step := treatment.values[0]) <= 1e-9 * self.fits[1][0].side.values[1].std():
            message = "The treatment does not change at the cutoff, so the cutoff tells nothing."
            raise Unanswerable("IRRELEVANT_INSTRUMENT", message, field="treatment")
        ratio = outcome.values[0] / step
        rest = self.jump((adjustment[0] - ratio * adjustment[1]) / step)
        # The variance of one combination of the two jumps gives their correlation.
        own, other, both = outcome.std_errors[1], treatment.std_errors[1], step * rest.std_errors[1]
        cosine = (own**2 + (ratio * other) ** 2 - both**2) / (2 * ratio * own * other or 1)
        root = [[own, 0], [other * cosine, other * np.sqrt(max(1 - cosine**2, 0))]]
        stages = np.array([outcome.values[1], treatment.values[1]])
        return {
            "effect": Estimates(KINDS, ratio + rest.values, rest.influence),
            "first stage": treatment,
            "stages": Estimates(("outcome", "treatment"), stages, np.array(root)),
        }
