from concurrent.futures import ThreadPoolExecutor

import grpc
import pandas as pd
import pyarrow as pa
import pytest

import causecast
from tests.harness import CONFOUNDED, confounded, eventually, refused

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


def test_every_kind_of_table_gives_the_same_study(cc, tmp_path):
    frame = confounded().assign(group=lambda f: f.group.astype("category"), junk=[1, "a"] * 200)
    untouched = frame.copy()
    clean = frame.drop(columns="junk")
    clean.to_csv(tmp_path / "table.csv")
    clean.to_parquet(tmp_path / "table.parquet")
    stored = cc.upload(clean)
    tables = [
        frame,
        clean.set_index("x"),
        pa.table(clean),
        stored,
        stored.name,
        *tmp_path.glob("table.*"),
    ]
    studies = [cc.estimate_effect(table, **CONFOUNDED) for table in tables]
    assert [study.estimate for study in studies] == pytest.approx([studies[0].estimate] * 7)
    assert studies[0].balance.covariate.tolist() == ["x", "z", "group=a", "group=b", "group=c"]
    pd.testing.assert_frame_equal(frame, untouched)


def test_a_failure_has_a_code_a_reason_and_a_field_and_leaves_nothing(server, cc, town):
    before = server.files, cc.models(), len(cc.studies())
    with refused("UNKNOWN_COLUMN", "'wage'") as caught:
        cc.estimate_effect(confounded(), **CONFOUNDED | {"outcome": "wage"})
    assert (caught.value.code, caught.value.field) == (grpc.StatusCode.INVALID_ARGUMENT, "outcome")
    with refused("TOO_LITTLE_HISTORY") as caught:
        cc.train_forecaster(town.events[:60], outcome="unrest", name="short", edges=town.edges)
    assert caught.value.code == grpc.StatusCode.FAILED_PRECONDITION
    with refused("UNREADABLE_FILE", "nowhere.csv"):
        cc.train_forecaster(town.events, outcome="unrest", edges="nowhere.csv")
    with refused("INVALID_NAME"):
        cc.train_forecaster(town.events, outcome="unrest", name="a/b")
    with refused("INVALID_OPTION", "horizon"):
        cc.train_forecaster(town.events, outcome="unrest", horizon="soon")
    with refused("INVALID_TABLE"):
        cc.estimate_effect([1, 2], **CONFOUNDED)
    assert (server.files, cc.models(), len(cc.studies())) == before


def test_answers_have_the_documented_columns(served, town):
    forecast = served.forecast(quantiles=[0.1, 0.975])
    assert " ".join(forecast) == "date location lead probability expected_count q10 q97.5 in_sample"
    assert forecast.date[0] == pd.Timestamp(town.date(240))
    assert forecast.attrs["version"] == 1
    assert " ".join(served.what_if("dialogue", "DISTRICT-02")) == (
        "treatment_date date location lead p0 p1 effect ci_low ci_high spillover spillover_low "
        "spillover_high count_change propensity supported in_sample count0 count1 count_low "
        "count_high rate_ratio rate_ratio_low rate_ratio_high count_spillover count_spillover_low "
        "count_spillover_high"
    )
    assert {"treatment", "naive", "ate", "ci_low", "ci_high", "att"} <= set(served.effects())
    assert len(served.scenario({"dialogue": town.places[:2], "crackdown": "district-09"})) == 18
    assert served.rank("dialogue", 2)["rank"].tolist() == [1, 2]
    assert served.forecast(pd.Timestamp(town.date(9)), town.date(9)).date.nunique() == 1


def test_unknown_names_are_refused(cc, served):
    with refused("UNKNOWN_LOCATION", "'Atlantis'"):
        served.what_if("dialogue", ["Atlantis"])
    with refused("UNKNOWN_TREATMENT", "'grievance'"):
        served.what_if("grievance")
    with refused("MODEL_NOT_FOUND"):
        cc.forecaster("town@9")


@pytest.fixture
def growing(cc, town, request):
    early = town.events[town.events.date < town.date(230)]
    return cc.train_forecaster(early, outcome="unrest", name=request.node.name[:60], treatments=[])


def on(town, *days):
    return town.events[town.events.date.isin(pd.to_datetime([town.date(day) for day in days]))]


