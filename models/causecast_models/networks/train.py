"""Training a network, from the table and any graph to the stored model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from scipy.special import chdtrc, log_softmax

from causecast_models.arrays import Bools, Floats, Weights
from causecast_models.errors import invalid_option, listing, quote
from causecast_models.graphs.stored import StoredGraph
from causecast_models.networks import augmentation
from causecast_models.networks.beliefs import Beliefs
from causecast_models.networks.castle import Castle
from causecast_models.networks.layout import Column, Layout
from causecast_models.networks.model import Network, RefinementPoint, Scores
from causecast_models.networks.options import NetworkOptions
from causecast_models.networks.permissions import Permissions, permissions
from causecast_models.networks.refinement import for_refinement, strongest_dag, thresholds
from causecast_models.networks.rows import check_size, read_training_table, split_rows
from causecast_models.networks.trainer import Trainer
from causecast_models.notes import Note
from causecast_models.progress import Progress, Spread, in_turn, portion, silent
from causecast_models.tables import Table
from causecast_models.training import weights_of

REFITS = 5
MOST_CODES = 100


def train_network(
    table: Table,
    options: NetworkOptions,
    graph: StoredGraph | None = None,
    progress: Progress = silent,
    spread: Spread = in_turn,
) -> Network:
    progress("Reading the table", 0)
    variables, target, notes = read_training_table(table, options, graph)
    layout = Layout(
        tuple(Column.of(v, options.positive * (n == target)) for n, v in enumerate(variables))
    )
    check_size(layout)
    allowed = permissions(layout.names, target, graph, options)
    beliefs = Beliefs(options, layout, target, allowed.matrix[:, target])
    rows, held_out = split_rows(
        layout.encode([v.values for v in variables]), variables[target], options.seed
    )
    trainer = Trainer(layout, target, rows, held_out, beliefs, options.seed)
    extra = _new_rows(trainer, allowed) if options.augment else None

    is_full = allowed.guidance == "full"
    ends = np.cumsum([0, 1, options.augment, 3 * is_full, 2 * options.refine])
    training, augmenting, refitting, refining = (
        portion(progress, *pair) for pair in pairwise(ends / ends[-1])
    )
    first = trainer.train(allowed.matrix, training, stage="Training")
    castle, is_augmented = first.network, False
    if extra is not None:
        rival = trainer.train(
            allowed.matrix, augmenting, stage="Training with new rows", extra=extra
        ).network
        if is_augmented := _score(trainer, rival).loss < _score(trainer, castle).loss:
            castle = rival
    strengths = castle.strengths().numpy() * allowed.matrix
    refits = _refit(trainer, allowed.matrix, first.steps, refitting, spread) if is_full else ()
    points = _refine(trainer, castle, strengths, refining, spread) if options.refine else ()

    model = Network(
        layout=layout,
        target=target,
        permitted=allowed.matrix,
        guidance=allowed.guidance,
        weights=weights_of(castle),
        strengths=strengths,
        rows=len(rows) + len(held_out),
        held_out_rows=len(held_out),
        scores=_score(trainer, castle),
        error_range=_error_range(trainer, castle),
        residual_ranges=_residual_ranges(trainer, castle),
        refits=refits,
        violations=beliefs.violations(castle, torch.from_numpy(held_out)),
        refinement=points,
        augmented=is_augmented,
    )
    return replace(model, notes=(*_judge(model), *_codes(model, rows), *allowed.notes, *notes))


def _new_rows(trainer: Trainer, allowed: Permissions) -> Floats:
    if allowed.guidance not in ("full", "learned") or (allowed.matrix & allowed.matrix.T).any():
        raise invalid_option("augment", "needs a full graph with every edge directed")
    if len(trainer.rows) > augmentation.MOST_ROWS:
        raise invalid_option("augment", f"is for up to {augmentation.MOST_ROWS:,} training rows")
    random = np.random.default_rng(trainer.seed)
    return augmentation.augment(trainer.rows, trainer.layout, allowed.matrix, random)


def _held_out_outputs(trainer: Trainer, castle: Castle) -> tuple[Floats, Floats]:
    outputs = castle.predict(torch.from_numpy(trainer.held_out), trainer.target)
    return np.asarray(outputs, np.float64), trainer.held_out[
        :, trainer.layout.block(trainer.target)
    ]


def _score(trainer: Trainer, castle: Castle) -> Scores:
    (outputs, truth), column = (
        _held_out_outputs(trainer, castle),
        trainer.layout.columns[trainer.target],
    )
    usual = trainer.rows[:, trainer.layout.block(trainer.target)].mean(axis=0)
    if not column.states:
        return Scores(
            *(
                float(np.sqrt(np.mean((guess - truth) ** 2))) * column.spread
                for guess in (outputs, usual)
            )
        )
    logs = log_softmax(outputs, axis=1), np.log(usual + 0.5 / len(trainer.rows))
    loss, baseline = (float(-np.sum(one * truth) / len(truth)) for one in logs)
    return Scores(loss, baseline, float(np.mean(outputs.argmax(axis=1) == truth.argmax(axis=1))))


def _error_range(trainer: Trainer, castle: Castle) -> tuple[float, ...]:
    if (column := trainer.layout.columns[trainer.target]).states:
        return ()
    outputs, truth = _held_out_outputs(trainer, castle)
    errors = (truth - outputs)[:, 0] * column.spread
    low, high = np.quantile(errors, [0.025, 0.975], method="weibull")
    # Under 39 rows have no such quantiles; this allows for as much as normal errors would need.
    least = np.sqrt(np.mean(errors**2)) * (1.96 + 4 / len(errors)) if len(errors) < 39 else 0
    return float(min(low, -least)), float(max(high, least))


def _residual_ranges(trainer: Trainer, castle: Castle) -> Floats:
    rows = np.concatenate([trainer.held_out, trainer.rows])[:5_000]
    return np.asarray(
        np.quantile(rows - castle(torch.from_numpy(rows)).numpy(), [0.005, 0.995], axis=0)
    )


def _refit(
    trainer: Trainer, dag: Bools, steps: int, progress: Progress, spread: Spread
) -> tuple[Weights, ...]:
    tasks = [
        partial(trainer.refit, dag, steps, n, portion(progress, n / REFITS, (n + 1) / REFITS))
        for n in range(REFITS)
    ]
    return tuple(map(weights_of, spread(tasks)))


def _refine(
    trainer: Trainer, castle: Castle, strengths: Floats, progress: Progress, spread: Spread
) -> tuple[RefinementPoint, ...]:
    strengths = for_refinement(strengths, trainer.target)
    levels = thresholds(strengths, trainer.target)
    tasks = [
        partial(
            _point,
            trainer,
            castle,
            strongest_dag(strengths, level),
            level,
            portion(progress, n / len(levels), (n + 1) / len(levels)),
        )
        for n, level in enumerate(levels)
    ]
    return tuple(spread(tasks))


def _point(
    trainer: Trainer, start: Castle, dag: Bools, threshold: float, progress: Progress
) -> RefinementPoint:
    castle = trainer.train(dag, progress, stage="Refining", start=start).network
    inputs = int(dag[:, trainer.target].sum())
    return RefinementPoint(threshold, int(dag.sum()), inputs, _score(trainer, castle).loss)


def _judge(model: Network) -> Sequence[Note]:
    notes, target = [], quote(model.column.name)
    if model.scores.loss > 0.99 * model.scores.baseline_loss:
        notes.append(
            Note("NO_SKILL", f"On held-out rows it predicts {target} no better than a constant.")
        )
    if broken := [
        f"{one.statement} ({one.share:.0%})" for one in model.violations if one.share > 0.01
    ]:
        notes.append(Note("KNOWLEDGE_BROKEN", f"Some held-out rows break {listing(broken)}."))
    return notes


def _codes(model: Network, rows: Floats) -> Sequence[Note]:
    """Inputs with few values, at which the errors lean: a curve cannot follow arbitrary codes."""
    block, suspects = model.layout.block(model.target), []
    fitted = model.expect(rows) if model.column.states else model.outputs(rows, model.target)
    errors = (rows[:, block] - fitted)[:, -1]
    errors = errors - errors.mean()
    for node in (n for n in model.inputs if not model.layout.columns[n].states):
        levels, level = np.unique(rows[:, model.layout.block(node).start], return_inverse=True)
        # A value at which a rare class never occurs has small errors, all of one sign.
        variances = np.maximum(np.bincount(level, errors**2), np.bincount(level) * errors.var())
        leans = np.bincount(level, errors) ** 2 / (variances + 1e-300)
        is_large = leans.sum() > 0.05 * len(rows)
        if len(levels) <= MOST_CODES and is_large and chdtrc(len(levels), leans.sum()) < 1e-4:
            suspects.append(model.layout.names[node])
    message = (
        f"The errors differ from one value of {listing(suspects)} to the next, which biases a "
        "what-if. If those are codes, name them in categorical."
    )
    return [Note("MAY_BE_CODES", message)] if suspects else []
