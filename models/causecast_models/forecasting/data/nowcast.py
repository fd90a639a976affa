"""The latest periods as they will stand once their late reports are in.

The share of a period's events that is in after each delay comes from earlier vintages of the log,
as in the chain ladder, with recent ones weighted most so that it may drift. A count that is only
partly in is then a noisy measurement of the final one, and a local-level Kalman filter weighs it
against the periods before. Hoehle and an der Heiden (2014) and McGough and others (2020) sample
from models of the same form.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaincinv, ndtr

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.data.ids import Entries
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.outages import MIN_USUAL_TOTAL
from causecast_models.tables.names import positions

# Judgements, not tuned.
HALF_LIFE = 8
"""In vintages."""
PRIOR_EVENTS = 30
"""A place's own shares count for as much as all places' once it has had this many events."""
PRIOR_PERIODS = 4
"""And its own variances, once it has had this many busy periods."""
PRIOR_SHARE_ERROR = 0.3
"""Relative to the lesser of what is in and what is to come. It counts as one vintage."""
MAX_SHARE = 2
"""A count that was later cut by more than this factor was an error, and no usual revision."""
MAX_DEVIATIONS = 2.5
MAX_RETRACTED = 0.05
"""Of the late reports. If more are taken back, what is in so far is no lower bound."""
SETTLED_PERIODS = 26
"""How many complete periods give the filter its level and its variances."""
PRIOR_DRIFT = 0.2
"""The relative change of a level from one period to the next. It counts as one period."""
CORRELATION = 0.5
"""Between the errors of any two cells, which share their feed's delays and their level."""


@dataclass(frozen=True)
class Nowcast:
    first: int
    """The first row that still awaits reports."""
    known: Floats
    """[period, place] up to the origin, as it was known then."""
    mean: Floats
    """[row from `first`, place]"""
    variance: Floats
    floor: Floats
    """The least that each can come to: what is in, unless reports are also taken back."""
    unit: float
    """How much is one event. `completed` and draws add whole events, as real reports do."""

    @property
    def completed(self) -> Floats:
        """[period, place] up to the origin."""
        return np.concatenate([self.known[: self.first], self._in_events(self.mean)])

    def quantiles(self, levels: Floats) -> Floats:
        """What is still to come follows a gamma distribution. `levels` is [..., row, place]."""
        rest, variance = np.maximum(self.mean - self.floor, 1e-9), np.maximum(self.variance, 1e-18)
        return np.asarray(self.floor + gammaincinv(rest**2 / variance, levels) * variance / rest)

    def draw(self, n: int, random: np.random.Generator) -> Floats:
        """[draw, row, place]"""
        shared, own = random.normal(size=(n, 1, 1)), random.normal(size=(n, *self.mean.shape))
        scores = CORRELATION**0.5 * shared + (1 - CORRELATION) ** 0.5 * own
        return self._in_events(self.quantiles(ndtr(scores)))

    def _in_events(self, values: Floats) -> Floats:
        return np.asarray(self.floor + ((values - self.floor) / self.unit).round() * self.unit)


