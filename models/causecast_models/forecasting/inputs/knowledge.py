"""What the user's graph over event types and covariates says about the outcome."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.errors import invalid_option, quote
from causecast_models.forecasting.options import Link
from causecast_models.tables.names import find

# Prior chances that a type or covariate helps to forecast. Judgements, which leave room for the
# data to overrule either way.
CAUSE, INDIRECT_CAUSE, NO_CAUSE = 0.95, 0.4, 0.03


def spell_links(links: Sequence[Link], names: Sequence[str], outcome: str) -> tuple[Link, ...]:
    """With the log's own spelling of each name."""

    def spelled(name: str) -> str:
        return names[find(name, names, "event type or covariate", field="knowledge")]

    found = [replace(one, source=spelled(one.source), target=spelled(one.target)) for one in links]
    if found and not any(outcome in (one.source, one.target) for one in found):
        raise invalid_option("knowledge", f"says nothing about the outcome, {quote(outcome)}")
    return tuple(found)


def prior_chances(links: Sequence[Link], names: Sequence[str], outcome: str) -> Floats:
    """[name]"""
    ancestors = _reached([(one.target, one.source) for one in links], outcome)
    chances = dict.fromkeys(ancestors, INDIRECT_CAUSE)
    for one in links:
        if one.target == outcome:
            chances[one.source] = NO_CAUSE + (CAUSE - NO_CAUSE) * one.confidence
    return np.array([chances.get(name, NO_CAUSE) for name in names])


def descendants(links: Sequence[Link], treatment: str, outcome: str) -> set[str]:
    """What a treatment surely acts on, other than through the outcome. Adjusting for these would
    hide part of its effect. One that also acts on the treatment stays a confounder."""
    pairs = [(one.source, one.target) for one in links if outcome not in (one.source, one.target)]
    sure = [(one.source, one.target) for one in links if one.confidence > 0.5]
    causes = _reached([(target, source) for source, target in pairs], treatment)
    return _reached([pair for pair in pairs if pair in sure], treatment) - causes


def _reached(pairs: Sequence[tuple[str, str]], start: str) -> set[str]:
    found, latest = set[str](), {start}
    while latest := {target for source, target in pairs if source in latest} - found:
        found |= latest
    return found
