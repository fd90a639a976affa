"""One treatment, at one place at a time."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from causecast_models.arrays import Z_95, Floats, Ints
from causecast_models.errors import InvalidInput, Unanswerable
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.effects.averages import SUPPORT
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.response import Response
from causecast_models.notes import Note
from causecast_models.tables.names import find

ESTIMATES = (
    "p0",
    "p1",
    "effect",
    "ci_low",
    "ci_high",
    "spillover",
    "spillover_low",
    "spillover_high",
    "count_change",
)


def what_if(
    live: LiveForecaster,
    treatment: str,
    locations: Sequence[str] = (),
    start: str = "",
    end: str = "",
    *,
    extrapolate: bool = False,
) -> pd.DataFrame:
    """One row for each treatment period, lead and place. What the data cannot say is NaN."""
    index, places = find_treatment(live, treatment), live.places(locations)
    periods, leads = treatment_periods(live, start, end), np.arange(1, live.task.horizon + 1)
    by_lead = [_estimates(live, index, periods, lead, extrapolate) for lead in leads.tolist()]
    at, lead = np.repeat(periods, len(leads)), np.tile(leads, len(periods))
    return pd.DataFrame(
        {
            "treatment_date": live.keys(at, lead, places)["date"],
            **live.keys(at + lead, lead, places),
            **{
                name: np.stack([columns[name][:, places] for columns in by_lead], axis=1).ravel()
                for name in by_lead[0]
            },
            "in_sample": np.repeat(at < live.task.train_periods, len(places)),
        }
    )


def find_treatment(live: LiveForecaster, name: str) -> int:
    if not live.task.treatments:
        raise Unanswerable(
            "NO_TREATMENTS",
            "This model has no treatments, so it only forecasts. Train one that has.",
            field="treatment",
        )
    return find(name, live.task.treatment_names, "treatment", field="treatment")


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


def _estimates(
    live: LiveForecaster, treatment: int, periods: Ints, lead: int, extrapolate: bool
) -> dict[str, np.ndarray]:
    effects = live.model.effects[treatment]
    if not effects.leads:
        propensity = effects.propensity(live.expected(periods).propensity[..., treatment])
        nothing = dict.fromkeys(ESTIMATES, np.full(propensity.shape, np.nan))
        return nothing | {"propensity": propensity, "supported": np.zeros(propensity.shape, bool)}

    response = Response.of(live, treatment, periods, lead)
    p0, p1 = response.probabilities()
    count = response.log_count
    values = (
        p0,
        p1,
        p1 - p0,
        *response.interval(),
        *(_spillover(live.task.graph, response, z) for z in (0, -Z_95, Z_95)),
        np.exp(count.baseline + count.withheld) * np.expm1(count.effect),
    )
    known = dict.fromkeys(ESTIMATES, response.supported | extrapolate)
    # The arm that nearly always happens is simply the forecast.
    known["p0"] = known["p0"] | (response.propensity < SUPPORT[0])
    known["p1"] = known["p1"] | (response.propensity > SUPPORT[1])
    return {
        **{n: np.where(known[n], v, np.nan) for n, v in zip(ESTIMATES, values, strict=True)},
        "propensity": response.propensity,
        "supported": response.supported,
    }


def _spillover(graph: PlaceGraph, response: Response, std_errors: float) -> Floats:
    """The summed change in probability next door, [period, place], moved by so many errors."""
    if not len(graph.pairs):
        return np.full(response.propensity.shape, np.nan)
    senders, receivers = graph.links
    shift = (response.logit.spillover + std_errors * response.spillover_std_error)[:, receivers]
    off = response.logit.baseline[:, receivers] - response.propensity[:, senders] * shift
    changes = expit(off + shift) - expit(off)
    return np.stack([np.bincount(senders, row, len(graph.places)) for row in changes])
