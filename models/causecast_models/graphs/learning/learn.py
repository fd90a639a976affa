"""Learning a graph, from the table to each edge's confidence."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import TooLarge, Unanswerable, invalid_option, listing
from causecast_models.graphs.auditing import read_audited
from causecast_models.graphs.design_effect import bootstrap_rows, of_associations
from causecast_models.graphs.graph import Edge, Graph, check_names
from causecast_models.graphs.knowledge import Knowledge, Rules
from causecast_models.graphs.learning.options import BY_TESTS, LearningOptions
from causecast_models.graphs.learning.search import Search, Structure
from causecast_models.graphs.mechanisms.fitting import fit_mechanisms, gap_notes
from causecast_models.graphs.orientation import constrained_extension
from causecast_models.graphs.stored import StoredGraph
from causecast_models.graphs.variables import Reading, Variable, read_variables
from causecast_models.notes import Note
from causecast_models.progress import Progress, Spread, in_turn, portion, silent
from causecast_models.tables import Table

MAX_VARIABLES = 500  # Bounds time.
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
    copies = known if options.algorithm in (*BY_TESTS, "mmhc") else None
    read = partial(read_variables, columns=options.columns, without_copies=copies)
    reading, audit = read_audited(table, options, lambda rows, how: read(rows, options=how))
    reading.require(known, "knowledge")
    variables = tuple(sorted(reading.variables, key=_canonical_order))
    names = [variable.name for variable in variables]
    _check_count(names, reading.notes)
    options = _with_score(options, reading, knowledge)
    rules, clusters = Rules.of(knowledge, names), reading.clusters
    search = Search(options, rules, knowledge.connected, *of_associations(variables, clusters))

    share = 1 / (1 + options.bootstrap)
    found = search.run(variables, np.random.default_rng(options.seed), portion(progress, 0, share))
    numbers = range(1, options.bootstrap + 1)
    again = partial(_resample, replace(search, weighs_directions=False), variables, clusters)
    resamples = spread([partial(again, number, progress) for number in numbers])
    graph = _annotate(found, names, resamples)
    method = f"{options.algorithm}, {options.score or f'alpha {options.alpha:g}'}"
    notes, mechanisms = [*reading.notes, *gap_notes(variables)], {}
    if not graph.has_hidden_causes:
        try:
            order = [names.index(name) for name in graph.nodes]
            dag = constrained_extension(found.marks, rules.banned, rules.precedes)
            dag, fitting = dag[np.ix_(order, order)], portion(progress, 1, 1)
            mechanisms = fit_mechanisms(graph, reading.by_name, fitting, dag, clusters)
        except (TooLarge, Unanswerable) as refusal:
            notes.append(Note("NOT_FITTED", f"No parameters were fitted. {refusal}"))
    return StoredGraph(graph, mechanisms, method, len(audit.rows), tuple(notes))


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
    if len(names) > MAX_VARIABLES:
        message = f"A graph is learned from at most {MAX_VARIABLES} columns. Choose some."
        raise TooLarge("TOO_MANY_COLUMNS", message, field="columns")
    check_names(names)


def _with_score(
    options: LearningOptions, reading: Reading, knowledge: Knowledge
) -> LearningOptions:
    numbers = [variable.name for variable in reading.variables if not variable.states]
    if (is_clustered := reading.clusters is not None) and options.score == "bdeu":
        raise invalid_option("score", "can be bdeu only with independent rows")
    if options.score == "bdeu" and numbers:
        examples = listing(numbers, 3)
        raise invalid_option("score", f"can be bdeu only without numbers such as {examples}")
    if options.score or options.algorithm in BY_TESTS:
        return options
    return replace(options, score="bic" if numbers or is_clustered or knowledge.targets else "bdeu")


def _resample(
    search: Search,
    variables: Sequence[Variable],
    clusters: Ints | None,
    number: int,
    progress: Progress,
) -> Ints:
    random = np.random.default_rng([search.options.seed, number])
    rows = bootstrap_rows(len(variables[0].values), clusters, random)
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
            tentative=edge.arrow == "->" and bool(found.disputed[a, b]),
            origin=origins[-1] if origins else "data",
            confidence=share([bool(marks[a, b]) for marks in resamples]),
            direction_confidence=share([(m[ends] == found.marks[ends]).all() for m in resamples]),
        )

    return replace(graph, edges=tuple(map(annotated, graph.edges)))
