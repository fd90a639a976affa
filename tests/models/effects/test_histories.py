"""Time to an event with competing events, late entry and late starts of the treatment."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.survfunc import CumIncidenceRight

from benchmarks.designs.cases.histories import Cohort, Waiting
from benchmarks.designs.cases.survival import HORIZON
from tests.harness import refused
from tests.models.effects.studies import reasons
from tests.models.effects.test_survival import figures, study

PLAIN = {"covariates": (), "randomized": True}


def draw(world, rows=1_000):
    return world.draw(np.random.default_rng(0), rows).reset_index(drop=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
@pytest.mark.parametrize("rounding", [np.ceil, np.abs])
def test_competing_events_give_the_cumulative_incidence(rounding):
    frame = draw(Cohort(competing=0.05)).assign(time=lambda f: rounding(f.time))
    words = frame.assign(event=frame.event.map({0: "well", 1: "relapse", 2: "death"}))
    found = study(words, event_level="relapse", censored_level="well", **PLAIN)
    variance = 0
    for name, (_, arm) in zip(("control", "treated"), frame.groupby("t"), strict=True):
        theirs = CumIncidenceRight(arm.time, arm.event)
        for point in found.curve:
            expected = np.r_[0, theirs.cinc[0][theirs.times <= point.time]][-1]
            assert getattr(point, f"{name}_risk") == pytest.approx(expected)
        last = np.flatnonzero(theirs.times <= HORIZON)[-1]
        assert getattr(found.competing, name) == pytest.approx(theirs.cinc[1][last])
        lost = theirs.cinc[0] @ np.diff(np.r_[theirs.times, np.inf].clip(max=HORIZON))
        assert getattr(found.restricted_mean, name) == pytest.approx(HORIZON - lost)
        variance += theirs.cinc_se[0][last] ** 2
    assert found.std_error == pytest.approx(variance**0.5, rel=0.01)
    assert figures(study(frame, event_level="1", **PLAIN)) == pytest.approx(figures(found))


def test_late_entry_gives_the_product_limit_curve():
    frame = draw(Cohort(entry=8))
    found = study(frame, entry="start", **PLAIN)
    for name, (_, arm) in zip(("control", "treated"), frame.groupby("t"), strict=True):
        times = arm.time[(arm.event == 1) & (arm.time <= HORIZON)]
        at_risk = [((arm.start < time) & (time <= arm.time)).sum() for time in (*times, HORIZON)]
        assert getattr(found, f"{name}_risk") == pytest.approx(
            1 - np.prod(1 - 1 / np.array(at_risk[:-1]))
        )
        assert getattr(found.curve[-1], f"{name}_at_risk") == at_risk[-1]


def test_on_the_scale_of_age_the_curves_start_when_enough_have_entered():
    frame = draw(Cohort(entry=8)).query("start > 0")
    aged = frame.assign(start=frame.start + 50, time=frame.time + 50)
    found, young = (study(f, entry="start", horizon=h) for f, h in ((aged, 60), (frame, 10)))
    assert found.start_time == pytest.approx(50 + young.start_time)
    assert 0 < young.start_time < 1
    assert figures(found) == pytest.approx(figures(young), rel=1e-3)


def test_splitting_rows_changes_nothing_and_both_estimators_agree():
    frame = draw(Cohort()).assign(start=0.0, id=lambda f: f.index)
    options = {"method": "ipw", "entry": "start", "unit": "id"}
    early = frame.assign(time=frame.time / 3, event=0)
    split = pd.concat([early, frame.assign(start=early.time)]).sample(frac=1, random_state=0)
    assert figures(study(split, **options)) == pytest.approx(
        figures(study(frame, **options)), rel=1e-5
    )
    independent = {"method": "ipw", "censoring": "independent"}
    assert figures(study(frame, entry="start", **independent)) == pytest.approx(
        figures(study(frame, **independent)), rel=0.005
    )


def test_the_truth_is_found_when_entry_and_leaving_depend_on_covariates():
    frame = draw(world := Cohort(competing=0.05, entry=8), 60_000)
    found = study(frame, method="ipw", **world.options)
    assert abs(found.estimate - world.truth(found)) < 2.5 * found.std_error
    risks = world.hazards(np.random.default_rng(1).normal(size=(2, 100_000)), 0)
    expected = np.mean(risks[0] / risks.sum(0) * -np.expm1(-HORIZON * risks.sum(0)))
    assert found.control_risk == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("world", [Waiting(effect=-0.5), Waiting(turns=0.05)])
def test_time_before_a_start_is_not_the_treatment_s(world):
    frame = draw(world, 4_000)
    found = study(frame, **world.options)
    assert abs(found.estimate - world.truth(frame, found)) < 2.5 * found.std_error < 0.05
    assert (found.trials, found.warnings) == (20, ())
    assert found.last_start <= 40 - HORIZON


def test_a_late_start_ignores_order_units_and_labels():
    frame = draw(world := Waiting(turns=0.05), 400)
    other = frame.sample(frac=1, random_state=0).assign(
        id=lambda f: [f"p{7 * one % 401}" for one in f.id],
        start=frame.start / 12,
        time=frame.time / 12,
    )
    changed = study(other, horizon=HORIZON / 12, **world.options)
    assert figures(changed, 1 / 12) == pytest.approx(
        figures(study(frame, **world.options)), rel=1e-5
    )


def test_start_stop_rows_are_refused_by_name():
    frame = draw(Waiting(), 300)
    whole = frame.assign(von=np.ceil(frame.start), time=np.ceil(frame.time)).drop(columns="start")
    unnamed = frame.rename(columns={"start": "a"}).drop(columns="id")
    for words, changed, options in [
        ("entry='start', unit='id'", frame, {}),
        ("entry='start', unit='id'", frame, {"cluster": "id"}),
        ("entry='start', unit='id'", frame, {"entry": "start"}),
        ("entry='von', unit='id'", whole.query("von < time"), {}),
        ("entry='von', unit='id'", whole.query("von < time").eval("von = von + 1"), {}),
        ("entry='start', unit='id'", frame.assign(start=frame.start.where(frame.t == 1)), {}),
        ("each row's start", frame.drop(columns="start"), {}),
        ("entry='a'.", unnamed, {}),
        (
            "entry='enrolled_at'.",
            draw(Cohort(entry=8)).rename(columns={"start": "enrolled_at"}),
            {},
        ),
        ("entry='start'.", draw(Cohort(entry=8)), {}),
    ]:
        with refused("START_STOP_ROWS", words):
            study(changed, **options)
    plain = draw(Cohort()).assign(time=lambda f: np.ceil(5 * f.time), copy=lambda f: f.time)
    assert not study(plain, method="ipw").warnings
    last = frame.groupby("id").last()
    one_row = last.assign(wait=last.start.where(last.t == 1)).drop(columns="start")
    for changed in (one_row, one_row.fillna(0)):
        with refused("START_STOP_ROWS", "treatment_time='wait'"):
            study(changed)
    late = draw(Cohort(entry=8)).rename(columns={"start": "delay"})
    assert reasons(study(late, method="ipw")) == ["IMMORTAL_TIME"]
    assert figures(study(one_row, method="ipw", treatment_time="wait")) == pytest.approx(
        figures(study(frame, method="ipw", entry="start", unit="id"))
    )


def test_refusals_name_their_cause():
    frame, given = draw(Waiting(), 300), {"entry": "start", "unit": "id"}
    three = draw(Cohort(competing=0.05), 300)
    for reason, word, changed, options in [
        ("ROWS_OVERLAP", "'start'", frame.assign(start=frame.start / 2), given),
        ("NEGATIVE_TIME", "after 'time'", frame.assign(start=frame.start + 1), given),
        ("HORIZON_BEYOND_FOLLOW_UP", "each start", frame, given | {"horizon": 40}),
        ("INVALID_OPTION", "stopping", frame.assign(t=1 - frame.t), given),
        ("INVALID_OPTION", "'aipw'", frame, given | {"method": "aipw"}),
        (
            "INVALID_OPTION",
            "needs entry",
            three.assign(id=three.index),
            {"unit": "id", "event_level": "1"},
        ),
        ("NOT_BINARY", "censored_level", three, {}),
        (
            "NOT_BINARY",
            "'none' if",
            three.assign(event=np.where(three.event == 1, "home", "died")),
            {"event_level": "home"},
        ),
        ("NOT_BINARY", "censored_level", three.assign(event=three.event + 1), {"event_level": "2"}),
        ("UNKNOWN_LEVEL", "'7'", three, {"event_level": "1", "censored_level": "7"}),
        (
            "HORIZON_BEYOND_FOLLOW_UP",
            "or less",
            three.assign(time=three.time.clip(upper=6)),
            {"event_level": "1"},
        ),
    ]:
        with refused(reason, word):
            study(changed, **options)


def test_a_ramped_trial_is_named():
    frame = draw(Cohort(), 4_000).assign(week=lambda f: pd.qcut(f.x0, 8, labels=False))
    with refused("SHARE_CHANGES", "covariates=['week']"):
        study(frame, **PLAIN)
