"""A small world in which any plan's true effect can be found, by replaying it.

A `Design` says how the risk depends on the past, how each lever is set, and what it does. Levers
are set from what the log shows, so their effects are identified. A hidden tension also drives the
outcome and its two warning signs, `complaints` and `traffic`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

START = np.datetime64("2016-01-04")
BURN_IN = 60
COLUMNS = 4
"""The places lie on a grid of this width."""
SIGNS, SIGN_RATE = ("complaints", "traffic"), 4
NEAR_NORMAL = 25
"""Above this mean, counts are rounded normals, which are quicker to invert."""


class Seen(NamedTuple):
    """What is known before a period. Each is [..., place], and near 0 in ordinary times."""

    own: np.ndarray
    """The log of the recent outcome, as a multiple of the place's ordinary level."""
    nearby: np.ndarray
    complaints: np.ndarray
    traffic: np.ndarray
    season: np.ndarray
    """From -1 to 1 over the year."""
    place: np.ndarray
    """The place's log size."""


class Moment(NamedTuple):
    """What a lever may be set from."""

    seen: Seen
    risk: np.ndarray
    """The log rate that the past foretells."""
    last: np.ndarray
    """The lever's value in the period before."""
    surprise: np.ndarray
    """How far this period's outcome is above that, from -1 to 1. An immediate lever gets 0."""
    uniform: np.ndarray


@dataclass(frozen=True)
class Lever:
    name: str
    policy: Callable[[Moment], np.ndarray]
    weights: tuple[float, ...] = (0, 0)
    """What a dose of 1 adds to the log rate in its own period, the next, and so on."""
    dose: Callable[[np.ndarray], np.ndarray] = np.asarray
    """From the lever's value."""
    spillover: float = 0
    """What the neighbours' mean dose does, as a share of that."""
    spread: float = 0
    """The standard deviation of the effect between places, as a share of its size."""
    kind: str = "occurs"
    timing: str = ""
    """What the user would say of it."""

    @property
    def is_inert(self) -> bool:
        return not any(self.weights)


@dataclass(frozen=True)
class Design:
    risk: Callable[[Seen], np.ndarray]
    """The log rate, as a function of the past."""
    levers: tuple[Lever, ...]
    rate: float = 0.6
    places: int = 12
    periods: int = 500
    days: int = 1
    """In a period."""
    size_spread: float = 0.4
    tension: float = 0.15
    """The standard deviation of the hidden tension's part in the log rate."""
    noise: float = 0.1
    """That of each period's own."""
    has_signs: bool = True
    has_edges: bool = True
    is_additive: bool = False
    """Whether levers add events, whatever the risk is, or multiply them."""


class _State(NamedTuple):
    tension: np.ndarray
    recent: np.ndarray
    """[outcome or sign, ..., place]"""
    pending: np.ndarray
    """[lead, ..., place]: what past doses will yet add to the log rate."""
    last: np.ndarray
    """[lever, ..., place]"""


