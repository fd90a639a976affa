"""Knowledge attention: stage 2 attends to the types and covariates that bear on the outcome.

A source is a type here, a type next door, or a covariate. Its attention is the posterior chance
that it belongs in a regression of the outcome, beside the outcome's own past:

    a_s = sigmoid(logit prior_s + log Bayes factor_s)

The prior is the user's graph, or else the estimated effects, and the data can overrule either. The
network reads each input times its attention, and starts from the attended sum of the regression's
values, sum_s a_s x_s . v_s.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import SimpleConv

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.inputs.task import Task
from causecast_models.forecasting.nn.batches import Batcher, History
from causecast_models.forecasting.nn.offset import Offset
from causecast_models.progress import Progress
from causecast_models.stats.clusters import design_effect
from causecast_models.stats.families import Family, Logistic, NegativeBinomial
from causecast_models.stats.folds import block_length
from causecast_models.stats.selection import select_groups

# Chosen on `benchmarks.knowledge --development`.
SLAB_SD = 0.15
"""Of a coefficient, for each standard deviation of its input."""
NEARBY_SHARE = 0.5
"""A type's prior chance next door, as a share of its chance here."""
# Judgements that bound the work.
MAX_CELLS, STEPS, WARM_UP = 4_000_000, 2, 7
LAGS, LEVELS = 2, 4


@dataclass(frozen=True)
class Attention:
    chances: Floats
    """[source]: the types here, the types next door, and the covariates."""
    values: Floats
    """[column, lead, 2]: for the logit and the log mean, already times the attention."""

    @classmethod
    def fit(cls, batcher: Batcher, limit: int, priors: Floats, progress: Progress) -> "Attention":
        """From the outcomes before `limit`, and each type's and covariate's prior chance.
        `KnowledgeAttention` applies it.

        Every lead and link has its own regression, and a source gets its highest chance in any.
        """
        return cls(*_fit(batcher, limit, priors, progress))


class KnowledgeAttention(nn.Module):
    """History in, and the same with each input times its attention out."""

    chances: Tensor
    values: Tensor
    links: Tensor

    def __init__(self, task: Task, example: History) -> None:
        super().__init__()
        self.types, self.treatments = len(task.types), task.treatment_types
        in_context = [*range(len(task.covariates)), *task.known_ahead_columns * task.horizon]
        self.covariates = np.repeat(in_context, 2).astype(int)
        """The covariate in each of the context's last columns."""
        self.nearby = SimpleConv(aggr="mean")
        links = torch.from_numpy(np.stack(task.graph.links)).to(example.recent.device)
        self.register_buffer("links", links, persistent=False)
        self.register_buffer("chances", torch.ones(2 * self.types + len(task.covariates)))
        width = self.columns(example).shape[-1]
        self.register_buffer("values", torch.zeros(width, task.horizon, 2))

    def load(self, attention: Attention) -> None:
        self.chances.copy_(torch.from_numpy(attention.chances))
        self.values.copy_(torch.from_numpy(attention.values))

    @property
    def sources(self) -> Ints:
        """The source of each of `columns`, but for the controls at the end."""
        of_types = np.repeat(np.arange(2 * self.types), LAGS + LEVELS)
        return np.concatenate([of_types, 2 * self.types + self.covariates])

    def columns(self, history: History) -> Tensor:
        """[batch, node, column]"""
        here, rest = self._parts(history)
        return torch.cat([here, self.nearby(here, self.links), rest], dim=-1)

    def attended_sum(self, history: History) -> Tensor:
        """[batch, node, lead, 2], to add to the offset."""
        here, rest = self._parts(history)
        widths = [here.shape[-1], here.shape[-1], rest.shape[-1]]
        own, beside, others = torch.split(self.values.flatten(1), widths)
        added = here @ own + self.nearby(here @ beside, self.links) + rest @ others
        return torch.unflatten(added, -1, (-1, 2))

    def forward(self, history: History) -> History:
        types = self.chances[: 2 * self.types].view(2, -1).amax(dim=0)
        context = self.chances.new_ones(history.context.shape[-1])
        first = len(context) - len(self.covariates)
        context[first:] = self.chances[2 * self.types + self.covariates]
        return replace(
            history,
            recent=history.recent * types,
            levels=history.levels * types[:, None],
            treatment_logits=history.treatment_logits * types[self.treatments],
            context=history.context * context,
        )

    def _parts(self, history: History) -> tuple[Tensor, Tensor]:
        """Each type's latest values and fast averages; then the covariates, and the controls."""
        latest = history.recent[:, -LAGS:].movedim(1, -1)
        here = torch.cat([latest, history.levels[..., :LEVELS]], dim=-1)
        covariates = history.context[..., history.context.shape[-1] - len(self.covariates) :]
        controls = history.rate_logits, history.log_means, torch.ones_like(here[..., :1, 0])
        return here.flatten(2), torch.cat([covariates, *controls], dim=-1)


