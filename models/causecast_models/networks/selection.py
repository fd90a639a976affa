"""Ranking predictors by how well they fit a graph (Kyono and van der Schaar 2019).

With a candidate's predictions in place of the target, only the families of the target and of its
children change. The misfit is the log likelihood per row that they lose against the best that a
function of the target's parents could reach.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.learning.boosting import boost_regression
from causecast_models.errors import Unanswerable, invalid_option, listing, quote
from causecast_models.graphs.graph import Graph
from causecast_models.graphs.mechanisms.families import fit_family
from causecast_models.graphs.stored import StoredGraph
from causecast_models.graphs.variables import DEFAULT_OPTIONS, Variable
from causecast_models.networks.direction.blocks import standardise
from causecast_models.networks.layout import Column
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.stats.folds import make_folds
from causecast_models.tables import Table
from causecast_models.tables.audit import TableOptions

FOLDS, MAX_ROWS = 4, 20_000
TIE, VARIANCE_FLOOR = 0.01, 0.02
"""Judgements. Without the floor, an exactly explained candidate would score without bound."""


@dataclass(frozen=True)
class Candidate:
    name: str
    score: float
    """The loss, if there are labels, plus the misfit. Lower is better."""
    loss: float | None
    """Log loss, or the log of the root mean squared error."""
    misfit: float


def rank_predictors(
    table: Table,
    stored: StoredGraph,
    target: str,
    predictions: Mapping[str, Floats],
    options: TableOptions = DEFAULT_OPTIONS,
    progress: Progress = silent,
) -> tuple[tuple[Candidate, ...], tuple[Note, ...]]:
    """For a target of two classes, the predictions are probabilities of the positive one."""
    reading = stored.read(table, replace(options, independent=True), allow_absent=True)
    variables, notes = reading.by_name, reading.notes
    known, truth = variables.get(stored.graph.resolve(target, "target")), None
    if known:
        table.refuse_missing(target, known.missing)
        if len(known.states) == 2:
            truth = known.values == Column.of(known).positive
            if others := [name for name, p in predictions.items() if ((p < 0) | (p > 1)).any()]:
                message = f"are probabilities here, and {quote(others[0])} is not"
                raise invalid_option("candidates", message)
        else:
            truth = table.numbers(target)
    candidates = [Variable(name, values) for name, values in predictions.items()]
    ranked = _rank(stored.graph, variables, target, candidates, truth, progress)
    notes = tuple(note for note in notes if note.reason != "NODES_HIDDEN")
    if len(best := [one.name for one in ranked if one.score < ranked[0].score + TIE]) > 1:
        message = f"{listing(best)} are too close to tell apart."
        if not known:
            message += " Without labels, a constant fits a graph as well as the truth does."
        notes = (Note("TIED", message), *notes)
    return ranked, notes


def _rank(
    graph: Graph,
    variables: Mapping[str, Variable],
    target: str,
    candidates: Sequence[Variable],
    truth: Floats | Bools | None,
    progress: Progress,
) -> tuple[Candidate, ...]:
    node, arcs = graph.find(target, "target"), graph.arcs
    target = graph.nodes[node]
    for edge in graph.edges:
        if edge.arrow != "->" and target in (edge.source, edge.target):
            raise Unanswerable("UNDIRECTED_EDGE", f"The ranking depends on {edge}.", field="graph")
    if not candidates:
        raise invalid_option("candidates", "must name a column of predictions, or a network")

    def family(child: int) -> list[Variable]:
        names = [graph.nodes[n] for n in (child, *np.flatnonzero(arcs[:, child])) if n != node]
        if lacking := set(names) - set(variables):
            message = f"The ranking needs {quote(min(lacking))}, which the table lacks."
            raise Unanswerable("UNKNOWN_COLUMN", message, field="graph")
        return [variables[name] for name in names]

    parents = family(node)
    children = [family(child) for child in np.flatnonzero(arcs[node]).tolist()]
    if not parents:
        message = f"{quote(target)} has no parents in the graph."
        raise Unanswerable("NO_PARENTS", message, field="graph")
    # No function of the parents can predict a child better than the parents themselves.
    ceilings = [
        fit_family(child, list({v.name: v for v in (*others, *parents)}.values()))[1]
        for child, *others in children
    ]
    rest = [one for name, one in variables.items() if all(name != p.name for p in parents)]
    ranked: list[Candidate] = []
    for candidate in candidates:
        progress("Ranking", len(ranked) / len(candidates))
        misfit = _target_misfit(candidate, parents, rest)
        for (child, *others), ceiling in zip(children, ceilings, strict=True):
            misfit += max(ceiling - fit_family(child, [*others, candidate])[1], 0)
        loss = None if truth is None else _loss(candidate.values, truth)
        ranked.append(Candidate(candidate.name, misfit + (loss or 0), loss, misfit))
    return tuple(sorted(ranked, key=lambda one: (one.score, one.name)))


def _target_misfit(
    candidate: Variable, parents: Sequence[Variable], others: Sequence[Variable]
) -> float:
    """log(v_parents / v_all) / 2, where v is the candidate's out-of-fold residual variance."""
    values = candidate.values
    if np.ptp(values) == 0 or not others:
        return 0
    if values.min() >= 0 and values.max() <= 1:
        values = logit(values.clip(1e-3, 1 - 1e-3))
    rows = np.random.default_rng(0).permutation(len(values))[:MAX_ROWS]
    residuals = standardise(values[rows, None])[:, 0]
    variances = []
    for known in (parents, [*parents, *others]):
        features = np.concatenate([variable.take(rows).embedded() for variable in known]).T
        features = standardise(np.where(np.isnan(features), np.nanmean(features, axis=0), features))
        residuals = _out_of_fold_residuals(features, residuals)
        variances.append(residuals.var() + VARIANCE_FLOOR)
    return max(float(np.log(variances[0] / variances[1])) / 2, 0)


def _out_of_fold_residuals(features: Floats, target: Floats) -> Floats:
    residuals, folds = target.copy(), make_folds(len(target), FOLDS)
    for held in (folds == fold for fold in range(FOLDS)):
        model = boost_regression(features[~held], target[~held], np.ones(np.sum(~held)))
        residuals[held] -= model.predict(features[held])
    return residuals


def _loss(predictions: Floats, truth: Floats | Bools) -> float:
    if truth.dtype == bool:
        return float(-np.log(np.where(truth, predictions, 1 - predictions).clip(1e-6, 1)).mean())
    return float(np.log(np.mean((predictions - truth) ** 2) + 1e-12 * truth.var() + 1e-300) / 2)
