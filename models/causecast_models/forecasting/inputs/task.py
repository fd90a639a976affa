"""The question that one model answers, settled from the training periods alone."""

import math
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, TooLarge, Unanswerable, quote
from causecast_models.forecasting.data.frequency import Frequency
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.inputs.architecture import Architecture
from causecast_models.forecasting.inputs.knowledge import descendants, spell_links
from causecast_models.forecasting.inputs.treatments import Treatment, choose_treatments
from causecast_models.forecasting.options import ForecasterOptions, Link
from causecast_models.tables.names import extend, find, fold

# Judgements, not tuned.
MIN_PERIODS = 12
MIN_FITTED_PERIODS, PERIODS_PER_LEAD = 48, 4
"""What fitting needs, and so many more for each further lead."""
MAX_FITTED_LEADS = 28
UNITS_PER_AMOUNT = 100_000
"""A typical amount is read as a count of at most so many units, and at least a tenth as many."""
MIN_OUTCOMES = 20
MAX_EFFECTS = 100_000_000
VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class Task:
    options: ForecasterOptions
    architecture: Architecture
    graph: PlaceGraph
    types: tuple[str, ...]
    outcome: int
    treatments: tuple[Treatment, ...]
    mediators: tuple[str, ...]
    """Event types and covariates."""
    covariates: tuple[str, ...]
    frequencies: dict[str, Frequency]
    known_ahead: tuple[str, ...]
    train_periods: int
    """Fitting sees rows 0 to `train_periods - 1` of the log, and nothing later."""
    validation_from: int
    """The first of the latest training periods, on which choices are made."""
    horizon: int
    """The leads of the two stages and the effects. Up to `options.horizon`, the rest are the
    pretrained network's alone."""
    is_short: bool = False
    """Too few periods to fit anything, so all leads are."""
    unit: float = 1
    """What one count stands for, if the outcome is an amount."""
    knowledge: tuple[Link, ...] = ()

    @property
    def places(self) -> tuple[str, ...]:
        return self.graph.places

    @property
    def threshold(self) -> int:
        """In units. For an amount, the default is any value above 0."""
        return 1 if self.options.threshold == 1 else math.ceil(self.options.threshold / self.unit)

    def in_units(self, values: Floats) -> Floats:
        if self.unit == 1:
            return values
        return np.where(values > 0, np.maximum((values / self.unit).round(6), 1), values)

    def measured(self, counts: Ints) -> Floats | Ints:
        """The reverse of `in_units`."""
        return (
            counts
            if self.unit == 1
            else (counts * self.unit).round(-math.floor(math.log10(self.unit)))
        )

    @property
    def treatment_names(self) -> tuple[str, ...]:
        return tuple(treatment.event_type for treatment in self.treatments)

    @property
    def treatment_types(self) -> list[int]:
        return [self.types.index(name) for name in self.treatment_names]

    @property
    def known_ahead_columns(self) -> list[int]:
        return [self.covariates.index(name) for name in self.known_ahead]

    @property
    def attends(self) -> bool:
        return self.architecture.attends and len(self.types) + len(self.covariates) > 1

    def mediators_of(self, treatment: str) -> set[str]:
        """Those that were named, and those that the user's graph shows."""
        return {*self.mediators, *descendants(self.knowledge, treatment, self.types[self.outcome])}

    def covariate(self, log: EventLog, name: str, periods: int) -> Floats:
        """[period, place] from the log's first period, with NaN where no value was given."""
        span = range(log.first, log.first + periods)
        return log.covariates.grid(
            name,
            self.places,
            log.calendar,
            span,
            known_ahead=name in self.known_ahead,
            frequency=self.frequencies[name],
        )


