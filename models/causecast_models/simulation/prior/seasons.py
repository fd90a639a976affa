"""Simulated seasons and holidays, as terms of the log rate, [period, place]."""

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.simulation.prior.world import World, at_times

CLOSED = -12.0
"""The log factor of a time at which nothing happens."""


def draw(world: World) -> Floats:
    short, long = world.seasons
    pattern = np.zeros(world.shape)
    if long == 7 * short > 0:
        return _days(world)
    if short:
        pattern += _season(world, short, world.scale(0.02, 0.6))
    if world.calendar == "daily" and world.chance(0.08):
        is_closed = (world.time % 7 == world.random.integers(7)) & (world.by_place(1) < 0.5)
        pattern += CLOSED * is_closed
    if long and world.chance(0.75):
        pattern += _season(world, world.year, world.scale(0.03, 1.2 if long == 52 else 0.6))
    if world.calendar in ("daily", "weekly", "monthly") and world.chance(0.5):
        pattern += _holidays(world)
    if world.calendar == "monthly" and world.chance(0.5):  # A month has four weekends, or five.
        angle = 2 * np.pi * (0.348 * world.time + world.random.random())
        pattern += world.scale(0.003, 0.03) * np.sin(angle) * (1 + world.by_place(0.5))
    return pattern


def _profiles(world: World, length: int) -> Floats:
    """[phase, place] of about unit size: partly shared, smooth or rough, perhaps with a spike."""
    random, columns = world.random, world.places + 1
    harmonics = np.arange(length // 2 + 1.0).clip(1) ** -random.uniform(0.2, 2.5 + (length > 30))
    real, imaginary = random.normal(size=(2, len(harmonics), columns)) * harmonics[:, None]
    shapes = np.fft.irfft(real + 1j * imaginary, length, axis=0)
    shapes = (shapes - shapes.mean(axis=0)) / (shapes.std(axis=0) + 1e-9)
    if world.chance(0.4):
        heights = random.normal(1, random.uniform(0, 0.8), columns)
        shapes[random.integers(length)] += random.normal(1, 3) * heights
    own, sizes = random.random() ** 2, 1 + world.by_place(random.uniform(0, 0.4))
    return np.asarray((1 - own) * shapes[:, :1] * sizes + own * shapes[:, 1:])


def _season(world: World, length: float, size: float) -> Floats:
    """A pattern whose size, shape and, if it is long, timing change slowly."""
    steps = min(round(length), 53)
    phase: Floats = world.time * steps / length + world.random.integers(steps)
    if length > 30 and world.chance(0.5):
        phase = phase + world.wander(length, world.random.uniform(0, 2))
    pattern = at_times(_profiles(world, steps), phase)
    if world.chance(0.6):
        change = world.wander(world.scale(3, 30) * length, world.scale(0.05, 0.5), world.places)
        pattern += change * at_times(_profiles(world, steps), phase)
    drift = world.wander(5 * length, world.random.uniform(0, 0.2))
    return np.asarray(size * pattern * np.exp(drift))


def _holidays(world: World) -> Floats:
    """Days of the year that have a fixed date, a fixed weekday, or a date that moves."""
    random, effects = world.random, np.zeros((world.periods, 1))
    size, years = world.scale(0.05, 0.9), np.arange(int(world.periods / world.year) + 1)
    for _ in range(random.integers(1, 8 if world.calendar == "daily" else 4)):
        dates = (years + random.random()) * world.year
        if world.chance(0.2):
            dates += random.uniform(0, 0.09, len(years)) * world.year
        elif world.calendar == "daily" and world.chance(0.4):
            dates -= (dates - random.integers(7)) % 7
        effect = size * random.normal() * random.lognormal(0, 0.25, len(years))
        for delay, share in enumerate((1, world.chance(0.5) * random.uniform(-0.5, 1))):
            effects[(dates.astype(int) + delay) % world.periods, 0] += share * effect
    return effects * (1 + world.by_place(0.25))


def _days(world: World) -> Floats:
    """Times of day, which differ at weekends and on holidays, and days that are busy or slow."""
    random, length = world.random, world.seasons[0]
    day, phase = np.divmod(np.arange(world.periods) + random.integers(7 * length), length)
    size, days = world.scale(0.15, 1.8), day[-1] + 1
    usual = size * _profiles(world, length)
    if world.chance(0.6):  # A plateau by day, and a deep trough by night.
        usual = -np.logaddexp(0, -2 * usual) * 0.8
    weekend = usual + random.uniform(0, 0.5) * (size * _profiles(world, length) + world.by_place(1))
    is_off = (np.arange(days) % 7 >= 5) | (random.random(days) < world.chance(0.7) * 0.03)
    pattern = np.where(is_off[day, None], weekend[phase], usual[phase])
    pattern += world.scale(0.02, 0.3) * _profiles(world, 7)[day % 7]
    pattern += world.scale(0.02, 0.2) * _profiles(world, 7 * length)[day % 7 * length + phase]
    for columns in (1, world.places):
        pattern += world.scale(0.01, 0.2) * world.shocks(columns)[day]
    if world.chance(0.3):  # Some places hold events, which last for hours.
        memory, is_venue = world.scale(2, 12), random.random(world.places) < 0.4
        pattern += is_venue * np.logaddexp(0, world.wander(memory, 1.5, world.places) - 2)
    return np.asarray(pattern)
