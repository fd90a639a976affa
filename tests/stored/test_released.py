"""What a release stored must open, answer as it did, and take new work."""

import json
import tarfile
from contextlib import ExitStack
from fnmatch import fnmatch
from functools import cache

import pandas as pd
import pytest

import causecast
from tests.harness import Server, refused
from tests.stored import record

RELEASES = ("5a2f045", "9d52fa2")
ADDED_IN_9D52FA2 = ("visits", "attacks", "calls")
CORRECTED = {}
"""The answers that a corrected fault has moved since the last release, which the changelog lists.
Each key is a pattern for `release/subject/question`, and its value names the columns that moved."""

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


class Release:
    """A release's home folder, served by today's code."""

    def __init__(self, name, folder, client):
        self.name, self.folder, self.cc = name, folder, client
        self.answers = json.loads((folder / "answers.json").read_text())
        if name != RELEASES[-1]:
            # The last release corrected how these forecasters follow a level and rank places. Its
            # answers from this store replace the first ones, and add the questions that it added.
            with tarfile.open(record.RELEASES / f"{RELEASES[-1]}.tar.xz") as archive:
                later = json.load(archive.extractfile(f"./answers-from-{name}.json"))
            moved = ("forecast", "what_if", "scenario", "rank")
            self.answers = later | self.answers
            self.answers |= {key: one for key, one in later.items() if key.endswith(moved)}

    def assert_answers(self, subject, questions):
        """An answer may gain columns. The tolerance is for float32 networks on another CPU."""
        recorded = {
            key.partition("/")[2]: columns
            for key, columns in self.answers.items()
            if key.startswith(f"{subject}/")
        }
        assert recorded
        for question, columns in recorded.items():
            found, key = (
                record.as_columns(questions[question]()),
                f"{self.name}/{subject}/{question}",
            )
            moved = {
                one for some, names in CORRECTED.items() if fnmatch(key, some) for one in names
            }
            for column in columns.keys() - moved:
                close = [
                    pytest.approx(value, rel=1e-4, abs=1e-5) if isinstance(value, float) else value
                    for value in columns[column]
                ]
                assert found[column] == close, (key, column)


@pytest.fixture(scope="module")
def open_release(tmp_path_factory):
    """Each is served once. The tests that change a store come after those that question it."""
    with ExitStack() as stack:

        @cache
        def serve(name):
            folder = tmp_path_factory.mktemp("release")
            record.unpack(record.RELEASES / f"{name}.tar.xz", folder)
            server = stack.enter_context(Server(folder / "home"))
            return Release(name, folder, stack.enter_context(causecast.connect(server.address)))

        yield serve


@pytest.fixture
def release(request, open_release):
    return open_release(request.param)


def in_each_release(argument, values, slow=()):
    cases = [
        pytest.param(name, value, marks=[pytest.mark.slow] * (value in slow))
        for name in RELEASES
        for value in values
        if name != "5a2f045" or value not in ADDED_IN_9D52FA2
    ]
    return pytest.mark.parametrize(("release", argument), cases, indirect=["release"])


@in_each_release("subject", record.SUBJECTS)
def test_a_home_folder_answers_as_it_did(release, subject):
    release.assert_answers(subject, record.questions(release.cc, subject))


@in_each_release("name", record.EXPORTED)
def test_an_export_answers_as_its_home_did(release, name, tmp_path):
    """It is imported as the release wrote it, and then again as today's code writes it."""
    cc = release.cc
    cc.import_model(release.folder / f"{name}.causecast", f"{name}-copy")
    cc.export_model(f"{name}-copy", tmp_path / "again.causecast")
    cc.import_model(tmp_path / "again.causecast", f"{name}-again")
    questions = record.of_model(cc, name, f"{name}-again")
    if "performance" in questions:  # The release's exports held no issued forecasts.
        questions["performance"] = record.of_model(cc, name, name)["performance"]
    release.assert_answers(name, questions)


@pytest.mark.parametrize("release", ["9d52fa2"], indirect=True)
def test_the_forecasts_that_a_release_issued_survive_moving_and_pruning(release, tmp_path):
    cc, issued = release.cc, release.cc.forecaster("visits").performance()
    assert not issued.empty
    cc.export_model("visits", tmp_path / "file")
    for _ in range(2):
        cc.import_model(tmp_path / "file", "visits-moved")
    cc.delete_model("visits-moved@1")
    pd.testing.assert_frame_equal(cc.forecaster("visits-moved").performance(), issued)


@pytest.mark.parametrize("release", RELEASES, indirect=True)
def test_every_stored_study_has_a_verdict_and_a_report(release):
    for study in release.cc.studies():
        assert study.verdict.split()[0] in str(study.report())


@in_each_release("source", ["home", "export"], slow=["export"])
def test_a_forecaster_takes_appends_and_retrains(release, source):
    cc, name = release.cc, "riots"
    if source == "export":
        name = cc.import_model(release.folder / "riots.causecast", "moved").name
    model = cc.forecaster(name)
    assert model.append(record.batch(190, 199), "second").duplicate

    day = pd.DataFrame({"date": ["2023-07-21"], "location": "east", "event_type": "riot"})
    assert model.append(day.assign(count=2), "third").last_period.startswith("2023-07-21")
    assert model.history(1, "east")["count"].tolist() == [2]
    retrained = model.retrain()
    assert retrained.version == model.version + 1
    forecast = retrained.forecast().query("lead == 1").set_index("location").expected_count
    assert forecast.idxmax() == "north"


@pytest.mark.parametrize("release", ["9d52fa2"], indirect=True)
def test_a_raw_log_still_knows_its_ids_and_its_grid(release):
    model = release.cc.forecaster("calls")
    before = model.history(400, model.locations)
    model.append(record.calls()[860:], "a third time")
    pd.testing.assert_frame_equal(model.history(400, model.locations), before)


@pytest.mark.parametrize("release", ["5a2f045"], indirect=True)
def test_a_question_that_a_stored_model_cannot_answer_says_to_retrain(release):
    cc = release.cc
    with refused("RETRAIN_NEEDED", "Retrain"):
        cc.forecaster("riots@1").scenario({"patrol": "east"}, periods=5)
    effects = cc.forecaster("riots@1").effects()
    assert effects.count_ate.isna().all()
    assert "RETRAIN_NEEDED" in [note.reason for note in effects.attrs["warnings"]]
    with refused("RETRAIN_NEEDED"):
        cc.effect_model("effects@1").policy()


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES, indirect=True)
def test_stored_tables_and_graphs_serve_new_work(release):
    cc = release.cc
    study = cc.estimate_effect("datasets/people", method="aipw", estimand="ate", **record.ROLES)
    assert study.estimate == pytest.approx(release.answers["studies/estimates"]["estimate"][0])
    assert cc.train_effect_model("datasets/people", name="effects", **record.ROLES).version == 3
    network = cc.train_network(
        "datasets/people", target="y", name="price", graph=cc.graph("fitted")
    )
    assert (network.version, sorted(network.inputs)) == (2, ["t", "x", "z"])
