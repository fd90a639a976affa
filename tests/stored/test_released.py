"""What a release stored must open, answer as it did, and take new work."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import causecast
from tests.harness import Server, refused
from tests.stored import record

RELEASES = sorted(Path(__file__).with_name("releases").glob("*.tar.xz"))

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name.partition(".")[0])
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    # A study's rows are kept for a week, which the recording has outlived.
    with closing(sqlite3.connect(folder / "home" / "causecast.db")) as database, database:
        database.execute("UPDATE study_rows SET expires = 1e12")
    return folder


@pytest.fixture(scope="module")
def recorded(folder):
    return json.loads((folder / "answers.json").read_text())


@pytest.fixture(scope="module")
def old(folder):
    with Server(folder / "home") as server, causecast.connect(server.address) as client:
        yield client


@pytest.fixture(scope="module")
def answers(old):
    return record.ask(old)


def assert_as_released(question, found, expected):
    """The forecaster's way of following the level was corrected, as the changelog says. On this
    steady log its figures move a little, and their rows not at all."""
    name = question.partition("/")[2]
    if not (question.startswith("riots") and name in ("forecast", "what_if", "scenario", "rank")):
        assert_same(question, found, expected)
        return
    found, expected = pd.DataFrame(found), pd.DataFrame(expected)
    if name == "rank":  # It now ranks by events, as the changelog says.
        assert len(found) == len(expected)
        assert found.change.is_monotonic_increasing
        return
    figures = [c for c in expected if expected[c].dtype == float]
    quantiles = expected.columns.intersection(["q5", "q50", "q95"])
    assert ((found[quantiles] - expected[quantiles]).abs().mean() < 1).all(), question
    same = expected.columns.difference([*figures, *quantiles])
    pd.testing.assert_frame_equal(found[same], expected[same])
    sizes = expected[figures].abs().mean()
    if "ci_low" in expected:  # A limit may lie near zero, so it is judged by the interval's width.
        sizes[["ci_low", "ci_high"]] = (expected.ci_high - expected.ci_low).mean()
    moves = (found[figures] - expected[figures]).abs().mean() / sizes
    assert moves.fillna(0).max() < 0.15, (question, moves)


def assert_same(question, found, expected):
    """An answer may gain columns. The tolerance is for float32 networks on another CPU."""
    for column, values in expected.items():
        close = [
            pytest.approx(value, rel=1e-4, abs=1e-5) if isinstance(value, float) else value
            for value in values
        ]
        assert found[column] == close, (question, column)


@pytest.mark.parametrize(
    "subject", ["datasets", "studies", "graphs", *record.EXPORTED, "riots@1", "effects@1"]
)
def test_a_home_folder_answers_as_it_did(subject, recorded, answers):
    questions = [question for question in recorded if question.startswith(f"{subject}/")]
    assert questions
    for question in questions:
        assert_as_released(question, answers[question], recorded[question])


@pytest.mark.parametrize("name", record.EXPORTED)
def test_an_export_answers_as_its_home_does(name, folder, old, answers, tmp_path):
    old.import_model(folder / f"{name}.causecast", f"{name}-copy")
    old.export_model(f"{name}-copy", tmp_path / "again.causecast")
    old.import_model(tmp_path / "again.causecast", f"{name}-again")
    for copy in (f"{name}-copy", f"{name}-again"):
        for question, frame in record.ask_model(old, name, copy).items():
            assert_same(question, record.as_columns(frame), answers[f"{name}/{question}"])


@pytest.mark.parametrize("source", ["home", "export"])
def test_a_forecaster_takes_appends_and_retrains(source, folder, old, answers):
    name = "riots"
    if source == "export":
        name = old.import_model(folder / "riots.causecast", "moved").name.removeprefix("models/")
    model = old.forecaster(name)
    assert model.append(record.batch(190, 199), "second").duplicate

    day = pd.DataFrame({"date": ["2023-07-21"], "location": "east", "event_type": "riot"})
    assert model.append(day.assign(count=2), "third").last_period.startswith("2023-07-21")
    assert model.history(1, "east")["count"].tolist() == [2]
    retrained = model.retrain()
    assert retrained.version == model.version + 1
    forecast = retrained.forecast().query("lead == 1").set_index("location").expected_count
    assert forecast.idxmax() == "north"


def test_a_question_that_a_stored_model_cannot_answer_says_to_retrain(old):
    with refused("RETRAIN_NEEDED", "Retrain"):
        old.forecaster("riots@1").scenario({"patrol": "east"}, periods=5)
    effects = old.forecaster("riots@1").effects()
    assert effects.count_ate.isna().all()
    assert "RETRAIN_NEEDED" in [note.reason for note in effects.attrs["warnings"]]
    with refused("RETRAIN_NEEDED"):
        old.effect_model("effects@1").policy()


def test_stored_tables_and_graphs_serve_new_work(old, answers, recorded):
    study = old.estimate_effect("datasets/people", method="aipw", estimand="ate", **record.ROLES)
    assert study.estimate == pytest.approx(recorded["studies/estimates"]["estimate"][0])
    assert old.train_effect_model("datasets/people", name="effects", **record.ROLES).version == 3
    network = old.train_network(
        "datasets/people", target="y", name="price", graph=old.graph("fitted")
    )
    assert (network.version, sorted(network.inputs)) == (2, ["t", "x", "z"])
