import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from causecast_models import archive
from causecast_models.effects.binary.options import Columns
from causecast_models.effects.individual.model import EffectModel
from causecast_models.effects.individual.train import train_effect_model
from tests.harness import CONFOUNDED, confounded, refused, table

NEW = confounded(seed=99, rows=500)


def train(frame, **options):
    return train_effect_model(table(frame), Columns(**CONFOUNDED | options))


def predict(model, frame, **options):
    return model.predict(table(frame), **options).to_pandas()


@pytest.fixture(scope="module")
def model():
    return train(confounded(rows=1200, slope=1))


@pytest.mark.parametrize(
    "effect",
    [
        lambda f: 2 + f.x,
        lambda f: 3.0 * (f.x > 0.3) * (f.group != "a"),
        lambda f: np.exp(0.7 * f.x),
    ],
    ids=["linear", "stepped", "multiplicative"],
)
def test_it_finds_the_true_effects_and_says_that_they_differ(effect):
    frame = confounded(rows=2000)
    fitted = train(frame.assign(y=frame.y + frame.t * (effect(frame) - 2)))
    found, true = predict(fitted, NEW, extrapolate=True), effect(NEW)
    assert np.sqrt(np.mean((found.effect - true) ** 2)) < 0.35 * true.std()
    assert true.between(found.ci_low, found.ci_high).mean() >= 0.85
    assert np.sqrt(np.mean((found.y0 - (2 * NEW.x - NEW.z + (NEW.group == "b"))) ** 2)) < 0.35
    report = fitted.heterogeneity
    assert report.p_value < 1e-4
    assert report.groups[-1].ci_low > report.groups[0].ci_high
    assert report.uplift[2].targeted > 1.3 * report.uplift[2].random


@pytest.mark.slow
def test_a_constant_effect_is_seldom_called_varied():
    models = [train(confounded(seed, 300)) for seed in range(12)]
    assert sum("NO_HETEROGENEITY" in [note.reason for note in m.notes] for m in models) >= 10


def test_new_rows_are_encoded_as_in_training(model):
    only_c = NEW[NEW.group == "c"]
    alone = predict(model, only_c[["group", "z", "x"]].assign(group="C"))
    np.testing.assert_allclose(alone.effect, predict(model, NEW).effect[only_c.index])
    with refused("UNKNOWN_COLUMN", "'z'"):
        predict(model, NEW.drop(columns="z"))


def test_rows_unlike_any_in_training_get_no_number(model):
    rows = pd.DataFrame({"x": [0, 40, -3.2], "z": [0, 0, 3.2], "group": "a"})
    found = predict(model, rows)
    assert found.supported.tolist() == found.effect.notna().tolist() == [True, False, False]
    assert found.y0.notna().tolist() == [True, False, True]
    assert predict(model, rows, extrapolate=True).notna().all(axis=None)


def test_order_units_labels_and_storage_change_nothing(model):
    def change(frame):
        return frame.assign(
            x=frame.x * 1000, y=frame.y * 10, group=frame.group.map({"a": "z", "b": "m", "c": "e"})
        )

    other = train(
        change(confounded(rows=1200, slope=1)).sample(frac=1, random_state=0),
        covariates=("group", "z", "x"),
    )
    found = predict(archive.load(EffectModel, archive.dump(other)), change(NEW))
    np.testing.assert_allclose(found.effect / 10, predict(model, NEW).effect, rtol=1e-6)


def test_predictions_do_not_follow_the_codes_constants(model, monkeypatch):
    before = predict(model, NEW)
    monkeypatch.setattr("causecast_models.effects.learning.folds.DIGITS", 1)
    monkeypatch.setattr("causecast_models.effects.learning.smooth.MAX_EXPONENT", 0.0)
    monkeypatch.setattr("causecast_models.effects.individual.train.SUPPORT", (0.4, 0.6))
    pd.testing.assert_frame_equal(predict(model, NEW), before)


def test_a_binary_outcome_gives_probabilities():
    frame = confounded(rows=600).assign(y=lambda f: f.y > 1)
    found = predict(train(frame), NEW, extrapolate=True)
    assert ((found[["y0", "y1"]] >= 0) & (found[["y0", "y1"]] <= 1)).all(axis=None)
    untreated = 2 * NEW.x - NEW.z + (NEW.group == "b")
    true, naive = ndtr(untreated + 1) - ndtr(untreated - 1), frame.groupby("t").y.mean().diff()[1]
    assert abs(found.effect.mean() - true.mean()) < abs(naive - true.mean()) / 3
    assert np.mean((found.effect - true) ** 2) < true.var()


def test_training_is_refused_without_overlap_or_rows():
    with refused("NO_OVERLAP", "'x'"):
        train(confounded().assign(t=lambda f: f.x > 0))
    with refused("TOO_FEW_ROWS"):
        train(confounded(rows=40))


def test_a_rare_level_that_one_arm_lacks_has_no_effect():
    frame = confounded(rows=1200)
    frame.loc[:19, ["group", "t"]] = "never", 0
    found = predict(train(frame), frame[:40])
    assert found.effect[:20].isna().all()
    assert found.y0[:20].notna().all()
    assert found.supported[20:].mean() > 0.9


def test_only_the_rows_with_an_unseen_level_are_unsupported(model):
    rows = NEW[:3].assign(group=["a", "d", "b"])
    found = predict(model, rows)
    assert found.supported.tolist() == found.effect.notna().tolist() == [True, False, True]
    assert found.reason.tolist() == ["", "'group' is 'd', which was not seen in training", ""]
    assert predict(model, rows, extrapolate=True).effect.notna().all()


def test_a_row_with_a_gap_gets_the_average_of_the_rows_that_it_could_be(model):
    """The effect is 2 + x."""
    found = predict(model, NEW[:50].assign(z=None, group=None))
    assert np.abs(found.effect - 2 - NEW.x[:50]).mean() < 0.25
    assert predict(model, NEW[:50].assign(x=None)).effect.mean() == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("missing", ["", "indicator"])
def test_it_trains_with_gaps_and_remembers_their_codes(missing):
    frame = confounded(rows=700, slope=1)
    frame["z"] = frame.z.mask(frame.index % 5 == 0, -99)
    fitted = train(frame, na_values={"z": ["-99"]}, missing=missing)
    assert (fitted.rows, fitted.columns) == (700, ["x", "z", "group"])
    coded, blank = (predict(fitted, NEW.assign(z=z)) for z in (-99, None))
    pd.testing.assert_frame_equal(coded, blank)
    assert np.abs(blank.effect - 2 - NEW.x).mean() < 0.45
    with refused("MISSING_VALUES", "'y'"):
        train(confounded().assign(y=lambda f: f.y.mask(f.index < 3)))


def test_repeated_visits_do_not_pass_for_differences_in_effect():
    patients = confounded(rows=200).assign(patient=range(200))
    visits = patients.loc[patients.index.repeat(8)]
    fitted = train(visits.assign(y=visits.y + np.random.default_rng(1).normal(size=1600) / 3))
    assert {"REPEATED_UNITS", "NO_HETEROGENEITY"} <= {note.reason for note in fitted.notes}
    assert fitted.heterogeneity.average_std_error > 0.15
