"""A simulated city whose true effects are known, for the demo, the tests and the benchmarks.

Tension, which no log records, drives grievances and unrest. The authorities respond to what
they have seen, so every treatment is confounded. The coefficients are invented.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.special import expit

from causecast_models.arrays import Bools, Floats, Ints

TREATMENTS = ("crackdown", "dialogue", "rumour")
TYPES = (*TREATMENTS, "unrest", "grievance", "traffic")
START = np.datetime64("2022-01-03")
BURN_IN = 60
FREE = -1
"""In a plan, a treatment that is forced neither off (0) nor on (1)."""


@dataclass(frozen=True)
class Mechanism:
    rows: int = 5
    columns: int = 5
    periods: int = 900
    effects: tuple[float, float, float] = (0.55, -0.45, 0.0)
    """Each treatment's effect on the next day's log rate of unrest."""
    spillovers: tuple[float, float, float] = (0.4, -0.2, 0.0)
    """The same, when every neighbour is treated."""
    heterogeneity: float = 0.35
    """How much effects differ between districts, as a share of their size."""
    modification: float = 0.0
    """How much they grow with recent grievances."""
    persistence: float = 0.0
    """The share of an effect that lasts into each further day."""
    confounding: float = 1.0
    base_rate: float = 0.45
    echo: float = 0.0
    """How strongly the treatments with no effect react to the same day's unrest."""
    shock: float = 0.0
    """A daily shock that stirs them, grievances, traffic and the next day's unrest."""
    surge: bool = False
    """Whether dialogue goes on all the time, and works only when it surges."""
    tension: float = 0.7
    """How strongly the hidden tension feeds unrest."""
    new_policy: tuple[int, float, float] | None = None
    """From a day on, treatments react to events by this multiple of their old reaction, and their
    log odds gain this much. Their effects stay as they were."""
    seed: int = 0


@dataclass(frozen=True)
class _State:
    """The city at the start of a day. Axes are [..., district]."""

    day: Ints
    tension: Floats
    unrest: Floats
    grievance: Floats
    carryover: Floats
    talks: Floats
    """[..., district, day]: the last week's dialogue."""


