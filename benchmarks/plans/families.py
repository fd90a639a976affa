"""Families of worlds. None has the shape of the forecaster's own regressions.

Each family is a function from random numbers to a `Design`. The coefficients are invented.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtri

from benchmarks.plans.world import Design, Lever, Moment, Seen, World

Policy = Callable[[Moment], np.ndarray]
Risk = Callable[[Seen], np.ndarray]


def follows(closeness: float, level: float = -0.6, season: float = 0, echo: float = 0) -> Policy:
    """On or off, by the risk, the place's size, the season and the period's own outcome."""

    def policy(now: Moment) -> np.ndarray:
        odds = level + closeness * now.risk + now.seen.place + season * now.seen.season
        return now.uniform < expit(np.clip(odds + echo * now.surprise, -3, 3))

    return policy


def in_spells(length: float, closeness: float = 3) -> Policy:
    def policy(now: Moment) -> np.ndarray:
        start = expit(np.clip(closeness * now.risk - 0.5, -2, 2)) / length
        return now.uniform < np.where(now.last > 0, 1 - 1 / length, start)

    return policy


def excites(seen: Seen) -> np.ndarray:
    """Events add to the rate, as in a Hawkes process, but less as they mount."""
    contagion = 0.45 + 0.4 * np.exp(0.6 * seen.own) + 0.15 * np.exp(0.6 * seen.nearby)
    return np.log(contagion * (0.3 + 0.7 * np.exp(seen.complaints)))


def _lagged(random: Generator, risk: Risk, policy: Policy | None = None, **rest: float) -> Design:
    """`patrol` lowers the outcome and `raid` raises it. `rumour` and `notice` do nothing."""
    policy = policy or follows(random.uniform(2, 4))
    course = [np.array([0, 1]), np.array([0, 0.6, 0.3, 0.1])][random.integers(2)]
    down, up = random.uniform(0.3, 0.55, 2) * [-1, 0.8]
    spread = random.uniform(0, 0.3)
    levers = (
        Lever("patrol", policy, tuple(down * course), spread=spread),
        Lever("raid", policy, tuple(up * course), spread=spread),
        Lever("rumour", policy),
        Lever("notice", policy),
    )
    return Design(
        risk, levers, **{"rate": random.uniform(0.7, 2.3), "places": 16, "periods": 800} | rest
    )


def _with(design: Design, **changes: object) -> Design:
    return replace(design, levers=tuple(replace(lever, **changes) for lever in design.levers))


def levels_off(random: Generator) -> Design:
    height = random.uniform(0.5, 0.8)
    return _lagged(random, lambda s: height * np.tanh(0.9 * s.own + 4 * s.complaints))


def threshold(random: Generator) -> Design:
    first, second = random.uniform(0, 0.25, 2)
    return _lagged(random, lambda s: 0.8 * (s.complaints > first) + 0.3 * (s.own > second) - 0.4)


def product(random: Generator) -> Design:
    strength = random.uniform(6, 10)

    def risk(s: Seen) -> np.ndarray:
        return 0.7 * np.tanh(strength * s.complaints * (s.traffic + 0.1)) + 0.3 * np.tanh(s.own)

    return _lagged(random, risk)


def close(random: Generator) -> Design:
    """The levers follow the risk so closely that a good share of cells have little overlap."""
    return _lagged(random, excites, follows(random.uniform(6, 9)))


def seasonal(random: Generator) -> Design:
    """Weekly, with a sharp peak that the levers follow."""
    height = random.uniform(0.6, 1)

    def risk(s: Seen) -> np.ndarray:
        return excites(s) + height * (np.maximum(s.season, 0) ** 3 - 0.3)

    return _lagged(random, risk, follows(1.5, season=1.2), days=7, periods=300, rate=4)


def rare(random: Generator) -> Design:
    return _lagged(random, excites, rate=random.uniform(0.15, 0.3), places=24, periods=1000)


def busy(random: Generator) -> Design:
    rate, noise = random.uniform(20, 80), random.uniform(0.1, 0.25)
    return _lagged(random, excites, rate=rate, noise=noise, size_spread=0.8, periods=400)


def spillover(random: Generator) -> Design:
    """Effects spread next door or, in a third of the worlds, displace events to there."""
    return _with(_lagged(random, excites), spillover=random.uniform(-0.3, 0.7))


def states(random: Generator) -> Design:
    design = levels_off(random)
    return _with(replace(design, periods=1200), policy=in_spells(random.uniform(8, 25)))


def reactive(random: Generator) -> Design:
    """The levers answer their own period's events."""
    policy = follows(2, echo=random.uniform(1, 2))
    return _with(_lagged(random, excites, policy), timing="lagged")


def additive(random: Generator) -> Design:
    """Levers add or remove so many events, whatever the risk is. The risk is lowest in calm times
    and rises either way from there."""

    def risk(s: Seen) -> np.ndarray:
        return 0.9 * np.tanh(3 * abs(s.complaints)) + 0.3 * np.tanh(s.own) - 0.4

    return replace(_lagged(random, risk, rate=random.uniform(1.5, 4)), is_additive=True)


