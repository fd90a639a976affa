"""Training a network, from the table and any graph to the stored model."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import invalid_option
from causecast_models.graphs.stored import StoredGraph
from causecast_models.networks import augmentation, diagnostics
from causecast_models.networks.castle import HIDDEN_WIDTH, Castle
from causecast_models.networks.constraints import Constraints
from causecast_models.networks.diagnostics import score
from causecast_models.networks.intervals import fit_error_model
from causecast_models.networks.layout import Column, Layout
from causecast_models.networks.model import Network, RefinementPoint
from causecast_models.networks.options import NetworkOptions
from causecast_models.networks.permissions import Permissions, permissions
from causecast_models.networks.prior import penalty_factors
from causecast_models.networks.refinement import for_refinement, strongest_dag, thresholds
from causecast_models.networks.rows import check_size, read_training_table, split_rows
from causecast_models.networks.trainer import Trainer
from causecast_models.progress import Progress, Spread, in_turn, portion, silent
from causecast_models.tables import Table
from causecast_models.training import weights_of

REFITS = 5
"""Few, as each costs a training. The interval allows for that with Student's t."""


def train_network(
    table: Table,
    options: NetworkOptions,
    graph: StoredGraph | None = None,
    progress: Progress = silent,
    spread: Spread = in_turn,
    prior: StoredGraph | None = None,
) -> Network:
    """A `graph` is certain, and rules inputs out. A `prior` only makes some likelier."""
    progress("Reading the table", 0)
    if prior:
        prior.columns(table, allow_absent=False)
        prior.graph.find(options.target, "prior")
    reading, target, count = read_training_table(table, options, graph)
    variables, clusters = reading.variables, reading.clusters
    columns = (Column.of(v, options.positive * (n == target)) for n, v in enumerate(variables))
    layout = Layout(tuple(columns))
    check_size(layout)
    allowed = permissions(layout.names, target, graph, options)
    constraints = Constraints(options, layout, target, allowed.matrix[:, target])
    encoded = layout.encode([v.values for v in variables])
    fitted, held = split_rows(encoded, variables[target], options.seed, clusters)
    held_out, units = encoded[held], None if clusters is None else clusters[fitted]
    trainer = Trainer(layout, target, encoded[fitted], held_out, constraints, options.seed, units)
    if prior:
        trainer = replace(trainer, penalty_factors=penalty_factors(prior.graph, layout.names))
    extra = _new_rows(trainer, allowed) if options.augment else None

    is_full = allowed.guidance == "full"
    costs = [1, options.augment, 3 * is_full, 2 * options.refine]
    training, augmenting, refitting, refining = _portions(progress, costs)
    first = trainer.train(allowed.matrix, training, stage="Training")
    castle, is_augmented = first.network, False
    if extra is not None:
        other = trainer.train(allowed.matrix, augmenting, stage="Augmenting", extra=extra).network
        if is_augmented := score(trainer, other).loss < score(trainer, castle).loss:
            castle = other
    strengths = castle.strengths().numpy() * allowed.matrix
    refit = partial(trainer.refit, allowed.matrix, first.steps)
    tasks = [partial(refit, *each) for each in enumerate(_portions(refitting, [1] * REFITS))]
    refits = tuple(spread(tasks)) if is_full else ()
    points = _refine(trainer, castle, strengths, refining, spread) if options.refine else ()

    errors = (
        None if trainer.column.states else fit_error_model(castle, target, trainer.rows, held_out)
    )
    model = Network(
        layout=layout,
        target=target,
        permitted=allowed.matrix,
        guidance="prior" if prior and allowed.guidance == "none" else allowed.guidance,
        hidden_width=HIDDEN_WIDTH,
        weights=weights_of(castle),
        strengths=strengths,
        rows=count,
        held_out_rows=len(held_out) * count // len(encoded),
        scores=score(trainer, castle),
        error_quantiles=diagnostics.error_quantiles(trainer, castle, errors),
        errors=errors,
        residual_quantiles=diagnostics.residual_quantiles(trainer, castle),
        refits=refits,
        violations=constraints.violations(castle, torch.from_numpy(held_out)),
        refinement=points,
        augmented=is_augmented,
    )
    return replace(model, notes=(*diagnostics.warnings(model), *allowed.notes, *reading.notes))


def _new_rows(trainer: Trainer, allowed: Permissions) -> Floats:
    if allowed.guidance not in ("full", "learned") or (allowed.matrix & allowed.matrix.T).any():
        raise invalid_option("augment", "needs a full graph with every edge directed")
    if len(trainer.rows) > augmentation.MAX_ROWS:
        raise invalid_option("augment", f"is for up to {augmentation.MAX_ROWS:,} training rows")
    random = np.random.default_rng(trainer.seed)
    return augmentation.augment(trainer.rows, trainer.layout, allowed.matrix, random)


def _refine(
    trainer: Trainer, castle: Castle, strengths: Floats, progress: Progress, spread: Spread
) -> tuple[RefinementPoint, ...]:
    strengths = for_refinement(strengths, trainer.target)
    levels = thresholds(strengths, trainer.target)
    tasks = [
        partial(_point, trainer, castle, strongest_dag(strengths, level), level, part)
        for level, part in zip(levels, _portions(progress, [1] * len(levels)), strict=True)
    ]
    return tuple(spread(tasks))


def _point(
    trainer: Trainer, start: Castle, dag: Bools, threshold: float, progress: Progress
) -> RefinementPoint:
    castle = trainer.train(dag, progress, stage="Refining", start=start).network
    inputs = int(dag[:, trainer.target].sum())
    return RefinementPoint(threshold, int(dag.sum()), inputs, score(trainer, castle).loss)


def _portions(progress: Progress, costs: list[int]) -> list[Progress]:
    ends = np.cumsum([0, *costs]) / max(sum(costs), 1)
    return [portion(progress, *pair) for pair in pairwise(ends)]
