"""What a treatment in an event log did."""

import numpy as np
import pandas as pd
import pytest

from causecast_models.forecasting.inputs.task import settle_task
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.impact import LogImpactOptions, log_impact
from tests.harness import refused
from tests.models.effects.panel.impacts import covers, reasons
from tests.models.forecasting.fitting import read

PLACES, DAYS = 24, 200
NAMES = np.array([f"p{place:02}" for place in range(PLACES)])
RING = pd.DataFrame({"source": NAMES, "target": np.roll(NAMES, 1)})


def study(bans, ratios, edges=None, silent=slice(0), treatment="ban", unreported=None):
    """The impact of these bans, [day, place], and the true change at the banned places."""
    rates = np.outer(1 + 0.3 * np.sin(np.arange(DAYS) / 9), np.resize([2, 30, 8, 15, 4], PLACES))
    crashes = np.random.default_rng(0).poisson(rates * ratios)
    counts_of = {"crash": crashes, "ban": bans}
    if unreported is not None:
        counts_of[unreported[0]] = np.where(unreported[1], np.nan, counts_of[unreported[0]])
    day, place = np.indices(bans.shape).reshape(2, -1)
    cells = {"date": np.datetime64("2024-01-01") + day, "location": NAMES[place]}
    events = pd.concat(
        pd.DataFrame({**cells, "event_type": name, "count": counts.ravel().astype(float)})
        for name, counts in counts_of.items()
    )
    is_kept = (events["count"] != 0) & ~np.isin(np.tile(day, 2), np.arange(DAYS)[silent])
    log, graph = read(events[is_kept], edges)
    task = settle_task(log, graph, ForecasterOptions("crash"))
    truth = np.sum(rates * (ratios - 1) * bans) / bans.sum()
    return log_impact(task, log, LogImpactOptions(treatment)), truth


def spells():
    bans = np.zeros((DAYS, PLACES), bool)
    for place in range(0, PLACES, 4):
        bans[60 + 3 * place : 100 + 3 * place, place] = True
    return bans


def test_spells_give_the_change_in_count_per_treated_place_period():
    impact, truth = study(bans := spells(), 1 - 0.5 * bans)
    assert covers(impact, truth)
    assert impact.estimate == pytest.approx(truth, rel=0.1)


def test_one_day_treatments_that_act_on_the_next_day_are_credited():
    bans = np.random.default_rng(1).random((DAYS, PLACES)) < 0.15
    impact, _ = study(bans, 1 - 0.5 * np.roll(bans, 1, axis=0))
    assert impact.estimate == pytest.approx(-0.5 * 12.2, rel=0.1)


def test_neighbours_that_take_the_displaced_events_are_no_controls():
    bans = spells()
    ratios = 1 - 0.3 * bans + 0.5 * (np.roll(bans, 1, axis=1) | np.roll(bans, -1, axis=1))
    impact, truth = study(bans, ratios, RING)
    assert covers(impact, truth)
    assert "NEIGHBOURS_LEFT_OUT" in reasons(impact)
    assert not covers(study(bans, ratios)[0], truth)


def test_when_every_control_is_a_neighbour_the_result_says_so():
    bans = np.zeros((DAYS, PLACES), bool)
    bans[120:, ::2] = True
    assert "NEIGHBOURS_AS_CONTROLS" in reasons(study(bans, 1 - 0.5 * bans, RING)[0])


def test_an_outage_neither_counts_as_calm_nor_ends_a_spell():
    impact, truth = study(bans := spells(), 1 - 0.5 * bans, silent=slice(90, 97))
    assert impact.estimate == pytest.approx(truth, rel=0.1)
    assert len(impact.by_cohort) == 6


@pytest.mark.parametrize("name", ["crash", "ban"])
def test_what_a_place_did_not_report_is_neither_calm_nor_untreated(name):
    cells = np.zeros((DAYS, PLACES), bool)
    cells[95:115, ::4] = True
    impact, _ = study(bans := spells(), 1 - 0.5 * bans, unreported=(name, cells))
    assert impact.treated_periods == np.sum(bans & ~cells)
    assert impact.estimate / impact.counterfactual_mean == pytest.approx(-0.5, abs=0.03)


def test_a_treatment_that_is_always_present_counts_only_when_it_surges():
    surges = np.zeros((DAYS, PLACES), bool)
    surges[20::15, ::3] = True
    patrols = np.random.default_rng(2).integers(9, 12, surges.shape) + 20 * surges
    impact, _ = study(patrols, 1 - 0.5 * np.roll(surges, 1, axis=0))
    assert impact.treated_periods == surges.sum()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_treatment_that_answers_recent_events_gets_no_number(sign):
    random = np.random.default_rng(3)
    waves = np.exp(0.3 * random.standard_normal((DAYS // 5, PLACES))).repeat(5, axis=0)
    chances = random.random(waves.shape)
    with refused("TREATMENT_REACTS", "effects()"):
        study(chances < 0.1 * np.roll(waves, 1, axis=0) ** (2 * sign), waves)
    assert covers(study(chances < 0.1, waves)[0], 0)


def test_the_outcome_is_no_treatment():
    with refused("INVALID_OPTION", "the outcome"):
        study(spells(), 1, treatment="crash")