def _fit(batcher: Batcher, limit: int, priors: Floats, progress: Progress) -> tuple[Floats, Floats]:
    task, features, leads = batcher.task, batcher.features, np.arange(1, batcher.task.horizon + 1)
    layer = KnowledgeAttention(task, batcher.through(leads[:1])).to(batcher.device)
    origins = batcher.origins(WARM_UP, limit - 1)
    most = max(MAX_CELLS // (len(task.places) * len(layer.values)), 32)
    history = batcher.through(origins := origins[:: -(-len(origins) // most)])
    sizes = task.architecture
    offset = Offset(len(sizes.rate_half_lives), task.horizon, sizes.offset_radius)
    offset.fit(features, batcher.origins(0, limit - 1), leads, limit, batcher.start)
    logits = offset.to(batcher.device)(history)[..., 0].cpu().numpy()
    assert history.start is not None
    start, design = history.start.cpu().numpy(), layer.columns(history).cpu().numpy()

    types, sources = len(task.types), layer.sources
    priors = np.r_[priors[:types], NEARBY_SHARE * priors[:types], priors[types:]]
    priors[[task.outcome, types + task.outcome]] = NEARBY_SHARE
    is_open = np.ones(len(priors), bool)
    is_open[types : 2 * types] = len(task.graph.pairs) > 0
    groups = [np.flatnonzero(sources == source) for source in np.flatnonzero(is_open)]
    controls = np.arange(len(sources), design.shape[-1])
    length = block_length(limit, fewest=16, longest=14)
    _, blocks = np.unique(origins // length, return_inverse=True)

    chances, values = np.zeros(len(priors)), np.zeros(layer.values.shape, np.float32)
    chances[task.outcome] = 1
    for at, lead in enumerate(leads):
        progress("Weighing the inputs", 0)
        dates = np.minimum(origins + lead, limit - 1)
        counted = features.reported[dates] & (origins + lead < limit)[:, None]
        counts = NegativeBinomial(float(np.exp(start[:, :, at, 2].mean())))
        of_outcome = features.outcomes[dates], logits[..., at], Logistic()
        of_count = features.target_counts(dates), start[:, :, at, 1], counts
        for link, (target, linear, family) in enumerate([of_outcome, of_count]):
            rows = _Rows(design, target, linear, counted, blocks, family)
            found, values[:, at, link] = rows.regress(groups, priors[is_open], controls)
            chances[is_open] = np.maximum(chances[is_open], found)
    return chances, values


@dataclass(frozen=True)
class _Rows:
    """Axes are [origin, place, ...]."""

    design: Floats
    target: np.ndarray
    offset: Floats
    counted: np.ndarray
    blocks: Ints
    family: Family

    def regress(
        self, groups: Sequence[Ints], priors: Floats, controls: Ints
    ) -> tuple[Floats, Floats]:
        """The controls are partialled out, and move only to make room for the chosen groups. With
        none chosen the offset therefore stays as it is."""
        size = self.design.shape[-1]
        rows, coefficients = self.design.reshape(-1, size), np.zeros(size)
        for _ in range(STEPS):
            linear = self.offset + self.design @ coefficients.astype(np.float32)
            score, weights = (self.counted * one for one in self.family.scores(linear, self.target))
            weighted = rows * np.sqrt(weights.reshape(-1, 1), dtype=np.float32)
            information = (weighted.T @ weighted).astype(np.float64)
            among = information[np.ix_(controls, controls)]
            ridge = np.diag(1 + 1e-4 * np.diag(among))
            partial = np.eye(size)
            partial[controls] -= np.linalg.solve(among + ridge, information[controls])
            by_origin = np.einsum("op,opc->oc", score.astype(np.float32), self.design) @ partial
            information = partial.T @ information @ partial
            # Errors are correlated across places and over time, hence a design effect.
            at, sizes = np.concatenate(groups), np.bincount(self.blocks)
            per_origin = by_origin[:, at].sum(0) / (len(sizes) * sizes[self.blocks, None])
            centred = by_origin[:, at] - per_origin
            independent = np.diag(information)[at].sum() * (1 - 1 / len(sizes))
            inflation = design_effect(centred, self.blocks, independent)
            coefficients[controls] = 0
            total = by_origin.sum(axis=0) + information @ coefficients
            chances, means = select_groups(
                information / inflation, total / inflation, groups, priors, SLAB_SD
            )
            coefficients = partial @ means
        return chances, coefficients