def test_appended_events_answer_as_if_they_had_always_been_there(cc, town, growing):
    whole = cc.train_forecaster(
        town.events, outcome="unrest", treatments=[], train_until=town.date(229)
    )
    first = on(town, *range(230, 235))
    assert not growing.append(first[5:], batch_id="one").duplicate
    assert growing.append(first[5:], batch_id="one").duplicate
    with refused("BATCH_ID_REUSED"):
        growing.append(first, batch_id="one")
    growing.append(on(town, 235).assign(count=40))
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(growing.append, [first[:5], *(on(town, day) for day in range(236, 240))]))
    assert not growing.forecast().equals(whole.forecast())

    assert growing.append(on(town, 235), replace=town.date(235)).revision == 8
    assert growing.forecast().equals(whole.forecast())
    assert growing.append(observed_until=town.date(240)).last_period == town.date(240)
    assert growing.forecast().date[0] == pd.Timestamp(town.date(241))


def test_a_bad_batch_changes_nothing(server, town, growing):
    forecast, files = growing.forecast(), server.files
    with refused("INVALID_COUNT"):
        growing.append(on(town, 230).assign(count=0.5), batch_id="retried")
    assert server.files == files
    assert growing.forecast().equals(forecast)
    assert not growing.append(on(town, 230), batch_id="retried").duplicate


def test_a_retraining_takes_in_new_places_and_can_be_undone(cc, town, growing):
    with pytest.warns(causecast.DataWarning, match="'annex'"):
        growing.append(pd.concat([on(town, 230), on(town, 230).assign(location="annex")]))
    old = growing.forecast()
    assert [note.reason for note in old.attrs["warnings"]] == ["NEW_LOCATIONS"]
    assert "annex" in old.location.tolist()
    assert growing.retrain().version == 2
    assert "annex" in growing.forecast().location.tolist()
    with refused("VERSION_IN_USE"):
        cc.delete_model(f"{growing.name}@2")

    growing.append(on(town, 231))
    assert cc.restore_model(growing.name, 1).version == 1
    cc.delete_model(f"{growing.name}@2")
    assert growing.forecast(town.date(231), town.date(231)).equals(old)
    assert growing.forecast().date[0] == pd.Timestamp(town.date(232))


def test_a_backtest_scores_its_own_predictions_beside_the_baselines(cc, town):
    result = cc.backtest(town.events, outcome="unrest", treatments=[], test_from=town.date(200))
    rows = result.predictions
    expected = [
        ((rows[c] - rows.outcome) ** 2).mean()
        for c in ("probability", "place_rate", "moving_average", "last_value", "seasonal")
    ]
    assert result.scores.brier.tolist() == pytest.approx(expected)
    assert result.calibration.rows.sum() == len(rows) == 40 * 9


def test_two_private_servers_share_a_home(tmp_path):
    with causecast.connect() as one, causecast.connect() as other:
        study = one.estimate_effect(confounded(), **CONFOUNDED)
        assert other.study(study.name).estimate == study.estimate
    with refused("CONNECTION_CLOSED"):
        one.studies()


def test_a_server_that_is_not_there_or_cannot_start(tmp_path):
    with refused("UNAVAILABLE", "Is it running"), causecast.connect(f"unix:{tmp_path}/none") as cc:
        cc.models()
    (tmp_path / "file").touch()
    with refused("SERVER_NOT_STARTED", "file"):
        causecast.connect(home=tmp_path / "file")


def test_a_retraining_does_not_displace_a_log_that_came_meanwhile(cc, growing, tmp_path):
    def is_retraining():
        return any(job.progress > 0 for job in cc.jobs(model=growing.name, state="running"))

    cc.export_model(growing.name, tmp_path / "model")
    cc.import_model(tmp_path / "model", growing.name)
    with ThreadPoolExecutor(1) as pool:
        retraining = pool.submit(growing.retrain)
        eventually(is_retraining)
        cc.restore_model(growing.name, 1)
        with refused("MODEL_CHANGED"):
            retraining.result()
    assert cc.forecaster(growing.name).version == 1