class City:
    def __init__(self, mechanism: Mechanism = Mechanism()) -> None:
        self.mechanism = mechanism
        random = np.random.default_rng(mechanism.seed)
        size = mechanism.rows * mechanism.columns
        self.places = [f"district-{index + 1:02}" for index in range(size)]
        self._grid = np.stack(np.divmod(np.arange(size), mechanism.columns), axis=1)
        self._adjacent = np.abs(self._grid[:, None] - self._grid).sum(axis=-1) == 1
        self._averaging = self._adjacent / self._adjacent.sum(axis=0)
        self._place_effects = 0.4 * random.standard_normal((3, size))
        self._response = 1 + mechanism.heterogeneity * random.uniform(-1.7, 1.7, (size, 3))

        zeros, talks = np.zeros(size), np.ones((size, 7))
        state = _State(np.array([-BURN_IN]), zeros, zeros, zeros, zeros, talks)
        states, counts = [], []
        for _ in range(BURN_IN + mechanism.periods):
            states.append(state)
            state, day = self._step(state, random, random.poisson)
            counts.append(np.stack(day, axis=-1))
        self.counts: Ints = np.stack(counts[BURN_IN:])
        """[day, district, type]"""
        kept = [*states[BURN_IN:], state]
        self._states = {name: np.stack([vars(one)[name] for one in kept]) for name in vars(state)}

    @cached_property
    def events(self) -> pd.DataFrame:
        day, place, kind = np.nonzero(self.counts)
        return pd.DataFrame(
            {
                "date": START + day,
                "location": np.array(self.places)[place],
                "event_type": np.array(TYPES)[kind],
                "count": self.counts[day, place, kind],
            }
        )

    @property
    def edges(self) -> pd.DataFrame:
        pairs = np.array(self.places)[np.argwhere(np.triu(self._adjacent))]
        return pd.DataFrame(pairs, columns=["source", "target"])

    @property
    def locations(self) -> pd.DataFrame:
        """The districts lie on a grid, a kilometre or so apart."""
        lat, lon = (np.array([10.5, 20.5]) + self._grid * [-1, 1] / 100).round(2).T
        return pd.DataFrame({"location": self.places, "lat": lat, "lon": lon})

    @property
    def treatments(self) -> dict[str, str]:
        surging = {"dialogue": "surge"} if self.mechanism.surge else {}
        return dict.fromkeys(TREATMENTS, "occurs") | surging

    def date(self, day: int) -> str:
        return str(START + day)

    def truth(self, treatment: str, days: Ints, lead: int = 1, draws: int = 40) -> pd.DataFrame:
        """The true `p0`, `p1` and `spillover` of acting on each day in each district."""
        size = len(self.places)
        chosen = np.zeros((size, size, len(TREATMENTS)), bool)
        chosen[range(size), range(size), TREATMENTS.index(treatment)] = True
        p0, p1 = np.stack([self.intervene(day, chosen, lead, draws) for day in days], axis=1)
        own = np.diagonal(p1 - p0, axis1=1, axis2=2)
        return pd.DataFrame(
            {
                "treatment_date": np.repeat(START + days, size).astype("datetime64[s]"),
                "location": self.places * len(days),
                "p0": np.diagonal(p0, axis1=1, axis2=2).ravel(),
                "p1": np.diagonal(p1, axis1=1, axis2=2).ravel(),
                "effect": own.ravel(),
                "spillover": ((p1 - p0).sum(axis=-1) - own).ravel(),
            }
        )

    def intervene(self, day: int, chosen: Bools, lead: int = 1, draws: int = 200) -> Floats:
        """The chance of unrest `lead` days on, with the chosen treatments withheld and applied.

        [scenario, district, treatment] -> [2, scenario, district], by replaying from `day`.
        """
        forced = np.stack([np.where(chosen, arm, FREE) for arm in (0, 1)])[:, :, None]
        return self.follow(day, forced, lead, draws)[0, :, :, -1]

    @property
    def risks(self) -> Floats:
        """[day, district]: the true chance of unrest, given all that came before, hidden or not."""
        states = _State(*(values[:-1] for values in self._states.values()))
        return self._expected(states)[0]

    def follow(self, day: int, forced: Ints, leads: int, draws: int = 200, seed: int = 0) -> Floats:
        """The chance of unrest and its expected count, on each of the days after `day`.

        [..., day, district, treatment] -> [2, ..., lead, district]. Every plan in `forced` is
        replayed from `day` with the same random numbers.
        """
        plans = forced.reshape(-1, 1, *forced.shape[-3:])
        on_day = (values[day] for values in self._states.values())
        state = _State(*(np.broadcast_to(v, (draws, *v.shape)) for v in on_day))
        random, outcomes = np.random.default_rng([self.mechanism.seed, day, seed]), []
        poisson = partial(_poisson_quantiles, random)
        for step in range(leads):
            today = plans[:, :, step] if step < plans.shape[2] else np.array(FREE)
            state, _ = self._step(state, random, poisson, today)
            outcomes.append(np.mean(self._expected(state), axis=-2))
        return np.stack(outcomes, axis=-2).reshape(2, *forced.shape[:-3], leads, -1)

    def _expected(self, state: _State) -> tuple[Floats, Floats]:
        """The day's chance of unrest, and its mean count."""
        m, weekend = self.mechanism, 0.2 * (state.day % 7 >= 5)
        autoregression = 0.7 * state.unrest + 0.25 * state.unrest @ self._averaging
        log_rate = (
            self._place_effects[0]
            + m.tension * state.tension
            + autoregression
            + state.carryover
            + weekend
        )
        rate = m.base_rate * np.exp(np.minimum(log_rate, 3))
        return -np.expm1(-rate), rate

    def _step(
        self,
        state: _State,
        random: np.random.Generator,
        poisson: Callable[[Floats], Ints],
        forced: Ints | int = FREE,
    ) -> tuple[_State, list[Ints]]:
        """The next day's state, and this day's count of each type."""
        m, shape = self.mechanism, state.tension.shape
        shock = m.shock * random.standard_normal(shape)
        unrest = poisson(self._expected(state)[1])
        grievance = random.poisson(2 * np.exp(self._place_effects[1] + state.tension + shock))
        traffic = random.poisson(3 * np.exp(self._place_effects[2] + shock))

        alarm = m.confounding * (2.2 * state.unrest + 1.1 * state.grievance)
        talks = poisson(3 * np.exp(np.tanh(alarm / 3)))
        needed = np.maximum(np.ceil(1.5 * state.talks.sum(axis=-1) / 7), 1).astype(int)
        reaction = (m.echo * (unrest > 0) + 2 * shock)[..., None] * np.equal(m.effects, 0)
        treated = random.random((*shape, 3)) < self._propensities(state, alarm, reaction)
        if m.surge:
            treated[..., 1] = talks >= needed
        treated = np.where(forced == FREE, treated, forced == 1)
        if m.surge:
            talks = np.where(
                treated[..., 1], np.maximum(talks, needed), np.minimum(talks, needed - 1)
            )

        response = self._response * (1 + m.modification * np.tanh(2 * state.grievance))[..., None]
        carryover = (treated * response) @ m.effects + (treated @ m.spillovers) @ self._averaging
        noise, earlier_talks = random.standard_normal(shape), state.talks[..., 1:]
        following = _State(
            day=state.day + 1,
            tension=0.96 * state.tension + 0.12 * (noise + noise @ self._averaging),
            unrest=0.75 * state.unrest + 0.25 * (np.log1p(unrest) - 0.55),
            grievance=0.8 * state.grievance + 0.2 * (np.log1p(grievance) - 1.05),
            carryover=m.persistence * state.carryover + carryover + shock * 0.7,
            talks=np.concatenate(
                [np.broadcast_to(earlier_talks, (*talks.shape, 6)), talks[..., None]], axis=-1
            ),
        )
        crackdown, dialogue, rumour = np.moveaxis(treated, -1, 0).astype(int)
        dialogue = talks if m.surge else dialogue
        return following, [crackdown, dialogue, rumour, unrest, grievance, traffic]

    def _propensities(self, state: _State, alarm: Floats, reaction: Floats) -> Floats:
        odds = np.stack([alarm - 0.6, 0.7 * alarm - 0.5, alarm - 0.3], axis=-1) + reaction
        if self.mechanism.new_policy:
            day, multiple, shift = self.mechanism.new_policy
            odds = np.where(state.day[..., None] >= day, multiple * odds + shift, odds)
        return np.asarray(expit(np.clip(odds, -3, 3)))


def _poisson_quantiles(random: np.random.Generator, rates: Floats) -> Ints:
    """[..., draw, district]: Poisson counts by inversion, so that all plans share the uniforms."""
    left = np.broadcast_to(random.random(rates.shape[-2:]), rates.shape).ravel()
    counts, rows, means = np.zeros(rates.size, int), np.arange(rates.size), rates.ravel()
    log_mass, count = -means, 0
    while rows.size:
        left, count = left - np.exp(log_mass), count + 1
        more = np.flatnonzero((left > 0) & (count < 10 * means + 20))
        rows, left, means = rows[more], left[more], means[more]
        counts[rows], log_mass = count, log_mass[more] + np.log(means / count)
    return counts.reshape(rates.shape)
