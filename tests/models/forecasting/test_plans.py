"""Plans that stay on, and effects on counts, against known truth."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import poisson

from benchmarks.plans import cases, families
from causecast_models.forecasting.effects.draws import interval, standard_draws
from causecast_models.forecasting.serving.budgets import Choices, best_bundles
from causecast_models.forecasting.serving.contrasts import FIGURES
from causecast_models.forecasting.serving.ranking import rank
from causecast_models.forecasting.serving.scenarios import Intervention, scenario
from causecast_models.forecasting.serving.what_if import what_if
from causecast_models.forecasting.stored.last_layer import withheld_shift
from causecast_models.simulation.city import FREE, TREATMENTS
from tests.harness import refused
from tests.models.forecasting.fitting import as_events, fit

slow = pytest.mark.slow


def plan(treatment, places):
    return [Intervention(treatment, str(place)) for place in places]


def test_the_draws_give_a_normal_interval():
    estimate, low, high = interval(3 + standard_draws(5, 0) @ np.array([3, 0, 4, 0, 0]))
    assert (estimate, low, high) == pytest.approx((3, 3 - 1.96 * 5, 3 + 1.96 * 5), abs=0.001)


def test_a_stored_models_arms_mix_to_the_usual_chance():
    baseline, effect, share = np.random.default_rng(0).uniform([-12, -6, 0], [12, 6, 1], (999, 3)).T
    off = baseline + withheld_shift(baseline, effect, share)
    mixed = (1 - share) * expit(off) + share * expit(off + effect)
    assert mixed == pytest.approx(expit(baseline), rel=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_a_budget_buys_what_trying_every_plan_would(seed):
    """Two treatments at four places: one is on or off, and the other has two values."""
    random = np.random.default_rng(seed)
    usual, ratios = random.uniform(1, 9, 4), random.uniform(0.5, 1.1, (3, 4))
    spillovers, costs = random.normal(0, 0.3, (3, 4)), random.uniform(0.5, 3, (3, 4))
    ratios[1, 0] = np.nan
    rows = [0], [1, 2]
    choices = [Choices(usual, ratios[at], spillovers[at], costs[at], 3) for at in rows]

    def change(chosen):
        taken = np.array([chosen[0] == 0, chosen[1] == 0, chosen[1] == 1])
        is_allowed = costs[taken].sum() <= 5 and (chosen >= 0).sum(axis=1).max() <= 3
        own = usual @ (np.where(taken, ratios, 1).prod(axis=0) - 1)
        return own + spillovers[taken].sum() if is_allowed else np.nan

    plans = np.reshape(list(product(*[range(-1, 1)] * 4, *[range(-1, 2)] * 4)), (-1, 2, 4))
    best = np.nanmin(list(map(change, plans)))
    assert change(best_bundles(choices, -1, 5, None)) == pytest.approx(best, rel=1e-3)


@pytest.fixture(scope="module")
def two_weeks(city, live):
    """The answers from eleven days, their totals, and the true chances and counts."""

    @cache
    def ask(treatment):
        forced = np.full((2, 14, 20, 3), FREE)
        forced[:, :, :8, TREATMENTS.index(treatment)] = [[[0]], [[1]]]
        steps, days = plan(treatment, city.places[:8]), range(140, 760, 60)
        paths = (city.follow(day, forced, 21, 60) for day in days)
        truths = [np.diff(one.sum(axis=(2, 3)))[:, 0] for one in paths]
        answers = [scenario(live, steps, city.date(day), 14, 21) for day in days]
        return answers, pd.DataFrame(one.total for one in answers), *np.transpose(truths)

    return ask


@slow
@pytest.mark.parametrize("treatment", TREATMENTS)
def test_a_two_week_plans_interval_holds_its_true_chances(two_weeks, treatment):
    _, totals, chances, _ = two_weeks(treatment)
    assert totals.ci_low.mean() < chances.mean() < totals.ci_high.mean()
    assert ((totals.ci_low < chances) & (chances < totals.ci_high)).sum() >= 8


UNSURE_LEVEL = pytest.mark.xfail(
    reason="The forecast of this city's next three weeks is often a quarter out.", strict=True
)


@slow
@pytest.mark.parametrize("treatment", ["crackdown", pytest.param("dialogue", marks=UNSURE_LEVEL)])
def test_a_two_week_plans_count_is_near_the_truth_on_most_days(two_weeks, treatment):
    _, totals, _, counts = two_weeks(treatment)
    assert np.isclose(totals.count_change, counts, rtol=0.3).sum() >= 8


@slow
@pytest.mark.parametrize("treatment", TREATMENTS)
def test_a_two_week_plan_finds_its_true_total(city, live, two_weeks, treatment):
    (*_, answer), totals, chances, counts = two_weeks(treatment)
    mean, total, steps = totals.mean(), answer.total, plan(treatment, city.places[:8])
    assert mean.count_low < counts.mean() < mean.count_high
    assert mean.effect == pytest.approx(chances.mean(), rel=0.25, abs=5)
    assert mean.ci_high < mean.ci_low + 60
    # A day's truth also depends on its hidden tension, which no log shows, so a few may miss.
    assert ((totals.count_low < counts) & (counts < totals.count_high)).sum() >= 10
    if treatment == "rumour":
        assert totals.rate_ratio.tolist() == pytest.approx([1] * len(totals), abs=0.06)
    else:
        assert mean.count_change == pytest.approx(counts.mean(), rel=0.2)
        repeated = 14 * scenario(live, steps, leads=1).total["effect"]
        assert abs(mean.effect - chances.mean()) < abs(repeated - chances.mean()) / 2
    assert (total["ci_low"] * total["ci_high"] > 0) == (treatment != "rumour")
    for name in ("effect", "count_change"):
        assert answer.rows[name].sum() == pytest.approx(total[name], abs=1e-3)
        assert answer.path[name].sum() == pytest.approx(total[name], abs=1e-3)


@slow
@pytest.mark.parametrize("treatment", TREATMENTS)
def test_chances_and_counts_come_from_the_forecasts_own_distribution(city, live, treatment):
    rows = what_if(live, treatment, start=city.date(740), extrapolate=True)
    long = scenario(live, plan(treatment, city.places[:8]), "", 14, 21, extrapolate=True).rows
    for answer in (rows, long):
        assert (answer.p0 <= answer.count0 + 1e-6).all()
        assert (answer.p1 <= answer.count1 + 1e-6).all()
    both = rows.query("lead == 1").merge(
        live.forecast(city.date(741), city.date(761)).query("lead == 2"), on=["date", "location"]
    )
    assert len(both) == 21 * 20
    for forecast, off, on in (("probability", "p0", "p1"), ("expected_count", "count0", "count1")):
        mixed = both[off] + both.propensity * (both[on] - both[off])
        assert mixed.tolist() == pytest.approx(both[forecast].tolist(), rel=0.01)


@slow
@pytest.mark.parametrize("family", ["levels_off", "product"])
def test_treatments_that_only_follow_the_risk_have_no_total_effect(family):
    world = families.world(family, 0)
    rows = pd.DataFrame(cases.long_plans(world, cases.fit(world))).query("scale == 'count'")
    assert rows[rows.inert].eval("low < 0 < high").all()
    assert rows[~rows.inert].eval("low * truth > 0 and high * truth > 0").all()


@slow
def test_a_plans_first_lead_is_that_of_its_first_period(city, live):
    steps = plan("dialogue", city.places[:3])
    long, short = (
        scenario(live, steps, periods=n, leads=3).rows.query("lead == 1") for n in (9, 1)
    )
    pd.testing.assert_frame_equal(long[list(FIGURES)], short[list(FIGURES)])


@slow
def test_business_as_usual_lies_between_withholding_and_applying(city, live):
    steps = plan("dialogue", city.places[:8])
    withheld, usual = (
        scenario(live, steps, "", 10, 12, one).total for one in ("withheld", "usual")
    )
    assert (
        withheld["count0"] > usual["count0"] > usual["count1"] == pytest.approx(withheld["count1"])
    )


@slow
def test_an_intervention_acts_only_after_its_own_start(city, live):
    later = Intervention("dialogue", city.places[0], city.date(764), city.date(766))
    path = scenario(live, [later]).path
    assert path.count_change[:4].abs().max() < 1e-5
    assert (path.count_change[4:7] < -0.05).all()
    with refused("DATE_OUT_OF_RANGE"):
        scenario(live, [later._replace(start=city.date(700))])


@pytest.fixture(scope="module")
def curfews():
    """Spells of 30 days, at random times, halve riots. The last place never has one."""
    random, curfew = np.random.default_rng(0), np.zeros((600, 24), bool)
    for place in range(23):
        for start in np.arange(8) * 75 + random.integers(0, 40, 8):
            curfew[start : start + 30, place] = True
    riot = random.poisson(0.8 * 0.5 ** np.roll(curfew, 1, axis=0))
    return fit(as_events(curfew=curfew, unrest=riot), bounds_weight=0.1)


@slow
def test_a_treatment_that_stays_on_is_judged_by_its_starts(curfews):
    (summary,) = curfews.model.summaries
    assert summary.ate == pytest.approx(np.exp(-0.8) - np.exp(-0.4), abs=0.025)
    assert summary.count_low < -0.4 < summary.count_high < -0.3
    assert not summary.checks
    answer = what_if(curfews, "curfew").set_index("location")
    assert answer.index[~answer.supported].tolist() == ["23"]
    recent = what_if(curfews, "curfew", start="2025-06-01")
    assert recent.effect.mean() == pytest.approx(np.exp(-0.8) - np.exp(-0.4), abs=0.025)
    alone, joint = answer.loc["5"], scenario(curfews, plan("curfew", [5])).rows.query("treated")
    assert joint[list(FIGURES)].iloc[0].tolist() == pytest.approx(
        alone[list(FIGURES)].tolist(), abs=1e-5
    )


@slow
@pytest.mark.parametrize("leads", [14, 15])
def test_a_plan_says_when_its_rows_include_a_spell_that_runs_on(curfews, leads):
    notes = scenario(curfews, plan("curfew", [1]), periods=14, leads=leads).notes
    assert ("SPELL_CONTINUES" in [note.reason for note in notes]) == (leads > 14)


@slow
def test_a_plan_far_longer_than_any_spell_has_no_number(curfews):
    month = scenario(curfews, plan("curfew", [1, 2]), periods=30, leads=30)
    assert month.total["count_change"] == pytest.approx(-0.4 * 60, rel=0.2)
    year = scenario(curfews, plan("curfew", [1, 2]), periods=200)
    assert np.isnan(year.total["effect"])
    assert year.rows.effect.isna().all()
    assert "PLAN_UNSUPPORTED" in [note.reason for note in year.notes]
    assert scenario(curfews, plan("curfew", [1]), periods=200, extrapolate=True).total["effect"] < 0
    assert rank(curfews, "curfew", periods=200).rows.empty


def patrols(means, ratio, **options):
    random = np.random.default_rng(0)
    patrol = random.random((365, len(means))) < 0.25
    calls = random.poisson(means * ratio ** np.roll(patrol, 1, axis=0))
    return fit(as_events(patrol=patrol, unrest=calls), bounds_weight=0.1, **options)


@slow
def test_a_ranking_goes_where_most_events_are_averted():
    live = patrols(np.array([0.3, 0.5, 1, 2, 5, 20, 40, 80]), 0.5)
    ranked = rank(live, "patrol", 3).rows
    assert ranked.location.tolist() == ["7", "6", "5"]
    assert ranked.total_change.iloc[-1] == pytest.approx(-70, rel=0.1)
    week = rank(live, "patrol", 3, periods=7).rows
    assert week.total_change.iloc[-1] == pytest.approx(-490, rel=0.1)
    total = scenario(live, plan("patrol", week.location), periods=7).total
    assert week.total_change.iloc[-1] == pytest.approx(total["count_change"], rel=1e-4)
    answer = what_if(live, "patrol")
    assert (answer.p0 + answer.ci_high <= 1).all()


@slow
def test_an_outcome_that_always_occurs_has_an_effect_on_its_count():
    (summary,) = patrols(np.full(8, 40), 0.5).model.summaries
    assert summary.count_low < -20 < summary.count_high < -19
    assert summary.rate_ratio_low < 0.5 < summary.rate_ratio_high


@slow
def test_a_high_threshold_does_not_understate_the_effect():
    live = patrols(np.full(8, 40), 0.8, threshold=40)
    truth = poisson.sf(39, 32) - poisson.sf(39, 40)
    assert what_if(live, "patrol", start="2024-10-01").effect.mean() == pytest.approx(
        truth, abs=0.04
    )


@slow
def test_effects_on_an_amount_are_in_its_own_units():
    """A flyer adds 40% to the next day's revenue of about 250.50, and an open road 20% a day."""
    random, road = np.random.default_rng(0), np.zeros((200, 4), bool)
    for day in range(1, 200):
        road[day] = random.random(4) < np.where(road[day - 1], 0.9, 0.08)
    flyer, price = random.random(road.shape) < 0.3, random.random(road.shape)
    factors = np.roll(1.4**flyer * 1.2**road, 1, axis=0) * random.gamma(100, 0.01, road.shape)
    events = as_events(revenue=250.5 * factors, flyer=flyer, road=road, price=price)
    with refused("INVALID_OPTION", "has fractions"):
        fit(events, outcome="revenue", treatments={"price": "occurs"})
    live = fit(events, outcome="revenue", bounds_weight=0.1)
    assert (live.task.unit, live.task.treatment_names) == (0.01, ("flyer", "road"))
    usual = 250.5 * factors.mean()
    truths = [0.4 * usual / (1.4**flyer).mean(), 0.2 * usual / (1.2**road).mean()]
    assert [one.count_ate for one in live.model.summaries] == pytest.approx(truths, rel=0.15)
    answer = what_if(live, "flyer", start="2024-05-01")
    assert answer.count_change.mean() == pytest.approx(truths[0], rel=0.15)
    month = scenario(live, plan("road", [0]), periods=20, leads=20).total
    assert month["count_change"] == pytest.approx(20 * truths[1], rel=0.2)
    assert rank(live, "flyer", 1, goal="increase").rows.change[0] == pytest.approx(
        truths[0], rel=0.25
    )
