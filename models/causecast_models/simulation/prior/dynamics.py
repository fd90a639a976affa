"""How a simulated rate moves apart from the calendar: in epidemics, in waves, or by drifting.

Each function gives the log of the rate, [period, place], up to a constant.
"""

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.simulation.prior.world import World, at_times, fading_sum
from causecast_models.stats.compiled import compiled

SHARE_OF_OUTBREAKS = {"weekly": 0.58, "daily": 0.15, "monthly": 0.06, "other": 0.1}
BURN_IN = 60


def draw(world: World) -> tuple[Floats, float]:
    """The movement, and how strong a further seasonal pattern on top of it should be."""
    if not world.chance(SHARE_OF_OUTBREAKS.get(world.calendar, 0)):
        return drift(world), float(world.chance(0.95 if world.calendar == "hourly" else 0.8))
    weeks = world.time * (1 if world.calendar == "other" else 52.18 / world.year)
    weekly = World(world.random, "weekly", (0, 52), 52.18, int(weeks.max()) + BURN_IN, world.mixing)
    curve = epidemic(weekly) if world.chance(0.4) else waves(weekly)
    movement = at_times(curve, weeks + BURN_IN - 2)
    movement += world.wander(world.scale(1, 30), world.scale(0.02, 0.3), world.places)
    movement += world.wander(world.scale(1, 10), world.scale(0.015, 0.15))
    for columns in (1, world.places):  # Changes in growth that last for some periods.
        growth = world.wander(world.scale(1, 5), world.scale(0.008, 0.1), columns)
        movement += fading_sum(growth * np.sqrt(52.18 / max(world.year, 52.18)), world.scale(3, 20))
    return movement, 1 if world.calendar == "daily" else world.chance(0.4) * world.scale(0.05, 0.5)


def epidemic(world: World) -> Floats:
    """Strains that spread over the graph, with seasonal forcing and immunity that wanes."""
    random, cases = world.random, np.zeros(world.shape)
    forcing = world.chance(0.6) * random.uniform(0.1, 0.5)
    phase = random.uniform(0, 52) + world.by_place(random.uniform(0, 1.5))
    coupling, spread = world.scale(0.003, 0.15), world.scale(0.003, 0.25)
    contacts = (1 - coupling - spread) * np.eye(world.places) + spread * world.mixing
    for _ in range(random.integers(1, 3)):
        log_reproduction = (
            random.uniform(0.12, 0.6)
            + forcing * np.cos(2 * np.pi * (world.time - phase) / world.year)
            + world.wander(world.scale(2, 25), world.scale(0.03, 0.25))
            + world.wander(world.scale(2, 12), world.scale(0.02, 0.13), world.places)
        )
        cases += world.scale(0.2, 1) * _infections(
            np.exp(log_reproduction.clip(-2, 1.5)),
            contacts + coupling / world.places,
            world.scale(0.008, 0.08),
            world.scale(1e-6, 5e-4),
        )
    reported = fading_sum(cases, world.scale(0.2, 2))
    floor = world.scale(0.003, 0.6) * np.exp(world.wander(40, 0.4))
    relative = reported / reported[BURN_IN // 2 :].mean()
    return np.asarray(random.uniform(0.6, 1.1) * np.log(relative + floor))


@compiled
def _infections(reproduction: Floats, contacts: Floats, waning: float, imported: float) -> Floats:
    """A discrete SIRS model: the share of each place that is infected in each period."""
    infected, susceptible = np.full_like(reproduction, 1e-4), np.full(len(contacts), 0.75)
    for period in range(1, len(infected)):
        force = reproduction[period] * (infected[period - 1] @ contacts + imported)
        infected[period] = -susceptible * np.expm1(-force)
        susceptible += waning * (1 - susceptible) - infected[period]
    return infected


def waves(world: World) -> Floats:
    """Waves that rise and fall at their own rates: yearly, twice a year, or at no set time."""
    random, count = world.random, world.periods // 52 + 2
    if world.chance(0.62):
        peaks = world.year * np.arange(count) + random.uniform(-26, 26)
        peaks += random.normal(0, world.scale(1, 6), count)
        heights = random.normal(0, random.uniform(0.1, 0.8), count)
        again = random.random(count) < random.uniform(0, 1)
        later = (peaks + random.uniform(4, 13, count))[again]
        peaks = np.r_[peaks, later]
        heights = np.r_[heights, heights[again] + random.normal(-0.6, 0.6, len(later))]
    else:
        gaps = random.uniform(18, 40) * random.lognormal(0, random.uniform(0.15, 0.6), 3 * count)
        peaks = np.cumsum(gaps) - 20
        peaks = peaks[peaks < world.periods + 30]
        heights = random.normal(0, random.uniform(0.3, 1), len(peaks))
    size = len(peaks), 1, 1
    rise = world.scale(0.12, 0.75) * random.lognormal(0, 0.3, size)
    fall = rise * world.scale(0.4, 1.3) * random.lognormal(0, 0.3, size)
    lateness = world.by_place(world.scale(0.2, 2), len(peaks)) + world.by_place(world.scale(0.1, 1))
    since = world.time - (peaks[:, None] + lateness)[:, None]
    bend = world.scale(0.7, 5)
    slopes = (rise - fall) / 2 * since - (rise + fall) / 2 * (np.hypot(since, bend) - bend)
    heights = heights[:, None] + world.by_place(random.uniform(0.05, 0.35), len(peaks))
    rates = np.exp(slopes + heights[:, None]).sum(axis=0)
    floor = world.scale(0.002, 0.3) * np.exp(world.wander(40, 0.4) + world.by_place(0.3))
    return np.asarray(np.log(rates + floor))


def drift(world: World) -> Floats:
    """Levels, trends and steps, which all places share, or neighbours, or none."""
    random = world.random
    fastest = {"hourly": 0.1, "weekly": 0.2, "daily": 0.2}.get(world.calendar, 0.06)
    pace = world.scale(0.002, fastest)
    shared, local = (_path(world, pace, columns) for columns in (1, world.places))
    lagged = np.roll(local @ world.mixing, random.integers(0, 3), axis=0)
    local += world.chance(0.5) * random.uniform(0, 1.2) * lagged
    movement = shared * (1 + world.by_place(random.uniform(0, 0.4))) + local
    if world.chance(0.55 if world.year < 20 else 0.3):
        slope = world.scale(0.0005, 0.006) * min(1, 200 / world.periods) * random.normal(0.3, 1)
        movement += slope * world.time * (1 + world.by_place(random.uniform(0.1, 0.8)))
    return np.asarray(7 * np.tanh((movement - movement.mean(axis=0)) / 7))


def _path(world: World, pace: float, columns: int) -> Floats:
    random, size = world.random, (world.periods, columns)
    path = np.zeros(size)
    for _ in range(random.integers(1, 3)):
        memory = world.scale(1, 300)
        path += world.wander(memory, pace * world.scale(0.1, 1.3) * np.sqrt(memory / 2), columns)
    if world.chance(0.5):
        growth = world.wander(world.scale(1, 40), pace * world.scale(0.04, 0.7), columns)
        path += fading_sum(growth, world.scale(5, 300))
    if world.chance(0.3):
        steps = (random.random(size) < world.scale(0.002, 0.03)) * random.normal(0, 1, size)
        path += fading_sum(steps * min(pace * world.scale(3, 40), 1.2), world.scale(5, 3000))
    return path