def test_an_option_that_a_stored_table_lacks_is_refused(server, cc):
    stored = cc.upload(confounded())
    with causecast.connect(server.address, decimal=",") as other:
        with refused("INVALID_OPTION", "without decimal"):
            other.describe(stored)
        assert len(other.describe(other.upload(confounded()))) == len(stored.columns)


def test_a_study_weighs_a_missing_cause_against_the_measured_ones(cc):
    study = cc.estimate_effect(confounded(), **CONFOUNDED, labels={"x": "age"})
    strongest = study.benchmarks.iloc[0]
    assert (study.method, strongest.covariate) == ("learned", "x")
    assert "as strong as age, the strongest measured one" in study.hidden_cause
    assert f"explain it away, {strongest.multiple:.1f} times" in study.hidden_cause
    assert 0 < study.robustness_value_ci < study.robustness_value < 1
    assert len(study.product_balance) == 5


def test_a_named_level_is_part_of_the_answer(cc, tmp_path):
    frame = confounded().replace({"t": {0: "no", 1: "yes"}})
    study = cc.estimate_effect(frame, **CONFOUNDED, treated_level="no")
    study.report(page := tmp_path / "study.html")
    assert study.headline.startswith("ATT of t = no on y: -")
    assert "t = no is estimated to lower y" in page.read_text()


def test_a_frames_mixed_and_sparse_columns(cc):
    frame = confounded()
    sparse = cc.estimate_effect(frame.astype({"t": pd.SparseDtype(float, 0)}), **CONFOUNDED)
    assert sparse.estimate == cc.estimate_effect(frame, **CONFOUNDED).estimate
    with refused("NOT_A_NUMBER", "'twelve'"):
        cc.estimate_effect(frame.assign(x=[*frame.x[1:].round(), "twelve"]), **CONFOUNDED)
    times = [pd.Timestamp("2024-01-01 23:00", tz="America/Lima"), pd.Timestamp("2024-01-02")]
    assert "timezone" in cc.describe(pd.DataFrame({"date": times})).problem[0]


def test_weights_and_matches_come_under_the_callers_own_ids(cc):
    frame = confounded().set_axis([f"p{row}" for row in range(400)])
    study = cc.estimate_effect(frame, **CONFOUNDED, method="matching", k=2)
    pairs = study.matches()
    gaps = (frame.y[pairs.id].to_numpy() - frame.y[pairs.match_id].to_numpy()) * pairs.share
    assert gaps.sum() / frame.t.sum() == pytest.approx(study.estimate)

    assert list(cc.study(study.name).matches()) == ["row", "match_row", "share"]

    named = cc.estimate_effect(frame.reset_index(), **CONFOUNDED, method="ipw", id_column="index")
    rows = cc.study(named.name).rows().set_index("id")
    assert rows.treated.equals(frame.t == 1)
    with refused("NO_SUCH_PART"):
        named.matches()
    with refused("INVALID_OPTION", "'caliper'"):
        cc.estimate_effect(frame, **CONFOUNDED, calliper=0.2)


def test_an_effect_model_answers_singly_and_in_bulk(server, cc, served):
    frame = confounded(slope=1.5)
    with refused("MODEL_EXISTS"):
        cc.train_effect_model(frame, **CONFOUNDED, name="town")
    cc.train_effect_model(frame, **CONFOUNDED, name="uplift")
    model, rows, before = cc.effect_model("uplift"), frame[10:20], server.files
    bulk = model.predict(rows)
    assert " ".join(bulk) == "y0 y1 effect ci_low ci_high propensity supported"
    pd.testing.assert_frame_equal(model.predict(rows.to_dict("records")).set_axis(rows.index), bulk)
    assert model.predict(rows.iloc[0].to_dict()).effect[0] == pytest.approx(bulk.effect[10])
    assert (bulk.attrs["version"], len(model.groups), server.files) == (1, 5, before)
    with refused("WRONG_MODEL_KIND"):
        cc.forecaster("uplift")
    cc.delete_model("uplift")
    assert len(server.files) == len(before) - 1


def test_bands_from_pandas_cut_are_categories(cc):
    frame = confounded().assign(group=lambda f: pd.cut(f.z, 3))
    banded, plain = (
        cc.estimate_effect(f, **CONFOUNDED) for f in (frame, frame.astype({"group": str}))
    )
    assert banded.estimate == plain.estimate
