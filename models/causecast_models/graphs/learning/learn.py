"""Learning a graph, from the table to each edge's confidence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import TooLarge, Unanswerable, invalid_option, listing
from causecast_models.graphs.fitting import fit_mechanisms, gap_notes
from causecast_models.graphs.graph import Edge, Graph, check_names
from causecast_models.graphs.knowledge import Knowledge, Rules
from causecast_models.graphs.learning.options import BY_TESTS, LearningOptions
from causecast_models.graphs.learning.search import Found, Search
from causecast_models.graphs.mechanisms import Mechanism
from causecast_models.graphs.orientation import lawful_extension
from causecast_models.graphs.stored import StoredGraph
from causecast_models.graphs.variables import Variable, read_variables
from causecast_models.notes import Note
from causecast_models.progress import Progress, Spread, in_turn, portion, silent
from causecast_models.tables import Table

MOST_VARIABLES = 500
NO_KNOWLEDGE, DEFAULTS = Knowledge(), LearningOptions()


def learn_graph(
    table: Table,
    knowledge: Knowledge = NO_KNOWLEDGE,
    options: LearningOptions = DEFAULTS,
    progress: Progress = silent,
    spread: Spread = in_turn,
) -> StoredGraph:
    options.check_honours(knowledge)
    progress("Reading the table", 0)
    known = [table.resolve(name, field="knowledge") for name in sorted(knowledge.names)]
    reading = read_variables(
        table,
        options.columns,
        options.categorical,
        without_copies=known if options.algorithm in (*BY_TESTS, "mmhc") else None,
    )
    reading.require(known, "knowledge")
    variables = tuple(sorted(reading.variables, key=_signature))
    names = [variable.name for variable in variables]
    _check_count(names, reading.notes)
    options = _with_score(options, variables, knowledge)
    search = Search(options, Rules.of(knowledge, names), knowledge.connected)

    share = 1 / (1 + options.bootstrap)
    found = search.run(variables, np.random.default_rng(options.seed), portion(progress, 0, share))
    resamples = spread(
        [
            partial(_resample, search, variables, number, progress)
            for number in range(1, options.bootstrap + 1)
        ]
    )
    graph = _annotate(found, names, resamples)
    method = f"{options.algorithm}, {options.score or f'alpha {options.alpha:g}'}"
    notes, mechanisms = [*reading.notes, *gap_notes(variables)], {}
    if not graph.has_hidden_causes:
        try:
            order = [names.index(name) for name in graph.nodes]
            dag = lawful_extension(found.marks, search.rules.banned, search.rules.precedes)[
                np.ix_(order, order)
            ]
            mechanisms = fit_mechanisms(
                graph, {v.name: v for v in variables}, portion(progress, 1, 1), dag
            )
        except (TooLarge, Unanswerable) as refusal:
            notes.append(Note("NOT_FITTED", f"No parameters were fitted. {refusal}"))
    return StoredGraph(
        graph, mechanisms, method, len(table), (*_curves(mechanisms, variables), *notes)
    )


def _signature(variable: Variable) -> tuple[int, list[float], str]:
    """Ties in a search go by position, so positions come from the values and not the table."""
    known = variable.values[~variable.missing]
    if variable.states:
        return len(variable.states), sorted(np.bincount(known).tolist()), variable.name
    scaled = (known - known.mean()) / known.std()
    return 0, [round(float(np.mean(scaled**4)), 6)], variable.name


def _check_count(names: Sequence[str], notes: Sequence[Note]) -> None:
    if len(names) < 2:
        message = " ".join(["A graph needs two usable columns.", *(n.message for n in notes)])
        raise Unanswerable("TOO_FEW_COLUMNS", message, field="columns")
    if len(names) > MOST_VARIABLES:
        message = f"A graph is learned from at most {MOST_VARIABLES} columns. Choose some."
        raise TooLarge("TOO_MANY_COLUMNS", message, field="columns")
    check_names(names)


def _with_score(
    options: LearningOptions, variables: Sequence[Variable], knowledge: Knowledge
) -> LearningOptions:
    numbers = [variable.name for variable in variables if not variable.states]
    if options.score == "bdeu" and numbers:
        raise invalid_option(
            "score", f"can be bdeu only without numbers such as {listing(numbers, 3)}"
        )
    if options.score or options.algorithm in BY_TESTS:
        return options
    return replace(options, score="bic" if numbers or knowledge.targets else "bdeu")


def _resample(
    search: Search, variables: Sequence[Variable], number: int, progress: Progress
) -> Ints:
    random = np.random.default_rng([search.options.seed, number])
    count = len(variables[0].values)
    rows = np.sort(random.integers(count, size=count))
    done = number / (1 + search.options.bootstrap)
    # A variable known in few rows may lose them all, so it keeps its own.
    drawn = [v if (one := v.take(rows)).missing.all() else one for v in variables]
    return search.run(drawn, random, lambda *_: progress("Resampling", done)).marks


def _annotate(found: Found, names: Sequence[str], resamples: Sequence[Ints]) -> Graph:
    graph, position = (
        Graph.from_marks(names, found.marks, found.kind),
        {n: i for i, n in enumerate(names)},
    )

    def share(agreeing: Sequence[bool] | Floats) -> float | None:
        return float(np.mean(agreeing)) if resamples else None

    def annotated(edge: Edge) -> Edge:
        a, b = position[edge.source], position[edge.target]
        ends = ([a, b], [b, a])
        origins = [origin for origin, pairs in found.origins.items() if pairs[a, b]]
        return replace(
            edge,
            origin=origins[-1] if origins else "data",
            confidence=share([bool(marks[a, b]) for marks in resamples]),
            direction_confidence=share([(m[ends] == found.marks[ends]).all() for m in resamples]),
        )

    return replace(graph, edges=tuple(map(annotated, graph.edges)))


def _curves(mechanisms: Mapping[str, Mechanism], variables: Sequence[Variable]) -> list[Note]:
    """The search sees straight lines only. Say so where the parents it found act far otherwise."""
    columns, bent = {variable.name: variable for variable in variables}, []
    for name, one in mechanisms.items():
        basis = one.regression.basis if one.regression else None
        if basis and (basis.shape != "linear" or any(basis.is_broken)) and not one.states:
            family = np.concatenate([columns[n].embedded() for n in (name, *one.parents)])
            whole = family[:, ~np.isnan(family).any(axis=0)]
            straight = whole[0].var() / np.linalg.pinv(np.corrcoef(whole))[0, 0]
            rows = ~np.any([columns[n].missing for n in (name, *one.parents)], axis=0)
            means = one.expect(
                [columns[n].values[rows] for n in one.parents], rows.sum(), one.parameters()
            )[:, 0]
            if straight > np.var(whole[0] - means) * (1.1 + 40 / len(means)):
                bent.append(name)
    message = (
        f"The search assumes straight lines, and some that lead to {listing(bent)} are curved, so "
        "edges may be missing or spurious. Transform those columns, or test the graph."
    )
    return [Note("NOT_LINEAR", message)] if bent else []