class World:
    def __init__(self, design: Design, seed: int) -> None:
        self.design, self.seed = design, seed
        random, size = np.random.default_rng([seed, 1]), design.places
        self.places = [f"place-{index + 1:02}" for index in range(size)]
        self.levers = {lever.name: lever for lever in design.levers}
        grid = np.stack(np.divmod(np.arange(size), COLUMNS), axis=1)
        self._adjacent = np.abs(grid[:, None] - grid).sum(axis=-1) == 1
        self._averaging = self._adjacent / self._adjacent.sum(axis=0)
        self._sizes = design.size_spread * random.standard_normal(size)
        self._phase = random.uniform(0, 2 * np.pi)
        self._responses = [1 + one.spread * random.standard_normal(size) for one in design.levers]

        reach = max(len(lever.weights) for lever in design.levers)
        zeros = np.zeros((1, size))
        state = _State(
            zeros,
            np.ones((3, 1, size)),
            np.zeros((reach, 1, size)),
            zeros + np.zeros((len(self.levers), 1, 1)),
        )
        self._states, rows = [], []
        for period in range(-BURN_IN, design.periods):
            self._states.append(state)
            state, counts, _ = self._step(state, period, random)
            rows.append(np.concatenate([counts, state.last])[:, 0])
        self._states = [*self._states[BURN_IN:], state]
        self.values = dict(
            zip(("outcome", *SIGNS, *self.levers), np.stack(rows[BURN_IN:], axis=1), strict=True)
        )
        """Each [period, place]."""

    def date(self, period: int) -> str:
        return str(START + period * self.design.days)

    @property
    def events(self) -> pd.DataFrame:
        """A wide table, with a column for the outcome and for each sign and lever."""
        dates = START + np.arange(self.design.periods) * self.design.days
        kept = [name for name in self.values if self.design.has_signs or name not in SIGNS]
        return pd.DataFrame(
            {"date": dates.repeat(len(self.places)), "location": self.places * len(dates)}
            | {name: self.values[name].ravel() for name in kept}
        )

    @property
    def edges(self) -> pd.DataFrame | None:
        pairs = np.array(self.places)[np.argwhere(np.triu(self._adjacent))]
        return pd.DataFrame(pairs, columns=["source", "target"]) if self.design.has_edges else None

    @property
    def treatments(self) -> dict[str, str]:
        return {name: lever.kind for name, lever in self.levers.items()}

    @property
    def timing(self) -> dict[str, str]:
        return {name: lever.timing for name, lever in self.levers.items() if lever.timing}

    def follow(
        self, at: int, plans: dict[str, np.ndarray], leads: int, draws: int = 200, seed: int = 0
    ) -> np.ndarray:
        """The outcome's true chance and mean at leads 0 to `leads`: [2, ..., lead, place].

        `plans` has levers' values from the period `at` on, each [..., period, place], and NaN
        where the lever runs as usual. All plans are replayed with the same random numbers.
        """
        shape = np.broadcast_shapes(*(one.shape[:-2] for one in plans.values()))
        size, random = len(self.places), np.random.default_rng([self.seed, 2, at, seed])
        whole, outcomes = (*shape, draws, size), []
        tension, *others = self._states[at]
        state = _State(
            np.broadcast_to(tension, whole),
            *(np.stack([np.broadcast_to(row, whole) for row in one]) for one in others),
        )
        for lead in range(leads + 1):
            forced = {n: one[..., [lead], :] for n, one in plans.items() if lead < one.shape[-2]}
            state, _, rate = self._step(state, at + lead, random, forced)
            outcomes.append([-np.expm1(-rate).mean(axis=-2), rate.mean(axis=-2)])
        return np.moveaxis(np.array(outcomes), 0, -2)

    def _step(
        self,
        state: _State,
        period: int,
        random: np.random.Generator,
        forced: dict[str, np.ndarray] | None = None,
    ) -> tuple[_State, np.ndarray, np.ndarray]:
        """The next state, this period's counts, and the outcome's rate."""
        design, shape = self.design, state.tension.shape[-2:]
        own, complaints, traffic = np.log(state.recent)
        season = np.sin(2 * np.pi * period * design.days / 365.25 + self._phase)
        seen = Seen(own, own @ self._averaging, complaints, traffic, season, self._sizes)
        risk, pending, values = design.risk(seen), state.pending.copy(), state.last.copy()

        def set_levers(are_immediate: bool, surprise: np.ndarray) -> None:
            for index, lever in enumerate(design.levers):
                if (lever.timing == "immediate") == are_immediate:
                    moment = Moment(seen, risk, state.last[index], surprise, random.random(shape))
                    plan = (forced or {}).get(lever.name, np.nan)
                    values[index] = np.where(np.isnan(plan), lever.policy(moment), plan)
                    dose = lever.dose(values[index])
                    dose = dose * self._responses[index] + lever.spillover * dose @ self._averaging
                    pending[: len(lever.weights)] += np.multiply.outer(lever.weights, dose)

        set_levers(True, np.zeros(shape))
        ordinary = design.rate * np.exp(self._sizes)
        hidden = design.tension * state.tension + design.noise * random.standard_normal(shape)
        if design.is_additive:
            rate = ordinary * np.maximum(np.exp(risk + hidden) + pending[0], 0.01)
        else:
            rate = ordinary * np.exp(risk + hidden + pending[0])
        outcome = _poisson(rate, random.random(shape))
        foretold = ordinary * np.exp(risk)
        set_levers(False, np.tanh((outcome - foretold) / np.sqrt(foretold)))

        tension = state.tension[(0,) * (state.tension.ndim - 2)]  # No plan moves it.
        signs = random.poisson(SIGN_RATE * np.exp(np.multiply.outer([0.4, 0], tension)))
        counts = np.stack(np.broadcast_arrays(outcome, *signs))
        levels = [(outcome + 1) / (ordinary + 1), *((signs + 1) / (SIGN_RATE + 1))]
        tension = 0.95 * tension + np.sqrt(1 - 0.95**2) * random.standard_normal(shape)
        following = _State(
            np.broadcast_to(tension, state.tension.shape),
            0.7 * state.recent + 0.3 * np.stack(np.broadcast_arrays(*levels)),
            np.concatenate([pending[1:], np.zeros_like(pending[:1])]),
            values,
        )
        return following, counts, rate


def _poisson(rates: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """By inversion, so that plans which share the uniforms differ only by their effects."""
    counts = np.maximum(np.round(rates + np.sqrt(rates) * ndtri(uniform)), 0)
    is_small = rates < NEAR_NORMAL
    means, left = rates[is_small], np.broadcast_to(uniform, rates.shape)[is_small]
    exact, rows, mass = np.zeros(len(means)), np.arange(len(means)), np.exp(-means)
    for count in range(1, 4 * NEAR_NORMAL):
        more = left > mass
        if not more.any():
            break
        rows, means, left = rows[more], means[more], (left - mass)[more]
        exact[rows], mass = count, mass[more] * means / count
    counts[is_small] = exact
    return counts
