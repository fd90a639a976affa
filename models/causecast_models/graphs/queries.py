"""What a fitted graph says of one variable: as seen, under an intervention, or for one row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causecast_models.arrays import Floats
from causecast_models.errors import InvalidInput, Unanswerable, invalid_option, listing, quote
from causecast_models.graphs import elimination
from causecast_models.graphs.graph import Graph, reachable
from causecast_models.graphs.identification import check_amenable, possible_arcs
from causecast_models.graphs.mechanisms import Mechanism
from causecast_models.graphs.sampling import in_causal_order
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.tables.names import locate

DRAWS, FEWEST_DRAWS = 400, 40
PARTICLES, PARTICLES_PER_DRAW, SIMULATED_DRAWS = 100_000, 2_000, 100
FEWEST_EFFECTIVE = 500

Settings = Mapping[str, str]
"""Variables by name, each with a state or a number as text."""


@dataclass(frozen=True)
class Estimate:
    variable: str
    state: str
    """Empty for a number."""
    estimate: float
    """The state's probability, or the number's mean."""
    ci_low: float | None = None
    ci_high: float | None = None
    factual: float | None = None


@dataclass(frozen=True)
class Answer:
    rows: tuple[Estimate, ...]
    exact: bool
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class FittedGraph:
    graph: Graph
    mechanisms: dict[str, Mechanism]

    def query(
        self, target: str, given: Settings, do: Settings, progress: Progress = silent
    ) -> Answer:
        """P(target | given) in the world where `do` is forced."""
        graph, seen, forced = self.graph, self._read(given, "given"), self._read(do, "do")
        target = graph.nodes[graph.find(target, "target")]
        for name in [*(seen.keys() & forced.keys()), *({target} & {*seen, *forced})]:
            raise invalid_option(
                "given" if name in seen else "do", f"cannot name {quote(name)} too"
            )
        check_amenable(graph, map(graph.find, forced), map(graph.find, [target, *seen]))
        needed = self._ancestors([target, *seen], forced)
        is_exact = all(one.table for one in needed.values())
        solve = _by_elimination if is_exact else _by_simulation
        best, draws = solve(needed, target, seen, forced, progress)
        limits: Any = np.quantile(draws, [0.025, 0.975], axis=0).T.tolist() if len(draws) else []
        rows = tuple(
            Estimate(target, state, float(best[index]), *(limits[index] if limits else ()))
            for index, state in enumerate(self.mechanisms[target].states or ("",))
        )
        notes = []
        if not limits and any(
            one.table and one.table.counts is not None for one in needed.values()
        ):
            notes.append(Note("NO_INTERVAL", "The question is too large to give an interval."))
        return Answer(rows, is_exact, tuple(notes))

    def counterfactual(self, row: Settings, do: Settings, targets: Iterable[str] = ()) -> Answer:
        """What this row's values would have been: each keeps its own noise, and the rest follows.

        By default it gives every variable that the intervention can reach.
        """
        graph, forced = self.graph, self._read(do, "do")
        if not forced:
            raise invalid_option("do", "must set a variable")
        reached = reachable(possible_arcs(graph), map(graph.find, forced))
        downstream = {graph.nodes[node] for node in np.flatnonzero(reached)} - set(forced)
        wanted = [graph.nodes[graph.find(name, "targets")] for name in targets] or sorted(
            downstream
        )
        changed = {n: m for n, m in self._ancestors(wanted, forced).items() if n in downstream}
        _check_counterfactual(graph, changed, forced, wanted, self.mechanisms)
        used = {*wanted, *changed, *(p for one in changed.values() for p in one.parents)}
        facts = self._read(
            {n: v for n, v in row.items() if graph.has(n)}, "row", within_range=False
        )
        if lacking := sorted(used - set(facts)):
            raise InvalidInput("MISSING_VALUES", f"The row lacks {listing(lacking)}.", field="row")

        def world(random: np.random.Generator | None) -> list[float]:
            values = facts | forced
            for name, one in in_causal_order(changed):
                both = [np.array([values[parent], facts[parent]]) for parent in one.parents]
                after, before = one.expect(both, 2, one.parameters(random))
                values[name] = facts[name] + after - before
            return [values[name] for name in wanted]

        random = np.random.default_rng(0)
        lows, highs = np.quantile([world(random) for _ in range(DRAWS)], [0.025, 0.975], axis=0)
        figures = zip(wanted, world(None), lows, highs, strict=True)
        rows = [
            Estimate(name, "", best, low, high, facts[name]) for name, best, low, high in figures
        ]
        return Answer(tuple(rows), exact=True)

    def _ancestors(self, names: Iterable[str], forced: Mapping[str, float]) -> dict[str, Mechanism]:
        found, waiting = {}, list(names)
        while waiting:
            if (name := waiting.pop()) not in found and name not in forced:
                found[name] = self.mechanisms[name]
                waiting += found[name].parents
        return found

    def _read(
        self, settings: Settings, field: str, *, within_range: bool = True
    ) -> dict[str, float]:
        values: dict[str, float] = {}
        for key, text in settings.items():
            one = self.mechanisms[name := self.graph.nodes[self.graph.find(key, field)]]
            if one.states:
                state = text if text in one.states else text.removesuffix(".0")
                exact = one.states.index(state) if state in one.states else None
                values[name] = exact or int(locate([state], one.states, "state", field=field)[0])
                continue
            try:
                values[name] = float(text)
            except ValueError:
                values[name] = np.nan
            if not np.isfinite(values[name]):
                raise invalid_option(field, f"needs a number for {quote(name)}, not {quote(text)}")
            low, high = one.observed_range
            if within_range and not low <= values[name] <= high:
                message = f"{quote(name)} was seen from {low:g} to {high:g}, and never at {text}."
                raise Unanswerable("OUTSIDE_THE_DATA", message, field=field)
        return values


def _check_counterfactual(
    graph: Graph,
    changed: Mapping[str, Mechanism],
    forced: Mapping[str, float],
    wanted: Iterable[str],
    mechanisms: Mapping[str, Mechanism],
) -> None:
    if not wanted:
        raise Unanswerable("NO_DESCENDANTS", f"Nothing in the graph depends on {listing(forced)}.")
    # Noise is additive in one direction only, so here even an edge far downstream must be known.
    for edge in graph.edges:
        if edge.arrow == "--" and {edge.source, edge.target} & {*changed, *wanted}:
            raise Unanswerable(
                "UNDIRECTED_EDGE",
                f"The answer depends on the direction of {edge}. If you know it, state it as "
                "required.",
            )
    if discrete := sorted(name for name in {*changed, *wanted} if mechanisms[name].states):
        raise Unanswerable(
            "NOT_CONTINUOUS",
            f"A category has no noise that a row reveals, so {listing(discrete)} cannot be "
            "followed. Name other targets, or ask a do query.",
        )


def _by_elimination(
    needed: Mapping[str, Mechanism],
    target: str,
    seen: Mapping[str, float],
    forced: Mapping[str, float],
    progress: Progress,
) -> tuple[Floats, Floats]:
    fixed = {name: int(state) for name, state in {**seen, **forced}.items()}
    tables = {}
    for name, one in needed.items():
        assert one.table
        # Rows for other states of fixed parents are cut away before any is drawn.
        index = tuple(fixed.get(parent, slice(None)) for parent in one.parents)
        counts = None if one.table.counts is None else one.table.counts[index]
        tables[name] = replace(
            one.table, probabilities=one.table.probabilities[index], counts=counts
        )
    scopes = {n: tuple(v for v in (*one.parents, n) if v not in fixed) for n, one in needed.items()}
    sizes = {name: len(one.states) for name, one in needed.items()}
    plan = elimination.plan(list(scopes.values()), sizes, target)

    def solve(values: Mapping[str, Floats]) -> Floats:
        factors = [
            elimination.Factor(scopes[name], value[..., fixed[name]] if name in fixed else value)
            for name, value in values.items()
        ]
        weights = elimination.eliminate(factors, plan.order)
        if not (totals := weights.sum(axis=1, keepdims=True)).all():
            raise Unanswerable("IMPOSSIBLE_EVIDENCE", "What is given cannot happen in this graph.")
        return np.asarray(weights / totals)

    best = solve({name: table.probabilities[None] for name, table in tables.items()})[0]
    count = min(
        DRAWS,
        elimination.MOST_WORK // (plan.work + sum(t.probabilities.size for t in tables.values())),
    )
    if count < FEWEST_DRAWS or all(table.counts is None for table in tables.values()):
        return best, np.zeros(0)
    random, step = np.random.default_rng(0), max(1, min(FEWEST_DRAWS, 2**22 // plan.largest))
    draws = []
    for done in range(0, count, step):
        progress("Drawing parameters", done / count)
        draws.append(solve({name: table.draws(step, random) for name, table in tables.items()}))
    return best, np.concatenate(draws)


def _by_simulation(
    needed: Mapping[str, Mechanism],
    target: str,
    seen: Mapping[str, float],
    forced: Mapping[str, float],
    progress: Progress,
) -> tuple[Floats, Floats]:
    """Likelihood weighting. Draws of the parameters share their noise, so only they differ."""
    order = list(in_causal_order(needed))
    is_read_later = any(target in one.parents for one in needed.values())

    def simulate(rows: int, seed: int, drawn: np.random.Generator | None) -> tuple[Floats, Floats]:
        random, weights = np.random.default_rng(seed), np.ones(rows)
        values: dict[str, NDArray[Any]] = {
            n: np.full(rows, v) for n, v in {**seen, **forced}.items()
        }
        for name, one in order:
            progress("Simulating", 0)
            expected = one.expect([values[p] for p in one.parents], rows, one.parameters(drawn))
            if name in seen:
                weights = weights * one.likelihood(expected, seen[name])
            elif name == target and not is_read_later:
                values[name] = expected.reshape(rows, -1)
            else:
                evenly = (random.permutation(rows) + random.random(rows)) / rows
                values[name] = one.realise(expected, np.minimum(evenly, 1 - 1e-12))
        results, states = values[target].reshape(rows, -1), needed[target].states
        return weights, results == np.arange(len(states)) if states and is_read_later else results

    def mean(weights: Floats, results: Floats) -> Floats:
        return np.asarray(weights @ results / (weights.sum() + 1e-300))

    blocks = [simulate(PARTICLES // 10, seed, None) for seed in range(10)]
    weights, results = (np.concatenate(part) for part in zip(*blocks, strict=True))
    if (effective := weights.sum() ** 2 / (weights @ weights + 1e-300)) < FEWEST_EFFECTIVE:
        message = "What is given is too rare in this graph to simulate. Condition on less."
        raise Unanswerable("RARE_EVIDENCE", message, field="given")
    best, random = mean(weights, results), np.random.default_rng(10)
    rows = int(min(PARTICLES_PER_DRAW * PARTICLES / effective, PARTICLES // 5))
    draws = np.array([mean(*simulate(rows, 0, random)) for _ in range(SIMULATED_DRAWS)])
    draws += best - mean(*simulate(rows, 0, None))
    error = np.std([mean(*block) for block in blocks], axis=0, ddof=1) / np.sqrt(len(blocks))
    draws += error * random.standard_normal((SIMULATED_DRAWS, 1))
    return best, draws.clip(0, 1) if needed[target].states else draws
