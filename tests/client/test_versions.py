"""Candidates, promotion, the record of issued forecasts, and jobs that name their model."""

import json
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causecast
from tests.harness import children, refused

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")

PLACES = list("abcd")
names = (f"versioned-{number}" for number in count())


def days(first, last, scale=1):
    """Numbered days, so that the record must sort 99 before 100."""
    day, place = np.indices((200, len(PLACES))).reshape(2, -1)
    sales = scale * np.random.default_rng(0).poisson(20 * (1 + place))
    rows = pd.DataFrame({"day": day, "location": np.array(PLACES)[place], "sales": sales})
    return rows[rows.day.between(first, last)]


def train(cc, rows, name, **options):
    return cc.train_forecaster(rows, outcome="sales", date_column="day", name=name, **options)


@pytest.fixture(scope="module")
def exported(cc, tmp_path_factory):
    path = tmp_path_factory.mktemp("exports") / "model"
    cc.export_model(train(cc, days(1, 97), next(names), horizon=2).name, path)
    return path


@pytest.fixture
def model(cc, exported):
    """Trained on days 1 to 97."""
    return cc.forecaster(cc.import_model(exported, next(names)).name)


def issue(model, first, last):
    for day in range(first, last + 1):
        model.forecast()
        model.append(days(day, day))


def scored(model):
    scores = model.performance().query("model == 'causecast' and lead == 1")
    return scores.rows.sum() // len(PLACES)


def test_a_candidate_answers_only_by_its_own_name_until_it_is_promoted(cc, model):
    model.append(days(98, 110))
    job = model.retrain(promote=False, wait=False)
    assert (job.model, job.version) == (model.name, None)
    candidate = job.wait()
    assert (candidate.is_candidate, job.version, cc.model(model.name).candidates) == (True, 2, [2])
    assert [one.forecast().attrs["version"] for one in (model, candidate)] == [1, 2]

    assert (candidate.compare().verdict, candidate.compare().change) == ("undecided", None)
    with refused("NOT_PROMOTED", "cannot be judged yet", "Version 1 stays current"):
        cc.restore_model(model.name, 2, if_no_worse=True)

    model.append(days(111, 150))
    found = model.compare()
    assert (found.version, found.against, found.periods, found.is_no_worse) == (2, 1, 40, True)
    losses = []
    for version in (candidate, model):
        rows = version.forecast(111, 150, quantiles=(0.05, 0.25, 0.5, 0.75, 0.95))
        rows = rows[rows.date - rows.lead >= 110].merge(model.history(40, PLACES))
        errors = rows[["count"]].to_numpy() - rows.filter(regex=r"^q\d").to_numpy()
        losses.append(np.mean(errors * (np.array([0.05, 0.25, 0.5, 0.75, 0.95]) - (errors < 0))))
    assert found.change == pytest.approx(losses[0] / losses[1] - 1, abs=1e-6)
    assert found.scores.model.unique().tolist() == [f"{model.name}@2", f"{model.name}@1"]
    assert model.compare(2, since=141).periods == 10

    for _ in range(2):
        assert cc.restore_model(model.name, 2, if_no_worse=True).version == 2
    assert model.forecast().attrs["version"] == 2
    with refused("INVALID_OPTION", "itself"):
        model.compare()
    assert model.compare(against=1).change == found.change


def test_a_version_from_a_bad_table_is_found_out(cc, model):
    model.append(days(98, 130))
    doubled = train(cc, days(1, 130, scale=2), model.name, horizon=2, promote=False, train_until=97)
    assert (doubled.compare().verdict, doubled.compare().ci_low > 1) == ("worse", True)
    with refused("NOT_PROMOTED", "is worse than version 1"):
        cc.restore_model(model.name, 2, if_no_worse=True)
    assert cc.model(model.name).version == 1

    other = train(cc, days(1, 130), model.name, threshold=30, promote=False)
    with refused("NOT_COMPARABLE"):
        other.compare()


def test_a_version_whose_log_is_behind_is_not_promoted_unasked(cc, model, exported):
    model.append(days(98, 130))
    assert cc.import_model(exported, model.name, promote=False).version == 1
    behind = cc.forecaster(f"{model.name}@2")
    assert (behind.compare().verdict, behind.compare().periods) == ("undecided", 0)
    behind.append(days(98, 129))
    found = behind.compare()
    assert (found.verdict, found.change) == ("undecided", 0)
    assert [note.reason for note in found.warnings] == ["CANDIDATE_INCOMPLETE"]
    behind.append(days(130, 130))
    assert behind.compare().verdict == "no_worse"


