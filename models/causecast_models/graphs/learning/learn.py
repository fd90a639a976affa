"""Learning a graph, from the table to each edge's confidence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import TooLarge, Unanswerable, invalid_option, listing
from causecast_models.graphs.graph import Edge, Graph, check_names
from causecast_models.graphs.knowledge import Knowledge, Rules
from causecast_models.graphs.learning.options import BY_TESTS, LearningOptions
from causecast_models.graphs.learning.search import Search, Structure
from causecast_models.graphs.mechanisms.fitting import fit_mechanisms, gap_notes
from causecast_models.graphs.mechanisms.mechanism import Mechanism
from causecast_models.graphs.orientation import constrained_extension
from causecast_models.graphs.stored import StoredGraph
from causecast_models.graphs.variables import Variable, complete_rows, read_variables
from causecast_models.notes import Note
from causecast_models.progress import Progress, Spread, in_turn, portion, silent
from causecast_models.tables import Table

MOST_VARIABLES = 500  # Bounds time.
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
    variables = tuple(sorted(reading.variables, key=_canonical_order))
    names = [variable.name for variable in variables]
    _check_count(names, reading.notes)
    options = _with_score(options, variables, knowledge)
    search = Search(options, Rules.of(knowledge, names), knowledge.connected)

    share = 1 / (1 + options.bootstrap)
    found = search.run(variables, np.random.default_rng(options.seed), portion(progress, 0, share))
    numbers = range(1, options.bootstrap + 1)
    resamples = spread([partial(_resample, search, variables, n, progress) for n in numbers])
    graph = _annotate(found, names, resamples)
    method = f"{options.algorithm}, {options.score or f'alpha {options.alpha:g}'}"
    notes, mechanisms = [*reading.notes, *gap_notes(variables)], {}
    if not graph.has_hidden_causes:
        try:
            order = [names.index(name) for name in graph.nodes]
            dag = constrained_extension(found.marks, search.rules.banned, search.rules.precedes)
            dag, by_name = dag[np.ix_(order, order)], {v.name: v for v in variables}
            mechanisms = fit_mechanisms(graph, by_name, portion(progress, 1, 1), dag)
        except (TooLarge, Unanswerable) as refusal:
            notes.append(Note("NOT_FITTED", f"No parameters were fitted. {refusal}"))
    notes = [*_nonlinearity_notes(mechanisms, variables), *notes]
    return StoredGraph(graph, mechanisms, method, len(table), tuple(notes))


def _canonical_order(variable: Variable) -> tuple[int, list[float], str]:
    """A search breaks ties by position, so variables are sorted by their counts or kurtosis."""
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
    # A variable that would be wholly missing in the resample keeps its original values.
    drawn = [v if (one := v.take(rows)).missing.all() else one for v in variables]
    return search.run(drawn, random, lambda *_: progress("Resampling", done)).marks


def _annotate(found: Structure, names: Sequence[str], resamples: Sequence[Ints]) -> Graph:
    graph = Graph.from_marks(names, found.marks, found.kind)
    position = {name: index for index, name in enumerate(names)}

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


def _nonlinearity_notes(
    mechanisms: Mapping[str, Mechanism], variables: Sequence[Variable]
) -> list[Note]:
    """The search assumes linearity. Warn where a linear fit leaves over a tenth more residual
    variance than the mechanism does, plus 40 / rows for overfitting (both are judgements)."""
    columns, nonlinear = {variable.name: variable for variable in variables}, []
    for name, one in mechanisms.items():
        basis = one.regression.basis if one.regression else None
        if basis and (basis.shape != "linear" or any(basis.is_piecewise)) and not one.states:
            rows = complete_rows(family := [columns[n] for n in (name, *one.parents)])
            encoded = np.concatenate([variable.embedded() for variable in family])[:, rows]
            linear = encoded[0].var() / np.linalg.pinv(np.corrcoef(encoded))[0, 0]
            means = one.predict([parent.values[rows] for parent in family[1:]], rows.sum())[:, 0]
            if linear > np.var(encoded[0] - means) * (1.1 + 40 / len(means)):
                nonlinear.append(name)
    message = (
        f"The search assumes straight lines, and some that lead to {listing(nonlinear)} are "
        "curved, so edges may be missing or spurious. Transform those columns, or test the graph."
    )
    return [Note("NOT_LINEAR", message)] if nonlinear else []
