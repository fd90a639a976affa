"""How well a trained network fits, and the warnings that follow from it."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.special import log_softmax

from causecast_models.arrays import Floats
from causecast_models.errors import listing, quote
from causecast_models.networks.castle import Castle
from causecast_models.networks.intervals import ErrorModel
from causecast_models.networks.model import Network, Scores
from causecast_models.networks.trainer import Trainer
from causecast_models.notes import Note


def score(trainer: Trainer, castle: Castle) -> Scores:
    outputs, truth = trainer.held_out_outputs(castle)
    mean = trainer.rows[:, trainer.layout.block(trainer.target)].mean(axis=0)
    if not trainer.column.states:
        errors = (float(np.sqrt(np.mean((guess - truth) ** 2))) for guess in (outputs, mean))
        return Scores(*(error * trainer.column.sd for error in errors))
    logs = log_softmax(outputs, axis=1), np.log(mean + 0.5 / len(trainer.rows))
    loss, baseline = (float(-np.sum(one * truth) / len(truth)) for one in logs)
    return Scores(loss, baseline, float(np.mean(outputs.argmax(axis=1) == truth.argmax(axis=1))))


def error_quantiles(
    trainer: Trainer, castle: Castle, model: ErrorModel | None
) -> tuple[float, ...]:
    if model is None:
        return ()
    outputs, truth = trainer.held_out_outputs(castle)
    errors = (truth - outputs)[:, 0] * trainer.column.sd
    errors /= model.sd(castle, trainer.target, trainer.held_out)
    low, high = np.quantile(errors, [0.025, 0.975], method="weibull")
    # Few held-out rows estimate these quantiles badly, and early stopping has used them too.
    # So the interval is at least an approximate t interval.
    least = np.sqrt(np.mean(errors**2)) * (1.96 + 4 / len(errors)) if len(errors) < 100 else 0
    return float(min(low, -least)), float(max(high, least))


def residual_quantiles(trainer: Trainer, castle: Castle) -> Floats:
    rows = np.concatenate([trainer.held_out, trainer.rows])[:5_000]
    return np.quantile(rows - castle(torch.from_numpy(rows)).numpy(), [0.005, 0.995], axis=0)


def warnings(model: Network) -> Iterator[Note]:
    """Their thresholds are judgements."""
    if model.scores.loss > 0.99 * model.scores.baseline_loss:
        target = quote(model.column.name)
        yield Note("NO_SKILL", f"On held-out rows it predicts {target} no better than a constant.")
    if broken := [f"{v.statement} ({v.share:.0%})" for v in model.violations if v.share > 0.01]:
        yield Note("KNOWLEDGE_BROKEN", f"Some held-out rows break {listing(broken)}.")