def nowcast(
    log: EventLog,
    places: Sequence[str],
    event_type: str,
    origin: int | None = None,
    groups: Floats | None = None,
) -> Nowcast:
    """From what was known when the row `origin` was the last, by default the present.

    `groups` is [place, group], with ones where a place is part of a total to nowcast instead.
    """
    last = log.last - log.first if origin is None else origin
    reports = log.reports if last == log.last - log.first else log.reports.until(last)
    now, cycle = int(reports.vintages.max(initial=last)), log.calendar.cycle
    unit, unseen = log.unit(event_type), log.reports.late[log.reports.late.keys > now]
    totals = log.totals - np.bincount(unseen.rows, unseen.counts, log.periods)[: log.periods]
    first, vintages = min(max(now + 1 - reports.reach(totals), 0), last + 1), reports.recent(cycle)
    if first > last and not len(unseen):
        known: Floats = log.exact(places, event_type)[: last + 1].astype(np.float64)
        known = known if groups is None else known @ groups
        return Nowcast(first, known, known[:0], known[:0], known[:0], unit)
    rows = vintages - np.arange(now - first + 1 if first <= last else 0)[:, None]
    late = _late_at(log, places, event_type, vintages.min(initial=now))
    known, then = _as_known(log.exact(places, event_type)[: last + 1], late, now, vintages, rows)
    reported = log.reported(places, event_type)[: last + 1]
    is_there = ((rows >= 0) & (rows <= last))[..., None] & reported[rows.clip(0, last)]
    if groups is not None:
        known, then = known @ groups, then @ groups
        reported, is_there = ~reported @ groups == 0, ~is_there @ groups == 0
    if first > last:
        return Nowcast(first, known, known[:0], known[:0], known[:0], unit)

    shares, errors = _shares(then / unit, known / unit, rows, is_there, now, reported)
    delays = now - np.arange(first, last + 1)
    shares = shares[delays] * reported[first:]
    mean, variance = _filter(known / unit, reported, shares, errors[delays], cycle)
    changes = late.counts[late.keys <= now]
    floor = known[first:] * (-changes.clip(max=0).sum() <= MAX_RETRACTED * changes.clip(0).sum())
    return Nowcast(first, known, np.maximum(mean * unit, floor), variance * unit**2, floor, unit)


def _late_at(log: EventLog, places: Sequence[str], event_type: str, vintage: int) -> Entries:
    """The reports that came after a vintage, with their places as positions in `places`."""
    late = log.reports.late
    late = late[(late.keys > vintage) & (late.types == positions([event_type], log.types)[0])]
    late = replace(late, places=positions(log.places, places)[late.places])
    return late[late.places >= 0]


def _as_known(
    values: Ints, late: Entries, now: int, vintages: Ints, rows: Ints
) -> tuple[Floats, Floats]:
    """[period, place] at `now`, and [delay, vintage, place] of `rows` at each of the vintages."""
    known, late = values.astype(np.float64), late[late.rows < len(values)]
    unseen, late = late[late.keys > now], late[late.keys <= now]
    np.subtract.at(known, (unseen.rows, unseen.places), unseen.counts)
    then = known.clip(0, out=known)[rows.clip(0, len(known) - 1)]
    for at, vintage in enumerate(vintages.tolist()):
        delays = vintage - late.rows
        since = (late.keys > vintage) & (delays >= 0) & (delays < len(rows))
        np.subtract.at(then[:, at], (delays[since], late.places[since]), late.counts[since])
    return known, then


def _shares(
    then: Floats, known: Floats, rows: Ints, is_there: Bools, now: int, reported: Bools
) -> tuple[Floats, Floats]:
    """[delay, place]: the share that is in, and its variance beyond binomial sampling.

    Longer delays come first, as they complete the recent rows used for the shorter ones.
    """
    reach, vintages, places = then.shape
    shares, errors = np.ones((reach + 1, places)), np.zeros((reach, places))
    recency = 0.5 ** (np.arange(vintages)[::-1, None] / HALF_LIFE)
    for delay in reversed(range(reach)):
        maturity = shares[np.minimum(now - rows[delay], reach)].clip(1e-3)
        final = known[rows[delay].clip(0, len(known) - 1)] / maturity
        part = np.clip(then[delay], 0, MAX_SHARE * final)
        weights = recency * maturity.clip(max=1) ** 2 * is_there[delay]
        # A busy place that had sent nothing, while most was in elsewhere, was unreported.
        if 2 * np.sum(weights * part) > np.sum(weights * final):
            weights = weights * ((part > 0) | (final < MIN_USUAL_TOTAL))
        sums = np.sum(weights * _winsorised(part, final), axis=0)
        finals = np.sum(weights * final, axis=0)
        pooled = sums.sum() / finals.sum() if finals.any() else shares[delay + 1].mean()
        prior = PRIOR_EVENTS + finals.mean() / max(weights.mean(axis=1).sum(), 1)
        share = shares[delay] = (sums + prior * pooled) / (finals + prior)
        sampling = abs(share * (1 - share)) * final
        guess = np.mean((PRIOR_SHARE_ERROR * np.minimum(share, abs(1 - share))) ** 2)
        own = _relative_variance((part - share * final) ** 2 - sampling, final, weights, guess)
        # The share is itself an estimate, from only so many vintages.
        errors[delay] = own * (1 + 2 / max(weights.mean(axis=1).sum(), 1))
    return shares, errors


