"""The twin network (Balke and Pearl 1994): what happened, beside what would have.

Evidence is about the world as it was (abduction), and the intervention is made in its twin
(action). The two share every variable that the intervention cannot reach, and all others' noise.
An answer has a leading axis: the estimate, then draws of the parameters if they were fitted.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causecast_models.arrays import Floats
from causecast_models.errors import TooLarge
from causecast_models.graphs.inference import elimination, weighting
from causecast_models.graphs.inference.coupling import follow, joint
from causecast_models.graphs.inference.elimination import DRAWS, MAX_CELLS, MIN_DRAWS, Factor
from causecast_models.graphs.inference.sampling import ancestors, in_causal_order
from causecast_models.graphs.inference.weighting import PARTICLES, SIMULATED_DRAWS, stratified
from causecast_models.graphs.mechanisms.mechanism import Mechanism
from causecast_models.progress import silent
from causecast_models.stats.encoding import indicators

MAX_DRAWN_WORK = 2**25  # Bounds the time spent on draws of the parameters.

Values = Mapping[str, float]
Particles = Mapping[str, NDArray[Any]]
_SWITCH = "switch"


@dataclass(frozen=True)
class Twin:
    mechanisms: Mapping[str, Mechanism]
    seen: Values
    forced: Values
    with_draws: bool = True

    def chance(self, states: Values) -> tuple[Floats, bool]:
        """The counterfactual probability of all these states, and whether it is exact."""
        twin = self._pruned(states)
        if (exact := twin.by_elimination(states)) is not None:
            return exact, True
        chances = twin.simulate(lambda values: np.all([values[n] == states[n] for n in states], 0))
        return chances[:, 0], False

    def distributions(self, names: Sequence[str]) -> tuple[Floats, bool]:
        """[1 + draw, column]: what each would have been, as a category's probability of each
        state or as a number's mean."""
        sizes = {name: len(self.mechanisms[name].states) for name in names}
        parts = [
            self._pruned({name: 0}).by_elimination({name: 0}, keep=name) if sizes[name] else None
            for name in names
        ]
        if len(exact := [part for part in parts if part is not None]) == len(names):
            # A target that the parameters do not affect has no draws of its own.
            draws = min((len(part) for part in exact if len(part) > 1), default=1)
            return np.hstack([np.resize(part, (draws, part.shape[1])) for part in exact]), True

        def columns(values: Particles) -> Floats:
            return np.column_stack(
                [indicators(values[n].astype(int), k) if k else values[n] for n, k in sizes.items()]
            )

        question = self._pruned(sizes)
        return question.simulate(columns), question.is_determined

    def unsupported_share(self) -> float:
        """The share of particles in which a changed variable's parents are outside its support."""
        question = self._pruned(dict.fromkeys(self.changed, 0))
        weights, values = question.particles(weighting.PARTICLES_PER_DRAW, None)
        is_seen = np.ones(len(weights), bool)
        for one in self.changed.values():
            is_seen &= one.in_support([values[parent] for parent in one.parents], len(weights))
        return float(1 - np.average(is_seen, weights=weights))

    @cached_property
    def changed(self) -> dict[str, Mechanism]:
        """The variables that the intervention can reach, in causal order."""
        found: dict[str, Mechanism] = {}
        for name, one in in_causal_order(self.mechanisms):
            if name not in self.forced and any(p in found or p in self.forced for p in one.parents):
                found[name] = one
        return found

    def _pruned(self, targets: Values) -> "_Question":
        """Only the targets' ancestors need a twin, and only theirs and the evidence's are needed.
        An observed variable with observed parents tells nothing about the others."""
        copied = set(ancestors(self.mechanisms, targets, self.forced)) & set(self.changed)
        wanted = {*copied, *targets, *(p for name in copied for p in self.mechanisms[name].parents)}
        telling = [n for n in self.seen if not set(self.mechanisms[n].parents) <= set(self.seen)]
        needed = ancestors(self.mechanisms, [*wanted, *telling], {})
        is_given = all(one.is_stated for one in needed.values())
        return _Question(needed, copied, self.seen, self.forced, self.with_draws and not is_given)


