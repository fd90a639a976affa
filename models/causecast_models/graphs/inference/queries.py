"""What a fitted graph says of one variable: given evidence, an intervention, or one row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from causecast_models.errors import (
    InvalidInput,
    Unanswerable,
    invalid_option,
    listing,
    quote,
    unknown,
)
from causecast_models.graphs.graph import Graph, reachable
from causecast_models.graphs.identification import (
    check_amenable,
    check_one_class,
    possible_arcs,
    undirected_edge,
)
from causecast_models.graphs.inference.elimination import DRAWS, by_elimination
from causecast_models.graphs.inference.sampling import in_causal_order
from causecast_models.graphs.inference.weighting import by_likelihood_weighting, unsupported_share
from causecast_models.graphs.mechanisms.mechanism import Mechanism
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.tables.names import match_levels

POOR_OVERLAP, NO_OVERLAP = 0.05, 0.25  # Unsupported shares that warn and refuse. Judgements.

Settings = Mapping[str, str]
"""Variables by name, each with a state or a number as text."""


@dataclass(frozen=True)
class Estimate:
    variable: str
    state: str
    """Empty for a number."""
    estimate: float
    """The state's probability, or the number's mean; in a contrast, the difference in that."""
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
        self,
        target: str,
        given: Settings,
        do: Settings,
        progress: Progress = silent,
        versus: Settings | None = None,
    ) -> Answer:
        """P(target | given, do(...)), by the truncated factorisation. With `versus`, which sets
        the same variables otherwise, it is that less P(target | given, do(versus))."""
        graph, seen, forced = self.graph, self._read(given, "given"), self._read(do, "do")
        target = graph.nodes[graph.find(target, "target")]
        arms = [forced, self._read(versus, "versus")] if versus else [forced]
        if arms[-1].keys() != forced.keys():
            raise invalid_option("versus", "sets the same variables as do")
        for name in [*(seen.keys() & forced.keys()), *({target} & {*seen, *forced})]:
            raise invalid_option(
                "given" if name in seen else "do", f"cannot name {quote(name)} too"
            )
        check_amenable(graph, map(graph.find, forced), map(graph.find, [target, *seen]))
        # Without `do`, a learned graph answers for the table that it came from, in any orientation.
        if forced or not any(edge.origin for edge in graph.edges):
            check_one_class(graph, map(graph.find, [target, *seen]))
        needed = self._ancestors([target, *seen], forced)
        notes = _judge_overlap(max(unsupported_share(needed, a) for a in arms)) if forced else []
        is_exact = all(one.table for one in needed.values())
        solve = by_elimination if is_exact else by_likelihood_weighting
        answers = solve(needed, target, seen, arms, progress)
        best, draws = (one[0] - one[1] if versus else one[0] for one in answers)
        limits: Any = np.quantile(draws, [0.025, 0.975], axis=0).T.tolist() if len(draws) else []
        rows = tuple(
            Estimate(target, state, float(best[index]), *(limits[index] if limits else ()))
            for index, state in enumerate(self.mechanisms[target].states or ("",))
        )
        tables = [one.table for one in needed.values() if one.table]
        if not limits and any(table.counts is not None for table in tables):
            notes.append(Note("NO_INTERVAL", "The question is too large to give an interval."))
        return Answer(rows, is_exact, tuple(notes))

    def counterfactual(self, row: Settings, do: Settings, targets: Iterable[str] = ()) -> Answer:
        """What this row's values would have been, by abduction, action and prediction: each
        variable keeps its scaled residual, so y' = mean' + (y - mean) scale' / scale.
        By default it gives every variable that the intervention can reach.
        """
        graph, forced = self.graph, self._read(do, "do")
        if not forced:
            raise invalid_option("do", "must set a variable")
        reached = reachable(possible_arcs(graph), map(graph.find, forced))
        downstream = {graph.nodes[node] for node in np.flatnonzero(reached)} - set(forced)
        named = [graph.nodes[graph.find(name, "targets")] for name in targets]
        wanted = named or sorted(downstream)
        changed = {n: m for n, m in self._ancestors(wanted, forced).items() if n in downstream}
        _check_counterfactual(graph, changed, forced, wanted, self.mechanisms)
        used = {*wanted, *changed, *(p for one in changed.values() for p in one.parents)}
        known = {name: value for name, value in row.items() if graph.has(name)}
        facts = self._read(known, "row", within_range=False)
        if lacking := sorted(used - set(facts)):
            raise InvalidInput("MISSING_VALUES", f"The row lacks {listing(lacking)}.", field="row")

        def world(random: np.random.Generator | None) -> list[float]:
            values = facts | forced
            for name, one in in_causal_order(changed):
                both = [np.array([values[parent], facts[parent]]) for parent in one.parents]
                if not (random or one.in_support(both, 2)[0]):
                    message = f"No row shows what {quote(name)} is when its causes are like these."
                    raise Unanswerable("NO_OVERLAP", message, field="do")
                after, before = one.predict(both, 2, one.parameters(random))
                values[name] = after[0] + (facts[name] - before[0]) * after[1] / before[1]
            return [values[name] for name in wanted]

        random = np.random.default_rng(0)
        lows, highs = np.quantile([world(random) for _ in range(DRAWS)], [0.025, 0.975], axis=0)
        figures = zip(wanted, world(None), lows, highs, strict=True)
        rows = (Estimate(name, "", mid, low, high, facts[name]) for name, mid, low, high in figures)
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
                if (state := int(match_levels([text], one.states)[0])) < 0:
                    raise unknown("state", text, one.states, field=field)
                values[name] = state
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


def _judge_overlap(unseen: float) -> list[Note]:
    message = f"In {unseen:.0%} of cases the intervention makes a combination that no row showed."
    if unseen > NO_OVERLAP:
        message += " Use more rows, fewer states or a more usual value."
        raise Unanswerable("NO_OVERLAP", message, field="do")
    return [Note("POOR_OVERLAP", message)] if unseen > POOR_OVERLAP else []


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
        if edge.is_open and {edge.source, edge.target} & {*changed, *wanted}:
            raise undirected_edge(edge)
    mixtures = {name for name, one in changed.items() if one.mixture}
    if discrete := sorted(mixtures | {n for n in {*changed, *wanted} if mechanisms[n].states}):
        raise Unanswerable(
            "NOT_CONTINUOUS",
            "A row does not reveal the noise of a category, a small count or an amount that is "
            f"often the same, so {listing(discrete)} cannot be followed. Name other targets, or "
            "ask a do query.",
        )
