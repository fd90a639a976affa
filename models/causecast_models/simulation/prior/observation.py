"""From a simulated rate to what a log records: noise, counts or amounts, backlogs and gaps."""

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.simulation.prior.world import World, fading_sum

MAX_LOG_RATE = 19


def known_factors(world: World) -> Floats:
    """The log of what prices, promotions and the like multiply the rate by."""
    if not world.chance(0.15):
        return np.zeros(world.shape)
    columns = world.places if world.chance(0.6) else 1
    days = world.random.random((world.periods, columns)) < world.scale(0.02, 0.4)
    moving = world.chance(0.5) * world.wander(world.scale(0.5, 30), world.scale(0.05, 0.5), columns)
    return np.broadcast_to(world.random.normal(0, 0.7) * days + moving, world.shape)


def observe(world: World, log_rate: Floats, *, with_breaks: bool) -> Floats:
    random = world.random
    low, high = [(0.003, 1), (0.5, 50), (20, 5_000), (2_000, 2e6)][
        random.choice(4, p=[0.17, 0.25, 0.36, 0.22] if world.year > 20 else [0.05, 0.15, 0.4, 0.4])
    ]
    if high == 1 and world.chance(0.4):  # Rare events come and go more widely.
        log_rate = log_rate * random.uniform(1, 2.2)
    log_rate = log_rate - np.log(np.exp(log_rate).mean(axis=0))
    noisy = log_rate + _noise(world, log_rate)
    size = np.log(world.scale(low, high)) + random.normal(0, random.uniform(0.2, 1.3), world.places)
    if with_breaks:
        noisy += _breaks(world, size)
    rates = np.exp(np.minimum(noisy + size, MAX_LOG_RATE))
    kind = random.random()
    if kind < (0.2 if high <= 50 else 0.04):  # Amounts, of purchases that may be few.
        shape = world.scale(0.5, 50)
        price = world.scale(10, 1e5 if high <= 50 else 100) * np.exp(world.by_place(0.4))
        values = np.ceil(random.gamma(random.poisson(rates) * shape) * price / shape)
    elif kind < 0.78:
        values = random.poisson(rates).astype(float)
    elif kind < 0.89:  # Events come in clusters.
        cluster = world.scale(0.2, 10)
        clusters = random.poisson(rates / (1 + cluster))
        values = clusters + random.poisson(random.gamma(clusters, cluster)).astype(float)
    else:  # Stocks and rates, and whether anything happened, which have no counting noise.
        capped = np.minimum(rates, 1 if high == 1 else np.inf)
        values = np.floor(capped + random.random(world.shape))
    return _mishaps(world, values)


def _breaks(world: World, size: Floats) -> Floats:
    """Lasting changes in the log rate: steps, and places that dwindle to a trickle or take off."""
    random, changes = world.random, np.zeros(world.shape)
    if world.chance(0.12):
        shape = world.periods, world.places if world.chance(0.8) else 1
        steps = (random.random(shape) < world.scale(0.004, 0.04)) * random.normal(0, 1, shape)
        changes += fading_sum(steps * world.scale(0.2, 1.2), world.scale(100, 5000))
    if world.chance(0.1):
        is_after = world.time > world.periods * random.uniform(0.1, 1.5, world.places)
        trickle = np.minimum(random.uniform(-3, 4, world.places) - size, 0)
        changes += trickle * (is_after ^ (random.random(world.places) < 0.25))
    return changes


def _noise(world: World, log_rate: Floats) -> Floats:
    """Its size differs by place and over time, and may be larger where the rate is low."""
    random = world.random
    size = world.scale(0.004, 0.2) if world.year < 20 else world.scale(0.015, 0.6)
    sizes = size * np.exp(
        world.by_place(random.uniform(0.1, 0.4))
        + world.chance(0.5) * world.wander(world.scale(10, 200), 0.35, world.places)
        - world.chance(0.5) * random.uniform(0, 0.4) * log_rate.clip(-4, 4)
    )
    shared = random.uniform(0, 0.7) * world.shocks(1)
    if world.chance(0.1):  # Promotions and the like, of which the log says nothing.
        is_on = random.random((world.periods, 1)) < world.scale(0.03, 0.35)
        shared = shared + is_on * random.gamma(3, random.uniform(0.5, 2), is_on.shape)
    return np.asarray(np.minimum(sizes, 1) * (world.shocks(world.places) + shared)).clip(-5, 4)


def _mishaps(world: World, values: Floats) -> Floats:
    """Reports held over to the next period, odd counts, and places that open or close."""
    random = world.random
    if world.chance(0.3):
        chances = world.scale(0.002, 0.05) * random.lognormal(0, 0.7, world.places)
        is_late = random.random(world.shape) < chances
        is_late |= random.random((world.periods, 1)) < chances.mean() / 2
        late = np.floor(values * is_late * np.minimum(random.uniform(0.1, 1.4, world.shape), 1))
        values = values - late
        values[1:] += late[:-1] * world.chance(0.8)
    if world.chance(0.3):
        is_odd = random.random(world.shape) < world.scale(0.001, 0.02)
        values[is_odd] = np.round(values[is_odd] * random.lognormal(0.6, 0.8, is_odd.sum()))
    if world.chance(0.12):
        changes = np.cumsum(random.random(world.shape) < 0.5 / world.periods, axis=0)
        values = values * ((changes + (random.random(world.places) < 0.15)) % 2 == 0)
    return values


def with_gaps(world: World, values: Floats) -> Floats:
    """NaN for spells in which a place, or the whole feed, did not report."""
    is_missing = np.zeros(world.shape, bool)
    for columns in (1, world.places):
        if world.chance(0.12):
            starts = world.random.random((world.periods, columns)) < world.scale(0.001, 0.02)
            is_missing |= fading_sum(starts * 1.0, world.scale(0.5, world.periods / 12 + 1)) > 0.3
    if world.chance(0.1):
        is_missing |= world.time < world.periods * world.random.uniform(-3, 1, world.places)
    return np.where(is_missing, np.nan, values)


def other_types(world: World, movement: Floats) -> Floats | None:
    """Counts of other events, which follow the outcome's movement early, on time, or not at all."""
    if not world.chance(0.3):
        return None
    random = world.random
    ahead = np.minimum(np.arange(world.periods) + random.integers(0, 5), world.periods - 1)
    shared = world.chance(0.7) * random.uniform(0.3, 1.2) * (movement - movement.mean(axis=0))
    own = world.wander(world.scale(1, 60), world.scale(0.03, 0.6), world.places)
    log_rate = shared[ahead] + own + np.log(world.scale(0.2, 2000)) + world.by_place(0.5)
    return np.asarray(random.poisson(np.exp(np.minimum(log_rate, MAX_LOG_RATE))), float)
