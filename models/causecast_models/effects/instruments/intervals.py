"""The study's interval and p-value, which hold however weak the instruments.

With one instrument they are Anderson and Rubin's. With several, that test wastes power and its set
may be empty, so they come from the conditional likelihood-ratio test (Moreira 2003), in the form
for any covariance (Kleibergen 2005). That test strays from two-stage least squares if the
instruments move different people, so whatever Wald's test keeps is kept too.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import fdtrc

from causecast_models.arrays import Floats
from causecast_models.effects.instruments.anderson_rubin import AndersonRubin
from causecast_models.effects.results import Effect
from causecast_models.stats.design import invert
from causecast_models.stats.influence import Estimates

EFFECTS_TRIED = 200
"""Near the estimate they are a sixtieth of a standard error apart, and they reach to infinity."""
QUADRATURE_NODES = 48


def robust_interval(effect: Estimates, test: AndersonRubin, level: float) -> Effect:
    """With the smallest interval around every effect that is not rejected."""
    (wald,) = Effect.each(effect, level)
    if test.instruments == 1:
        # The set holds the estimate, and is empty only if the fit is exact.
        kept = test.confidence_set(level) or [(wald.ci_low, wald.ci_high)]
        return replace(wald, ci_low=kept[0][0], ci_high=kept[-1][1], p_value=test.p_value(0))

    def effects(angles: Floats) -> Floats:
        return np.asarray(effect.values[0] + effect.std_errors[0] * np.tan(angles))

    def margins(angles: Floats) -> Floats:
        return _conditional_p_values(test, effects(np.atleast_1d(angles))) - (1 - level)

    angles = np.linspace(-math.pi / 2, math.pi / 2, EFFECTS_TRIED)
    inside, ends = np.flatnonzero(margins(angles) >= 0), [wald.ci_low, wald.ci_high]
    for index, outward in zip(inside[[0, -1]] if len(inside) else (), (-1, 1), strict=False):
        if 0 <= index + outward < len(angles):
            end = brentq(lambda a: margins(np.array(a))[0], angles[index], angles[index + outward])
            ends.append(float(effects(np.array(end))))
        else:
            ends.append(outward * math.inf)
    p_value = max(_conditional_p_values(test, np.zeros(1))[0], effect.p_values[0])
    return replace(wald, ci_low=float(min(ends)), ci_high=float(max(ends)), p_value=float(p_value))


def _conditional_p_values(test: AndersonRubin, effects: Floats) -> Floats:
    """With g the moments that Anderson and Rubin test, and D the first stage made independent of
    them: AR = g' V^-1 g, K is its part along D, and r is D's own Wald statistic. Given r,

        LR = (AR - r + sqrt((AR - r)^2 + 4 K r)) / 2

    passes m when a chi-square on k passes (r + m) / (1 + r s^2 / m), where s is the cosine of a
    random direction in k dimensions (Andrews, Moreira and Stock 2007).
    """
    angles = np.arctan(effects / test.unit)
    tested, other = np.c_[np.cos(angles), -np.sin(angles)], np.c_[np.sin(angles), np.cos(angles)]
    inverse, cross = invert(test.between(tested, tested)), test.between(other, tested)
    moments = tested @ test.stages
    strength = other @ test.stages - np.einsum("nij,nj->ni", cross @ inverse, moments)
    spread = test.between(other, other) - cross @ inverse @ cross.swapaxes(1, 2)

    def product(left: Floats, form: Floats, right: Floats) -> Floats:
        return np.asarray(np.einsum("ni,nij,nj->n", left, form, right))

    whole, rank = product(moments, inverse, moments), product(strength, invert(spread), strength)
    size = product(strength, inverse, strength) + 1e-300
    along = product(strength, inverse, moments) ** 2 / size
    rank = np.maximum(rank, 0)
    ratio = (whole - rank + np.sqrt((whole - rank) ** 2 + 4 * along * rank)) / 2 + 1e-100

    nodes = (np.arange(QUADRATURE_NODES) + 0.5) / QUADRATURE_NODES * math.pi / 2
    density = np.cos(nodes) ** (test.instruments - 2)
    limits = (rank + ratio)[:, None] / (1 + np.outer(rank / ratio, np.sin(nodes) ** 2))
    tails = fdtrc(test.instruments, test.freedom, limits / test.instruments)
    return np.asarray(tails @ density / density.sum())
