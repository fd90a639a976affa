"""The simulated cities, and the plans in them, on which `plan_accuracy` is measured."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from causecast_models.simulation.city import FREE, TREATMENTS, City, Mechanism

PERIODS, LEADS, PLACES = 14, 21, 8
TEST_DAYS = 60
DEVELOPMENT, REPORTED = range(1000, 1024), range(2000, 2036)
"""Choices in the method were made on the first worlds only."""


class Case(NamedTuple):
    treatment: int
    day: int
    places: np.ndarray


def mechanism(seed: int) -> Mechanism:
    """Crackdown raises unrest, dialogue lowers it and rumour does nothing. An effect is steady,
    fades or builds. In every other world the treatments come in spells."""
    random, course = np.random.default_rng(seed), seed % 3
    persistence = random.uniform(0.4, 0.8) * (course == 2)
    strengths = random.uniform(0.35, 0.7, 2) * [0.7, -1] * (1 - persistence)
    reaction = seed // 2 % 4
    return Mechanism(
        rows=int(random.integers(5, 7)),
        periods=int(random.integers(1000, 1500)),
        effects=(*strengths, 0),
        spillovers=(*(strengths * random.uniform(0, 0.6, 2)), 0),
        heterogeneity=random.uniform(0, 0.4),
        modification=random.uniform(0, 0.3),
        persistence=persistence,
        fading=random.uniform(0.3, 0.6) * (course == 1),
        confounding=random.uniform(0.6, 1.3),
        base_rate=random.uniform(0.4, 0.8),
        feedback=(random.uniform(0.2, 0.7), random.uniform(0, 0.25)),
        tension=random.uniform(0.1, 0.7),
        spell_lengths=tuple(random.integers(8, 30, 3) * (seed % 2)),
        fixed_lengths=bool(random.integers(2)),
        size_spread=random.uniform(0.7, 1.3) * (seed % 5 < 2),
        risk_spread=random.uniform(0.3, 0.8),
        hurdle=seed % 5 > 2,
        echo=random.uniform(0.8, 2) * (reaction == 1),
        shock=random.uniform(0.2, 0.4) * (reaction == 2),
        seed=seed,
    )


def cases(city: City) -> Iterator[Case]:
    """Two plans for each treatment, at random places, from days after training."""
    random, days = np.random.default_rng(city.mechanism.seed), city.mechanism.periods
    for treatment in (0, 1, 2) * 2:
        places = random.permutation(len(city.places))[:PLACES]
        yield Case(treatment, days - int(random.integers(TEST_DAYS)), places)


def true_totals(
    city: City,
    treatment: int,
    day: int,
    plans: list[np.ndarray],
    draws: int,
    seed: int = 0,
    lengths: tuple[int, int] = (PERIODS, LEADS),
) -> np.ndarray:
    """[2, plan]: what treating each plan's places changes in place-days with unrest, and in
    events. `lengths` are the periods treated and followed."""
    forced = np.full((len(plans), 2, lengths[0], len(city.places), len(TREATMENTS)), FREE)
    for arms, places in zip(forced, plans, strict=True):
        arms[0, :, places, treatment], arms[1, :, places, treatment] = 0, 1
    totals = city.follow(day, forced, lengths[1], draws, seed).sum(axis=(-1, -2))
    return totals[..., 1] - totals[..., 0]