def test_a_nightly_retraining_holds_out_periods_and_is_promoted_only_on_evidence(server, cc, model):
    model.append(days(98, 100))
    early = model.retrain(if_no_worse=True)
    assert (early.is_candidate, early.to_dict()["options"]["train_until"]) == (True, "100")
    assert "NOT_PROMOTED" in [note.reason for note in early.warnings]

    model.append(days(101, 130))
    said = server.run("retrain", model.name, "--if-no-worse").stdout
    assert "Trained on 1 to 116" in said
    assert "14 periods from 117 to 130" in said
    assert said.endswith("Version 3 is now current.\n")
    found = json.loads(server.run("compare", model.name, 2, "--json").stdout)
    assert (found["source"]["version"], found["against"], found["periods"]) == (2, 3, 14)


def test_the_record_is_the_models_and_survives_pruning_and_moving(cc, model, tmp_path):
    issue(model, 98, 101)
    candidate = model.retrain(promote=False)
    issue(candidate, 102, 103)
    assert (scored(model), scored(candidate)) == (4, 2)

    candidate.forecast()
    cc.restore_model(model.name, 2)
    issue(model, 104, 104)
    record = model.performance()
    assert (scored(model), scored(candidate)) == (5, 3)
    assert cc.prune_model(model.name, keep=1) == [1]
    assert model.performance().equals(record)

    cc.export_model(model.name, tmp_path / "file")
    moved = cc.forecaster(cc.import_model(tmp_path / "file", next(names)).name)
    assert moved.performance().equals(record)
    assert scored(moved.pinned()) == 3
    cc.import_model(tmp_path / "file", moved.name)
    assert moved.performance().equals(record)


def test_a_preview_is_not_scored(model):
    preview = model.forecast(preview=True)
    model.append(days(98, 98))
    assert scored(model) == 0
    assert len(preview) == len(model.forecast(preview=True))
    issue(model, 99, 99)
    assert scored(model) == 1


def test_deleting_a_model_deletes_its_record(server, cc, exported):
    before = server.files
    model = cc.forecaster(cc.import_model(exported, next(names)).name)
    issue(model, 98, 99)
    cc.import_model(exported, model.name)
    cc.delete_model(f"{model.name}@1")
    cc.delete_model(model.name)
    assert server.files <= before


def test_a_forecast_from_a_mistyped_date_is_withdrawn_with_it(cc, model, exported):
    clean = cc.forecaster(cc.import_model(exported, next(names)).name)
    for one in (model, clean):
        one.forecast()
    model.append(observed_until=101)
    model.forecast()
    model.append(observed_until=97)
    for one in (model, clean):
        one.append(days(98, 99))
        issue(one, 100, 103)
    assert scored(model) == 5
    assert model.performance().equals(clean.performance())


def test_with_nothing_to_score_a_server_does_not_load_torch(server, model):
    with causecast.connect(home=server.home) as cold:
        notes = cold.forecaster(model.name).performance().attrs["warnings"]
        folder = str(Path(cold._connection.address.removeprefix("unix:")).parent)
        (process,) = children(folder)
        assert not any("libtorch" in part.path for part in process.memory_maps())
    assert [note.reason for note in notes] == ["NOTHING_TO_SCORE"]


def test_jobs_name_their_model_and_can_be_filtered(server, cc, model):
    with refused("TOO_LITTLE_HISTORY"):
        model.retrain(train_until=1)

    def listed(**wanted):
        return [(job.kind, job.state, job.version) for job in cc.jobs(model=model.name, **wanted)]

    assert listed() == [("import", "succeeded", 1), ("retraining", "failed", None)]
    assert listed(state="failed") == listed(kind="retraining") == listed()[1:]
    assert listed(state="queued") == cc.jobs(model="no-such-model") == []
    shown = server.run("jobs", "--model", model.name, "--state", "failed", "--json").stdout
    assert [row["model"] for row in json.loads(shown)] == [model.name]
    with refused("INVALID_OPTION", "among queued, running"):
        cc.jobs(state="broken")
    with refused("INVALID_OPTION", "compares model, kind, state or done"):
        cc.jobs(model="a OR b")