def settle_task(log: EventLog, graph: PlaceGraph, options: ForecasterOptions) -> Task:
    periods = _training_periods(log, options)
    # A place or type first seen after the training periods must leave no trace in the model.
    seen_places = np.flatnonzero(log.listed_from < periods)
    seen_types = np.flatnonzero(log.counts[:periods].any(axis=(0, 1)))
    places = sorted(extend([log.places[index] for index in seen_places], graph.places), key=fold)
    types = tuple(sorted((log.types[index] for index in seen_types), key=fold))

    outcome = log.types[find(options.outcome, log.types, "event type", field="outcome")]
    observed = ~log.outages[:periods]
    values = log.exact(places, outcome)[:periods][observed]
    _check_outcome(values, outcome, options.threshold)
    unit = 1.0
    if log.is_amount(outcome):
        unit = 10.0 ** math.ceil(math.log10(np.median(values[values > 0]) / UNITS_PER_AMOUNT))
    fitted_leads = (len(values) - MIN_FITTED_PERIODS) // PERIODS_PER_LEAD + 1
    is_short, horizon = (
        fitted_leads < 1,
        max(min(options.horizon, fitted_leads, MAX_FITTED_LEADS), 1),
    )
    asked, timing = ({}, {}) if is_short else (options.treatments, options.timing)
    counts, amounts = log.select(places, types)[:periods], set(filter(log.is_amount, types))
    for index, name in enumerate(types):
        counts[~log.reported(places, name)[:periods], index] = np.nan
    treatments = choose_treatments(asked, timing, types, outcome, counts[observed], amounts)
    _check_size(len(treatments), horizon, periods * len(places))
    held_out = max(horizon + 1, round((0.5 if is_short else VALIDATION_SHARE) * len(values)))
    names = log.covariates.names
    either = (*types, *names)
    return Task(
        options=options,
        architecture=Architecture(),
        graph=graph.over(places),
        types=types,
        outcome=types.index(outcome),
        treatments=treatments,
        mediators=tuple(
            either[find(name, either, "event type", field="mediators")]
            for name in options.mediators
        ),
        covariates=tuple(sorted(names)),
        frequencies={name: log.covariates.frequency(name) for name in sorted(names)},
        known_ahead=tuple(
            names[find(name, names, "covariate", field="known_ahead")]
            for name in options.known_ahead
        ),
        train_periods=periods,
        validation_from=int(np.flatnonzero(observed)[-held_out]),
        horizon=horizon,
        is_short=is_short,
        unit=unit,
        knowledge=spell_links(options.knowledge, (*log.types, *names), outcome),
    )


def _training_periods(log: EventLog, options: ForecasterOptions) -> int:
    last = log.last
    if options.train_until:
        last = log.calendar.parse_until(options.train_until, "train_until")
        if last > log.last + 1:
            raise InvalidInput(
                "DATE_OUT_OF_RANGE",
                f"train_until is {log.calendar.label(last)}, after the last complete period, "
                f"{log.calendar.label(log.last)}. Leave it out to train on everything.",
                field="train_until",
            )
    periods = max(0, min(last, log.last) - log.first + 1)
    observed = int((~log.outages[:periods]).sum())
    if observed < (needed := MIN_FITTED_PERIODS if options.treatments else MIN_PERIODS):
        raise Unanswerable(
            "TOO_LITTLE_HISTORY",
            f"Training has {observed} complete periods of {log.calendar}, and needs {needed}"
            f"{' to study treatments' if options.treatments else ''}. Add history, or use shorter "
            f"periods{' or a later train_until' if options.train_until else ''}.",
        )
    return periods


def _check_size(treatments: int, horizon: int, rows: int) -> None:
    if treatments * horizon * rows > MAX_EFFECTS:
        raise TooLarge(
            "PANEL_TOO_LARGE",
            f"{treatments} treatments at {horizon} leads in {rows:,} place-periods are over "
            f"{MAX_EFFECTS:,} effects. Name fewer treatments, or shorten the horizon.",
            field="treatments",
        )


def _check_outcome(counts: Floats | Ints, outcome: str, threshold: int) -> None:
    times = int(np.sum(counts >= threshold if threshold > 1 else counts > 0))
    if times < (needed := min(MIN_OUTCOMES, len(counts) // 2)):
        what = quote(outcome) if threshold == 1 else f"At least {threshold} of {quote(outcome)}"
        raise Unanswerable(
            "OUTCOME_TOO_RARE",
            f"{what} {f'occurs only {times} times' if times else 'never occurs'} in the training "
            f"periods, and a forecaster needs {needed}. Choose a commoner outcome"
            f"{' or a lower threshold' if threshold > 1 else ''}, or add history.",
            field="outcome",
        )
