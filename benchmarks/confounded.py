"""Tables with real covariates and made-up confounding, whose true effects are known.

The covariates come from four public tables in the `causaldata` package: NHEFS (Hernan and Robins),
the CPS sample of Dehejia and Wahba, Card's college data, and Cai, de Janvry and Sadoulet's survey
of farmers. They have long tails, zeros, counts and categories. A table's rows are drawn from one
of those with replacement, so a truth is a mean over that source.

Settings are chosen on seeds below `SCORING_SEEDS`, and figures are reported on seeds from there on.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import rankdata

from causecast_models.arrays import Floats, Ints

SCORING_SEEDS = 100_000
SHAPES = ("linear", "curves", "steps", "products", "mixed", "multiplying")
STRENGTHS = {"weak": 0.5, "strong": 1.2}
"""The standard deviation of the treatment's logit."""
SOURCES = {
    "nhefs_complete": "age wt71 ht smokeintensity smokeyrs school sex race asthma education "
    "exercise active alcoholfreq marital",
    "cps_mixtape": "age educ black hisp marr nodegree re74 re75",
    "close_college": "lwage educ exper black smsa south nearc4",
    "social_insure": "age agpop ricearea_2010 disaster_prob male default intensive risk_averse "
    "literacy pre_takeup_rate",
}
CATEGORIES = ("education", "exercise", "active", "alcoholfreq", "marital")


@cache
def source(name: str) -> pd.DataFrame:
    import causaldata

    frame = getattr(causaldata, name).load_pandas().data[SOURCES[name].split()].dropna()
    frame = frame.astype(float).reset_index(drop=True)
    if "lwage" in frame:
        frame["wage"] = np.exp(frame.pop("lwage")).round()
    for column in frame.columns.intersection(CATEGORIES):
        frame[column] = "level " + frame[column].astype(int).astype(str)
    return frame


@dataclass(frozen=True)
class World:
    """Each array has a value for every row of `population`. A design draws rows, and makes its own
    treatment from `selection` and its own outcome from `baseline` and `effect`."""

    population: pd.DataFrame
    selection: Floats
    """What drives the treatment, as a logit with a mean of zero."""
    baseline: Floats
    """The mean outcome without treatment, in standard deviations of the noise."""
    effect: Floats
    shape: str
    strength: str

    @classmethod
    def of(cls, seed: int, shape: str = "", strength: str = "") -> "World":
        """Unless they are given, consecutive seeds go through every shape, strength and source."""
        random = np.random.default_rng(seed)
        shape = shape or SHAPES[seed % len(SHAPES)]
        strength = strength or list(STRENGTHS)[seed // len(SHAPES) % 2]
        population = source(list(SOURCES)[seed // (2 * len(SHAPES)) % len(SOURCES)])
        terms = np.array([_term(population, shape, random) for _ in range(random.integers(5, 13))])
        # The same terms drive both, mostly in the same direction, so that their biases add up.
        shared = random.normal(size=len(terms))
        selection, baseline, modifier = (
            _standardise((weight * shared + random.normal(size=len(terms))) @ terms)
            for weight in (2, 2, 0)
        )
        if shape == "multiplying":
            baseline = _standardise(np.exp(0.7 * np.clip(baseline, -4, 4)))
        # Every row could have had either treatment: no logit goes much beyond 3.
        selection = STRENGTHS[strength] * selection
        selection = selection if shape == "linear" else 3 * np.tanh(selection / 3)
        effect = 1 + random.choice([0, 0.5]) * modifier
        return cls(population, selection, random.uniform(1, 3) * baseline, effect, shape, strength)

    def draw(self, rows: int, random: np.random.Generator) -> tuple[pd.DataFrame, Ints]:
        """Covariates, and their rows' positions in the population."""
        chosen = random.integers(len(self.population), size=rows)
        return self.population.iloc[chosen].reset_index(drop=True), chosen


def binary_table(seed: int, rows: int, shape: str = "") -> tuple[pd.DataFrame, dict[str, float]]:
    """A table with a treatment `t` and an outcome `y`, and the truth for each estimand.

    Its noise is normal, long-tailed, or larger where the outcome is.
    """
    world, random = World.of(seed, shape), np.random.default_rng([seed, rows])
    frame, chosen = world.draw(rows, random)
    chances = expit(world.selection - random.uniform(0, 1))
    treated = random.random(rows) < chances[chosen]
    noise = [
        random.normal(size=rows),
        random.standard_t(4, rows) / np.sqrt(2),
        random.normal(size=rows) * (0.5 + rankdata(world.baseline)[chosen] / len(chances)),
    ][random.integers(3)]
    outcome = world.baseline[chosen] + treated * world.effect[chosen] + noise
    targets = {"att": chances, "atc": 1 - chances, "ate": None}
    truths = {name: float(np.average(world.effect, weights=one)) for name, one in targets.items()}
    return frame.assign(t=treated * 1, y=outcome), truths


def _term(population: pd.DataFrame, shape: str, random: np.random.Generator) -> Floats:
    if shape == "mixed":
        shape = str(random.choice(["linear", "curves", "steps", "products"]))
    if shape == "products":
        shapes = random.choice(["linear", "curves", "steps"], random.choice([2, 2, 3]))
        factors = [_term(population, one, random) + random.uniform(0, 1) for one in shapes]
        return _standardise(np.clip(_standardise(np.prod(factors, axis=0)), -5, 5))
    # Columns with more values are likelier, as they have more shapes.
    odds = np.log(population.nunique().to_numpy())
    column = population[random.choice(population.columns, p=odds / odds.sum())]
    if column.name in CATEGORIES:
        codes = pd.factorize(column)[0]
        return _standardise(random.normal(size=codes.max() + 1)[codes])
    values, ranks = _standardise(column.to_numpy()), rankdata(column) / len(column)
    if shape in ("linear", "multiplying") or column.nunique() == 2:
        return values
    knot = np.quantile(values[values < values.max()], random.uniform(0.15, 0.85))
    if shape == "steps":
        return _standardise((values > knot) * 1.0)
    curves = [
        np.log(values - values.min() + 0.05),
        np.minimum((values - knot) ** 2, 16),
        np.sin(random.uniform(4, 9) * ranks + random.uniform(0, 6)),
        np.maximum(values - knot, 0),
        np.exp(-2 * (values - knot) ** 2),
    ]
    return _standardise(curves[random.integers(len(curves))])


def _standardise(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / (values.std() or 1))