def delayed(random: Generator) -> Design:
    """Effects peak on the third day. The risk is the worst of three warning signs, and the levers
    follow a rule of thumb: they are likely once it passes a mark."""
    mark = random.uniform(-0.05, 0.1)

    def risk(s: Seen) -> np.ndarray:
        return np.maximum(np.maximum(0.5 * np.tanh(s.own), 2 * s.complaints), s.traffic) - 0.25

    def policy(now: Moment) -> np.ndarray:
        return now.uniform < np.where(now.risk > mark, 0.7, 0.15)

    design, course = _lagged(random, risk, policy), np.array([0, 0.15, 0.3, 0.4, 0.15])
    levers = (replace(one, weights=tuple(sum(one.weights) * course)) for one in design.levers)
    return replace(design, levers=tuple(levers))


def rota(random: Generator) -> Design:
    """Levers are seldom used two days running. They react to trouble next door, which spreads."""

    def risk(s: Seen) -> np.ndarray:
        return 0.5 * np.tanh(2 * s.nearby) * (s.traffic > 0) + np.sqrt(np.exp(2 * s.complaints)) - 1

    def policy(now: Moment) -> np.ndarray:
        odds = 3 * now.risk + 2 * now.seen.nearby - 1.5 * now.last
        return now.uniform < expit(np.clip(odds, -3, 3))

    return _lagged(random, risk, policy)


def _shop(random: Generator, *levers: Lever, **rest: float) -> Design:
    """Weekly sales, with a season and some habit."""
    height, habit = random.uniform(0.2, 0.5), random.uniform(0, 0.25)
    return Design(
        lambda s: height * (s.season + 0.5 * s.season**2 - 0.25) + habit * np.tanh(s.own),
        tuple(replace(lever, timing="immediate") for lever in levers),
        **{"rate": random.uniform(40, 150), "periods": 200, "days": 7} | rest,
        has_signs=False,
        has_edges=False,
    )


def promotions(random: Generator) -> Design:
    """A promotion acts in its own week, and takes some sales from the next ones."""
    lift, policy = random.uniform(0.25, 0.5), follows(random.uniform(-2, 2), level=-1)
    return _shop(
        random,
        Lever("promo", policy, (lift, *(-lift * random.uniform(0, [0.35, 0.1]))), spread=0.15),
        Lever("flyer", policy, (random.uniform(0.15, 0.3),)),
        Lever("poster", policy),
        Lever("jingle", policy),
    )


def prices(random: Generator) -> Design:
    """Prices move with the season and with recent sales. `weights[0]` is the elasticity."""
    season, sales = random.uniform(-0.15, 0.15), random.uniform(0.05, 0.2)
    memory, cut = random.uniform(0, 0.6), random.uniform(0, 0.25)

    def policy(now: Moment) -> np.ndarray:
        aim = season * now.seen.season + sales * now.seen.own + 0.1 * now.seen.place
        last = np.log(np.maximum(now.last, 1) / 3)
        whim = 0.06 * ndtri(now.uniform) - cut * (now.uniform < 0.15)
        return np.round(3 * np.exp(memory * last + (1 - memory) * aim + whim), 2)

    weights = (-random.uniform(1, 3),)
    return _shop(random, Lever("price", policy, weights, lambda p: np.log(p / 3), kind="amount"))


def staffing(random: Generator) -> Design:
    """More guards are put on when the risk is high, and each does less than the one before."""
    most, scale = random.uniform(0.8, 1.3), random.uniform(3, 6)

    def policy(now: Moment) -> np.ndarray:
        return np.clip(np.round(4 + 3 * now.risk + now.seen.place + 2 * ndtri(now.uniform)), 0, 12)

    def dose(guards: np.ndarray) -> np.ndarray:
        return np.exp(-4 / scale) - np.exp(-guards / scale)

    guards = Lever("guards", policy, (-most,), dose, spread=0.2, kind="amount", timing="immediate")
    return Design(_local, (guards,), random.uniform(4, 12), size_spread=0.6, has_edges=False)


def _local(seen: Seen) -> np.ndarray:
    """Places do not touch, so the best plan within a budget can be found exactly."""
    return 0.5 * np.tanh(0.6 * seen.own + 2 * seen.complaints)


def uneven(random: Generator) -> Design:
    """Two levers whose effects differ much between places, and may have the wrong sign."""
    policy, spread = follows(2, level=-1.2), random.uniform(0.4, 0.7)
    levers = (
        Lever("patrol", policy, (0, -random.uniform(0.25, 0.4)), spread=spread),
        Lever("lights", policy, (0, -random.uniform(0.15, 0.3)), spread=spread),
    )
    return Design(_local, levers, random.uniform(3, 8), places=16, has_edges=False)


def uneven_shops(random: Generator) -> Design:
    flyer = Lever("flyer", follows(1, level=-1.2), (random.uniform(0.2, 0.35), -0.04), spread=0.5)
    return _shop(random, flyer, places=20)


HELD_OUT = (additive, delayed, rota)
"""The method was settled without these families."""
ON_OFF = (
    *(levels_off, threshold, product, close, seasonal, rare, busy, spillover, states, reactive),
    promotions,
    *HELD_OUT,
)
AMOUNTS = (prices, staffing)
BUDGETS = (uneven, uneven_shops, staffing)
FAMILIES = {family.__name__: family for family in (*ON_OFF, *AMOUNTS, *BUDGETS)}


def world(family: str, seed: int) -> World:
    """Seeds below 100 are for design. Results are reported on seeds from 2000."""
    random = np.random.default_rng([seed, *family.encode()])
    return World(FAMILIES[family](random), int(random.integers(2**31)))
