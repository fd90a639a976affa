"""The prior of the knowledge attention, and what became of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Z_95, Floats
from causecast_models.errors import listing
from causecast_models.forecasting.effects.summary import EffectSummary
from causecast_models.forecasting.inputs.knowledge import CAUSE, NO_CAUSE, prior_chances
from causecast_models.forecasting.inputs.task import Task
from causecast_models.notes import Note

# Judgements, not tuned.
UNKNOWN = 0.25
CLEAR_Z = 2.0
"""An effect of so many standard errors has even odds."""
OVERRULED_BY = 0.7


@dataclass(frozen=True)
class Attended:
    """Each figure is a chance that the type or covariate helps to forecast the outcome."""

    source: str
    prior: float
    here: float
    nearby: float | None
    overruled: bool
    """The data contradicts the user's graph."""


def attention_priors(task: Task, summaries: Sequence[EffectSummary] = ()) -> Floats:
    """[type, then covariate]: from the user's graph, or else the evidence for each effect."""
    names = (*task.types, *task.covariates)
    if task.knowledge:
        return prior_chances(task.knowledge, names, task.types[task.outcome])
    evidence: dict[str, float] = {}
    for one in summaries:
        for value, high in ((one.att, one.att_ci_high), (one.count_att, one.count_att_high)):
            if value is not None and high is not None:
                z = Z_95 * abs(value) / (high - value + 1e-12)
                evidence[one.treatment] = max(evidence.get(one.treatment, 0), z)
    chances = [expit(1.5 * (evidence[n] - CLEAR_Z)) if n in evidence else UNKNOWN for n in names]
    return np.clip(chances, NO_CAUSE, CAUSE)


def attended(task: Task, priors: Floats, chances: Floats) -> Iterator[Attended]:
    types, has_graph = len(task.types), len(task.graph.pairs) > 0
    here = np.delete(chances, np.s_[types : 2 * types])
    for at, name in enumerate((*task.types, *task.covariates)):
        nearby = float(chances[types + at]) if at < types and has_graph else None
        prior = 1.0 if at == task.outcome else float(priors[at])
        is_overruled = abs(max(here[at], nearby or 0) - prior) > OVERRULED_BY
        yield Attended(name, prior, float(here[at]), nearby, bool(task.knowledge and is_overruled))


def overruled_notes(rows: Sequence[Attended]) -> list[Note]:
    dropped = [one.source for one in rows if one.overruled and one.prior > 0.5]
    added = [one.source for one in rows if one.overruled and one.prior <= 0.5]
    clauses = [f"shows no sign that {listing(dropped)} bears on the outcome"] * bool(dropped)
    clauses += [
        f"shows that {listing(added)} helps to forecast it, as a cause or a sign of a hidden one"
    ] * bool(added)
    message = f"The data overruled your graph: it {', and '.join(clauses)}."
    return [Note("KNOWLEDGE_OVERRULED", message)] if clauses else []