def _winsorised(part: Floats, final: Floats) -> Floats:
    """[vintage, place], kept near each place's median share: one large revision is an outlier."""
    ratios = (part + 1e-9) / (final + 1e-9)
    median = np.median(ratios, axis=0)
    spread = 1.48 * np.median(abs(ratios - median), axis=0)  # A normal's standard deviation.
    limit = MAX_DEVIATIONS * np.sqrt((spread * final) ** 2 + abs(median * (1 - median)) * final + 1)
    return np.clip(part, median * final - limit, median * final + limit)


def _filter(
    known: Floats, reported: Bools, shares: Floats, errors: Floats, cycle: int
) -> tuple[Floats, Floats]:
    """The mean and variance of each final count N, of which `known` holds a share p.

    N is Poisson about a level that walks at random, times a factor for the weekday, and the part
    that is in has mean pN and variance p(1 - p)N + error * N^2.
    """
    first = len(known) - len(shares)
    settled = np.arange(max(first - max(SETTLED_PERIODS, 4 * cycle), 0), first)
    counts, seen = known[settled], reported[settled]
    usual = (np.sum(counts * seen, axis=0) + 0.5) / (seen.sum(axis=0) + 0.5)
    factors, prior = np.ones((cycle, known.shape[1])), MIN_USUAL_TOTAL
    for phase in range(cycle if len(settled) >= 2 * cycle > 2 else 0):
        at = seen & (settled % cycle == phase)[:, None]
        factors[phase] = (np.sum(counts * at, axis=0) + prior) / (at.sum(axis=0) * usual + prior)
    drift, noise = _variances(counts / factors[settled % cycle], seen)

    level, uncertainty = usual, usual**2 * (1 if len(settled) else 1e6)
    means, variances = np.zeros((2, *shares.shape))
    for row in range(settled.min(initial=first), len(known)):
        share, error = reported[row], 0
        if row >= first:
            share, error = shares[row - first], errors[row - first]
        factor, uncertainty = factors[row % cycle], uncertainty + drift * level**2
        mean = factor * level
        variance = factor**2 * uncertainty + mean + noise * mean**2
        measurement = abs(share * (1 - share)) * mean + error * (mean**2 + variance) + 1e-9
        total = share**2 * variance + measurement
        surprise = np.where(share > 0, known[row] - share * mean, 0)
        if row >= first:
            means[row - first] = mean + share * variance / total * surprise
            variances[row - first] = variance * measurement / total
        gain = share * factor * uncertainty / total
        level = np.maximum(level + gain * surprise, 0.05 * usual)
        uncertainty = uncertainty * (1 - gain * share * factor)
    return means, variances


def _variances(counts: Floats, seen: Bools) -> tuple[Floats, Floats]:
    """[place]: the relative variance of the level's steps, and of counts about it beyond Poisson's.

    A change over k periods has variance k * drift + 2 * noise.
    """
    spreads = []
    for lag in (1, 3):
        later, earlier, both = counts[lag:], counts[:-lag], seen[lag:] & seen[:-lag]
        mean = (later + earlier) / 2
        excess = (later - earlier) ** 2 - 2 * mean
        spreads.append(_relative_variance(excess, mean, both * 1.0, PRIOR_DRIFT**2 * lag))
    drift = np.maximum((spreads[1] - spreads[0]) / 2, spreads[0] / 4)
    return drift, (spreads[0] - drift).clip(0) / 2


def _relative_variance(excess: Floats, sizes: Floats, weights: Floats, guess: float) -> Floats:
    """[place]: the v for which `excess` is v * size^2 on average over axis 0. Small counts say
    little about it, and each place's is shrunk toward that of all."""
    weights = weights / (sizes + PRIOR_EVENTS) ** 2
    sums, evidence = np.sum(weights * excess, axis=0), np.sum(weights * sizes**2, axis=0)
    common = (max(sums.sum(), 0) + guess) / (evidence.sum() + 1)
    return np.asarray((sums.clip(0) + PRIOR_PERIODS * common) / (evidence + PRIOR_PERIODS))