@dataclass(frozen=True)
class _Question:
    needed: dict[str, Mechanism]
    copied: set[str]
    seen: Values
    forced: Values
    with_draws: bool

    @property
    def is_determined(self) -> bool:
        """Numbers that were all observed reveal their noise, so one particle is enough."""
        is_plain = not any(self.needed[n].states or self.needed[n].mixture for n in self.copied)
        return is_plain and set(self.needed) <= set(self.seen)

    @cached_property
    def _used(self) -> dict[str, Mechanism]:
        """The mechanisms that the answer depends on."""
        return {n: m for n, m in self.needed.items() if n in self.copied or not self._is_known(n)}

    def _is_known(self, name: str) -> bool:
        return {name, *self.needed[name].parents} <= set(self.seen)

    def _axis(self, name: str, in_twin: bool) -> str:
        return f"{int(in_twin and (name in self.copied or name in self.forced))}{name}"

    def by_elimination(self, states: Values, keep: str = "") -> Floats | None:
        """None unless every mechanism is a table, and the twin network is small enough.

        Without `keep`, a switch makes the `states` evidence when it is on. Its posterior odds are
        then their joint probability.
        """
        tables = {name: one.table for name, one in self._used.items() if one.table}
        if len(tables) < len(self._used):
            return None
        fixed = {self._axis(n, False): int(s) for n, s in self.seen.items()}
        fixed |= {self._axis(n, True): int(s) for n, s in self.forced.items()}
        sizes = {
            self._axis(n, t): len(m.states) for n, m in self.needed.items() for t in (False, True)
        }
        asked = []
        for name, state in states.items():
            axis, count = self._axis(name, True), len(self.needed[name].states)
            link = np.eye(count) if keep else np.stack([np.ones(count), np.arange(count) == state])
            asked.append(Factor((_SWITCH, axis), link[None]).given(fixed))
            sizes[_SWITCH] = len(link)
        scopes = [tuple(a for a in self._scope(name) if a not in fixed) for name in tables]
        try:
            plan = elimination.plan_elimination(scopes + [f.scope for f in asked], sizes, _SWITCH)
        except TooLarge:
            return None

        def solve(drawn: Mapping[str, Floats]) -> Floats:
            factors = [self._factor(name, drawn[name], fixed) for name in tables]
            weights = elimination.eliminate([*factors, *asked], plan.order, silent)
            if not (totals := weights.sum(axis=1, keepdims=True) if keep else weights[:, 0]).all():
                raise elimination.impossible_evidence()
            return np.asarray((weights if keep else weights[:, 1]) / totals)

        answers = [solve({name: table.probabilities[None] for name, table in tables.items()})]
        count = min(SIMULATED_DRAWS, MAX_DRAWN_WORK // plan.work, MAX_CELLS // plan.largest)
        count -= count % 2  # Half are drawn under each of two priors.
        if count >= MIN_DRAWS and self.with_draws:
            random = np.random.default_rng(0)
            answers.append(solve({name: one.draws(count, random) for name, one in tables.items()}))
        return np.concatenate(answers)

    def _scope(self, name: str) -> tuple[str, ...]:
        family = (*self.needed[name].parents, name)
        sides = (False, True) if name in self.copied else (False,)
        return tuple(dict.fromkeys(self._axis(one, side) for side in sides for one in family))

    def _factor(self, name: str, table: Floats, fixed: Mapping[str, int]) -> Factor:
        """P(variable | parents) or, with a twin, P(variable, twin | parents, their twins)."""
        family = (*self.needed[name].parents, name)
        own, twin = (tuple(self._axis(one, side) for one in family) for side in (False, True))
        if name not in self.copied:
            return Factor(own, table).given(fixed)
        before, after = (Factor(axes[:-1], table).given(fixed) for axes in (own, twin))
        parents = tuple(dict.fromkeys(before.scope + after.scope))
        both = joint(before.over(parents), after.over(parents), self.needed[name].is_stated)
        return Factor((*parents, own[-1], twin[-1]), both).given(fixed)

    def simulate(self, statistic: Callable[[Particles], NDArray[Any]]) -> Floats:
        """By likelihood weighting. Draws of the parameters use common random numbers."""

        def mean(weights: Floats, values: Particles) -> Floats:
            return weighting.weighted_mean(weights, statistic(values).reshape(len(weights), -1))

        weights, values = self.particles(1 if self.is_determined else PARTICLES, None)
        best, rows, count = mean(weights, values), 1, DRAWS
        if not self.is_determined:
            rows, count = weighting.particles_per_draw(weights), SIMULATED_DRAWS
        if not self.with_draws:
            return best[None]
        error, random = best - mean(*self.particles(rows, None)), np.random.default_rng(0)
        draws = (mean(*self.particles(rows, random)) + error for _ in range(count))
        return np.array([best, *draws])

    def particles(self, rows: int, drawing: np.random.Generator | None) -> tuple[Floats, Particles]:
        """Their weights, and their values in the twin world. `drawing` draws the parameters."""
        drawn = {name: one.parameters(drawing) for name, one in in_causal_order(self._used)}
        random, weights = np.random.default_rng(0), np.ones(rows)
        facts: dict[str, NDArray[Any]] = {}
        twins = {name: np.full(rows, value) for name, value in self.forced.items()}
        for name, one in in_causal_order(self.needed):
            if name in self.seen:
                facts[name] = np.full(rows, self.seen[name])
            if name in drawn:
                before = one.predict([facts[parent] for parent in one.parents], rows, drawn[name])
                if name not in self.seen:
                    facts[name] = one.sample(before, stratified(random, rows))
                elif not self._is_known(name):
                    weights = weights * one.likelihood(before, self.seen[name])
                    weights /= weights.max() + 1e-300
            if name in self.copied:
                after = one.predict([twins[parent] for parent in one.parents], rows, drawn[name])
                twins[name] = follow(one, before, after, facts[name], stratified(random, rows))
            twins.setdefault(name, facts[name])
        return weights, twins
