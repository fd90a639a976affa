"""What a fitted graph says of one variable: given evidence, an intervention, or one row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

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
from causecast_models.graphs.inference.coupling import ASSUMPTION
from causecast_models.graphs.inference.diagnosis import Candidate, judge_cause
from causecast_models.graphs.inference.elimination import by_elimination, interval
from causecast_models.graphs.inference.sampling import ancestors
from causecast_models.graphs.inference.twin import Twin
from causecast_models.graphs.inference.weighting import by_likelihood_weighting, unsupported_share
from causecast_models.graphs.mechanisms.mechanism import Mechanism
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.tables.names import match_levels, number_or_nan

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
        target = graph.resolve(target, "target")
        arms = [forced, self._read(versus, "versus")] if versus else [forced]
        if arms[-1].keys() != forced.keys():
            raise invalid_option("versus", "sets the same variables as do")
        if repeated := sorted(seen.keys() & forced.keys() or {target} & {*seen, *forced}):
            option = "given" if (name := repeated[0]) in seen else "do"
            raise invalid_option(option, f"cannot name {quote(name)} too")
        check_amenable(graph, map(graph.find, forced), map(graph.find, [target, *seen]))
        # Without `do`, a learned graph answers for the table that it came from, in any orientation.
        if forced or not any(edge.origin for edge in graph.edges):
            check_one_class(graph, map(graph.find, [target, *seen]))
        needed = ancestors(self.mechanisms, [target, *seen], forced)
        notes = _judge_overlap(max(unsupported_share(needed, a) for a in arms)) if forced else []
        is_exact = all(one.table for one in needed.values())
        solve = by_elimination if is_exact else by_likelihood_weighting
        answers = solve(needed, target, seen, arms, progress)
        best, draws = (one[0] - one[1] if versus else one[0] for one in answers)
        rows = tuple(
            Estimate(target, state, float(best[index]), *interval(draws[:, index]))
            for index, state in enumerate(self.mechanisms[target].states or ("",))
        )
        if not len(draws) and not all(one.is_stated for one in needed.values()):
            notes.append(Note("NO_INTERVAL", "The question is too large to give an interval."))
        return Answer(rows, is_exact, tuple(notes))

    def counterfactual(self, row: Settings, do: Settings, targets: Iterable[str] = ()) -> Answer:
        """What this row's values would have been, by abduction, action and prediction.

        By default it gives every variable that the intervention can reach. A row does not reveal
        the noise of a category or a count, so those get their probabilities or their mean.
        """
        graph, forced = self.graph, self._read(do, "do")
        if not forced:
            raise invalid_option("do", "must set a variable")
        named = list(dict.fromkeys(graph.resolve(name, "targets") for name in targets))
        if not (wanted := named or sorted(self._downstream(forced))):
            message = f"Nothing in the graph depends on {listing(forced)}."
            raise Unanswerable("NO_DESCENDANTS", message)
        changed = self._changed(forced, wanted)
        used = {*wanted, *changed, *(p for one in changed.values() for p in one.parents)}
        known = {name: value for name, value in row.items() if graph.has(name)}
        facts = self._read(known, "row", within_range=False)
        if lacking := sorted(used - set(facts)):
            raise InvalidInput("MISSING_VALUES", f"The row lacks {listing(lacking)}.", field="row")

        # Given its parents, what lies further back says nothing about a variable's noise.
        family = {n: changed.get(n) or replace(self.mechanisms[n], parents=()) for n in used}
        twin = Twin(family, {name: facts[name] for name in used}, forced)
        notes = _judge_overlap(twin.unsupported_share())
        if any(one.states or one.mixture for one in changed.values()):
            notes.append(Note("MONOTONE_COUPLING", ASSUMPTION))
        values, is_exact = twin.distributions(wanted)
        rows: list[Estimate] = []
        for name in wanted:
            for index, state in enumerate(self.mechanisms[name].states or ("",)):
                figures, fact = values[:, len(rows)], facts[name]
                low, high = interval(figures[1:])
                fact = float(fact == index) if state else fact
                rows.append(Estimate(name, state, float(figures[0]), low, high, fact))
        return Answer(tuple(rows), is_exact, tuple(notes))

    def diagnose(
        self, observed: Settings, causes: Settings, given: Settings
    ) -> tuple[list[Candidate], list[Note]]:
        """The causes, each with its normal state, from the most necessary to the least.

        `observed` is what they are to explain, and `given` any other evidence.
        """
        graph, seen = self.graph, self._read(given, "given")
        effects, normals = self._read(observed, "observed"), self._read(causes, "causes")
        for option, named in (("observed", effects), ("causes", normals)):
            if not named or not all(self.mechanisms[name].states for name in named):
                raise invalid_option(option, "must name one or more categories, each with a state")
        if repeated := effects.keys() & {*normals, *seen}:
            raise invalid_option("observed", f"names {quote(min(repeated))}, so nothing else can")
        check_one_class(graph, map(graph.find, [*effects, *normals, *seen]))
        candidates, notes = [], []
        for cause, normal in normals.items():
            self._changed({cause: normal}, effects)
            needed = ancestors(self.mechanisms, effects, {cause})
            if not all(one.is_stated for one in needed.values()):
                notes += _judge_overlap(unsupported_share(needed, {cause: normal}))
            candidates.append(judge_cause(self.mechanisms, effects, seen, cause, int(normal)))
        candidates.sort(key=lambda one: (-round(one.necessity, 12), -one.posterior, one.cause))
        return candidates, notes[:1]

    def _downstream(self, forced: Mapping[str, float]) -> set[str]:
        reached = reachable(possible_arcs(self.graph), map(self.graph.find, forced))
        return {self.graph.nodes[node] for node in np.flatnonzero(reached)} - set(forced)

    def _changed(self, forced: Mapping[str, float], wanted: Iterable[str]) -> dict[str, Mechanism]:
        """What lies between the intervention and these variables, which must all be directed.

        Abduction depends on an edge's direction, so even one far downstream must be oriented.
        """
        downstream, needed = self._downstream(forced), ancestors(self.mechanisms, wanted, forced)
        changed = {name: one for name, one in needed.items() if name in downstream}
        for edge in self.graph.edges:
            if edge.is_open and {edge.source, edge.target} & {*changed, *wanted}:
                raise undirected_edge(edge)
        return changed

    def _read(
        self, settings: Settings, field: str, *, within_range: bool = True
    ) -> dict[str, float]:
        values: dict[str, float] = {}
        for key, text in settings.items():
            one = self.mechanisms[name := self.graph.resolve(key, field)]
            if one.states:
                if (state := int(match_levels([text], one.states)[0])) < 0:
                    raise unknown("state", text, one.states, field=field)
                values[name] = state
                continue
            values[name] = number_or_nan(text)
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
