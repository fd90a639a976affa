"""The prior that the forecaster's network is pretrained on: random panels of every kind.

No real data enters it. Its ranges are judgements of what logs look like, and are meant to be too
wide rather than too narrow, since the network can only recognise what it has met.
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.simulation.prior import dynamics, observation, seasons
from causecast_models.simulation.prior.world import World


@dataclass(frozen=True)
class PriorPanel:
    """Axes are [period, place]."""

    values: Floats
    recorded: Floats
    """The values as a feed gives them, with NaN where it has none."""
    exposure: Floats
    """What covariates that are known ahead are believed to multiply the rate by."""
    others: Floats | None
    """The count of other types of event, which may lead the outcome."""
    seasons: tuple[int, int]
    links: Ints
    """[2, link]: each edge in both directions."""


def draw_panel(random: np.random.Generator, *, with_breaks: bool = True) -> PriorPanel:
    world = World.draw(random)
    movement, seasonality = dynamics.draw(world)
    exposure = observation.known_factors(world)
    log_rate = movement + seasonality * seasons.draw(world) + exposure
    values = observation.observe(world, log_rate, with_breaks=with_breaks)
    return PriorPanel(
        values,
        observation.with_gaps(world, values),
        np.exp(exposure * random.normal(1, 0.15)),
        observation.other_types(world, movement),
        world.seasons,
        np.stack(np.nonzero(world.mixing * world.chance(0.5) * ~np.eye(world.places, dtype=bool))),
    )
