"""A stored model answers from its own sizes and half-lives, whatever the defaults are now."""

import subprocess
import sys
from dataclasses import fields, replace

import pandas as pd
import pytest

from causecast_models import archive
from causecast_models.forecasting.inputs.architecture import Architecture
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.what_if import what_if
from tests.harness import refused
from tests.models.forecasting.fitting import fit

SIZES = {
    "window": 4,
    "years_for_seasons": 0.1,
    "offset_radius": 0,
    "attends": False,
    "hidden_size": 12,
    "temporal_size": 6,
    "embedding_size": 3,
}
SCALES = {
    "level_half_lives": (3, 9, 30, 90),
    "rate_half_lives": (2, 4, 8, 16, 32, 64, 128, 256),
    "treatment_half_life": 5,
    "prior_periods": 3.0,
    "surge_ratio": 1.1,
    "max_input_z": 1.0,
    "max_modifier_z": 0.5,
    "max_dense_places": 2,
    "gate_input_scale": 1.0,
    "main_effect_scale": 1.0,
    "head_scale": 1.0,
}
TRAINING_ONLY = {"log_dispersion_offset": 0.0}
LAGS = {"lag_half_lives": (2, 4, 8, 16), "lag_memory": 5, "covariate_window": 2}


def train(town):
    options = {"treatments": {"traffic": "surge"}, "bounds_weight": 0.1}
    return fit(town.events, town.edges, train_until=town.date(199), **options)


def answers(model, log):
    live, start = LiveForecaster(model, log), log.calendar.label(log.last - 20)
    return pd.concat([live.forecast(start), what_if(live, "traffic", start=start)])


def edited(model, **values):
    architecture = replace(model.task.architecture, **values)
    return replace(model, task=replace(model.task, architecture=architecture))


@pytest.fixture(scope="module")
def trained(town):
    """With heads that are not zero, as they are if training stops at once."""
    live = train(town)
    heads = tuple(one | {"head.weight": one["head.weight"] + 0.01} for one in live.model.predictors)
    return LiveForecaster(replace(live.model, predictors=heads), live.log)


def test_editing_every_default_moves_new_models_and_no_stored_one(town, trained, monkeypatch):
    stored, before = archive.dump(trained.model), answers(trained.model, trained.log)
    defaults = {
        field.name: (SIZES | SCALES | TRAINING_ONLY | LAGS)[field.name]
        for field in fields(Architecture)
    }
    monkeypatch.setattr(Architecture.__init__, "__defaults__", tuple(defaults.values()))
    for name, value in defaults.items():
        monkeypatch.setattr(Architecture, name, value)
    assert answers(archive.load(Forecaster, stored), trained.log).equals(before)

    new = train(town).model
    assert vars(new.task.architecture) == defaults
    assert not answers(new, trained.log).equals(before)


@pytest.mark.parametrize("name", SCALES)
def test_answers_come_from_the_stored_value(trained, name):
    other = edited(trained.model, **{name: SCALES[name]})
    assert not answers(other, trained.log).equals(answers(trained.model, trained.log))


@pytest.mark.parametrize("name", SIZES)
def test_sizes_that_do_not_match_the_weights_are_refused(trained, name):
    with refused("UNREADABLE_FILE", "sizes"):
        LiveForecaster(edited(trained.model, **{name: SIZES[name]}), trained.log).forecast()


def test_appending_to_a_log_does_not_load_torch():
    code = "import sys, causecast_server.forecasters.appends; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
