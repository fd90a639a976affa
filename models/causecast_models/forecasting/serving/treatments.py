"""What every question about treatments needs: their names, the dates, and the failed checks."""

from collections.abc import Iterable

import numpy as np

from causecast_models.arrays import Ints
from causecast_models.errors import InvalidInput, Unanswerable, quote
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.notes import Note
from causecast_models.tables.names import find

MAX_MISFIT = np.log(1.25)  # A judgement.


def find_treatment(live: LiveForecaster, name: str, field: str = "treatment") -> int:
    if not live.task.treatments:
        raise Unanswerable(
            "NO_TREATMENTS",
            "This model has no treatments, so it only forecasts. Train one that has.",
            field="treatment",
        )
    return find(name, live.task.treatment_names, "treatment", field=field)


def treatment_periods(live: LiveForecaster, start: str, end: str) -> Ints:
    following = live.last + 1
    if end and live.log.calendar.parse(end, "end") > live.log.first + following:
        raise InvalidInput(
            "DATE_OUT_OF_RANGE",
            f"A treatment can be set up to {live.log.calendar.label(live.log.last + 1)}, the "
            "period after the log's last. To go further, append events.",
            field="end",
        )
    return live.span(start, end, (following, following), "What-if answers")


def is_timed(live: LiveForecaster, treatments: Iterable[int]) -> bool:
    """False if a total would turn on a timing that the user has not given."""
    return not any(live.model.effects[one].has_failed("TIMING_UNKNOWN") for one in treatments)


def treatment_notes(live: LiveForecaster, treatments: Iterable[str]) -> list[Note]:
    """The checks that these treatments failed, which lead any answer about them."""
    notes: dict[tuple[int, str], Note] = {}
    indices = dict.fromkeys(find_treatment(live, name) for name in treatments)
    for index in indices:
        for summary in live.model.effects[index].summaries:
            for check in summary.checks:
                notes.setdefault((index, check.reason), check)
    no_graph = Note(
        "NO_NEIGHBOURS", "The model was given no edges or coordinates, so spillover is unknown."
    )
    return [*notes.values(), *([no_graph] if indices and not len(live.task.graph.pairs) else [])]


def plan_notes(live: LiveForecaster, treatment: int, periods: int, places: int) -> list[Note]:
    """How a plan that treats so many places at once, and for so many periods, strains the log."""
    support, spliced = live.model.effects[treatment].support, live.model.spliced
    if support is None or (periods == 1 and not support.stays_on):
        return []
    name, notes = quote(live.task.treatment_names[treatment]), []
    seen = (
        f"In the log {name} lasts at most {support.longest:,} periods in a row, and "
        f"is in at most {support.widest:,} places at once."
    )
    if periods > support.max_periods or places > support.max_places:
        limits = f"{support.max_periods:,} periods and {support.max_places:,} places"
        notes.append(Note("PLAN_UNSUPPORTED", f"{seen} A plan beyond {limits} is unsupported."))
    elif periods > support.longest:
        notes.append(Note("LONGER_THAN_SEEN", f"{seen} The rest of the plan rests on the model."))
    if spliced and spliced.natural_course_error > MAX_MISFIT:
        message = (
            "With nothing forced, simulations of the training periods typically miss the recorded "
            f"total by {np.expm1(spliced.natural_course_error):.0%}. Trust the rate ratios "
            "more than the counts."
        )
        notes.append(Note("POOR_SIMULATION", message))
    return notes


def spell_notes(live: LiveForecaster, treatment: int) -> list[Note]:
    """For a plan that is followed past this treatment's last forced period."""
    name, support = live.task.treatment_names[treatment], live.model.effects[treatment].support
    if not (support and support.stays_on):
        return []
    message = (
        f"After the plan, {quote(name)} stays on for as long as it usually does in the log, "
        "and the later rows include that. For the plan's own periods alone, ask for as many leads "
        "as periods."
    )
    return [Note("SPELL_CONTINUES", message)]
