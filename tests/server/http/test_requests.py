"""What HTTP adds to the RPCs: queries, tables as bodies, whole answers, CSV and waiting."""

import csv
import gzip
import io
import json

import pandas as pd
import pytest

import causecast
from tests.harness import CONFOUNDED, confounded

CSV = {"accept": "text/csv"}
STUDY = "/v1/studies:estimateEffect"
ROLES = CONFOUNDED | {"method": "regression", "wait": "true"}

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


def failure(reply, status, reason, *words):
    error = reply.json()["error"]
    assert (reply.status_code, error["code"], error["reason"]) == (status, status, reason), error
    assert all(word in error["message"] for word in words), error
    return error


def test_a_forecast_comes_as_json_or_as_the_python_client_s_table(web, served):
    expected = served.forecast(by="all", quantiles=[0.1, 0.9])
    address = "/v1/models/town:forecast?by=all&quantiles=0.1,0.9"
    rows = web.get(address).json()["rows"]
    assert [row["probability"] for row in rows] == expected.probability.tolist()
    assert [row["quantiles"] for row in rows] == expected[["q10", "q90"]].to_numpy().tolist()
    assert rows[0]["in_sample"] is False
    assert web.get(address, headers={"accept": "text/csv;q=0.4, application/json;q=0.5"}).json()
    weighed = web.get(address, headers={"accept": "application/json; q=0.9, Text/CSV, */*"})
    for reply in (weighed, web.get(address, headers=CSV), web.get(f"{address}&format=csv")):
        table = pd.read_csv(io.BytesIO(reply.content), parse_dates=["date"])
        pd.testing.assert_frame_equal(table[list(expected)], expected, check_dtype=False)
        assert reply.headers["causecast-model"] == "models/town@1"
    posted = web.post("/v1/models/town@1:forecast", json={"by": "all", "quantiles": [0.1, 0.9]})
    assert posted.json()["rows"] == rows


def test_an_answer_of_many_messages_comes_whole(web, served):
    expected = served.paths(400)
    assert len(expected) > 5_000
    found = web.get("/v1/models/town:paths?n=400").json()
    assert found["source"]["version"] == 1
    assert [row["count"] for row in found["rows"]] == expected["count"].tolist()
    table = pd.read_csv(io.BytesIO(web.get("/v1/models/town:paths?n=400", headers=CSV).content))
    assert table["count"].tolist() == expected["count"].tolist()


@pytest.mark.parametrize(
    ("ask", "reason", "words"),
    [
        ({"params": {"quantile": "0.1"}}, "UNKNOWN_FIELD", "Did you mean 'quantiles'"),
        ({"json": {"locatons": ["a"]}}, "UNKNOWN_FIELD", "Did you mean 'locations'"),
        ({"params": {"wait": "true"}}, "UNKNOWN_FIELD", "'wait'"),
        ({"params": {"window": "soon"}}, "MALFORMED_REQUEST", "window"),
        ({"json": {"window": 1.5}}, "MALFORMED_REQUEST", "window"),
        ({"json": {"by": "\ud800"}}, "MALFORMED_REQUEST", "by"),
        ({"content": '{"by": '}, "MALFORMED_REQUEST", "not JSON"),
        ({"files": {"a": b"x"}}, "MALFORMED_REQUEST", "--data-binary"),
        ({"data": {"by": "all"}}, "MALFORMED_REQUEST", "Forms are not read"),
        ({"params": {"locations": "a,b"}}, "UNKNOWN_LOCATION", "locations=A&locations=B"),
        ({"params": {"extrapolate": "maybe"}}, "INVALID_OPTION", "true or false"),
        ({"params": {"by": ["all", "state"]}}, "INVALID_OPTION", "twice"),
        ({"json": {"name": "models/other"}}, "INVALID_OPTION", "twice"),
        ({"params": {"format": "xml"}}, "INVALID_OPTION", "'csv'"),
        ({"params": {"decimal": ","}}, "INVALID_OPTION", "table in the body"),
        ({"headers": {"x-server-timeout": "1m"}}, "INVALID_OPTION", "seconds"),
        ({"params": {"locations": "nowhere"}}, "UNKNOWN_LOCATION", "'nowhere'"),
    ],
)
def test_a_mistake_is_named(web, served, ask, reason, words):
    ask = {"content": json.dumps(ask["json"])} if "json" in ask else ask
    failure(web.post("/v1/models/town:forecast", **ask), 400, reason, words)


def test_a_wrong_address_or_verb_is_named(web):
    failure(web.get("/v1/models/town:forcast"), 404, "ROUTE_NOT_FOUND")
    failure(web.get("/v1/models/absent:forecast"), 404, "MODEL_NOT_FOUND")
    failure(reply := web.get("/v1/models/town:append"), 405, "METHOD_NOT_ALLOWED")
    assert (reply.headers["allow"], reply.json()["error"]["status"]) == ("POST", "INVALID_ARGUMENT")
    nested = web.post(STUDY, json={"options": {"calliper": 1}})
    assert failure(nested, 400, "UNKNOWN_FIELD", "'caliper'")["field"] == "calliper"
    failure(web.post(STUDY, json={"options": {"caliper": True}}), 400, "INVALID_OPTION", "number")


def test_a_table_is_the_body_in_any_format_and_leaves_nothing_behind(server, web, cc):
    frame = confounded(rows=150).round(6)
    expected = cc.estimate_effect(frame, **CONFOUNDED, method="regression")
    request = {"columns": CONFOUNDED, "options": {"method": "regression"}}
    for ask in (
        {"content": frame.to_csv(index=False)},
        {"content": iter([gzip.compress(frame.to_csv(index=False).encode())])},
        {"content": frame.to_parquet()},
        {"json": frame.to_dict("records")},
        {"content": frame.to_json(orient="records", lines=True)},
        {"json": request | {"dataset": frame.to_dict("records")}, "params": {"wait": 1}},
    ):
        study = web.post(STUDY, **{"params": ROLES} | ask).json()["response"]
        assert (study["estimate"], study["treated_rows"]) == (
            pytest.approx(expected.estimate),
            frame.t.sum(),
        )
        assert web.delete(f"/v1/{study['name']}").json() == {}
    files = server.files
    failure(web.post("/v1/models/absent:append", content="a\n1\n"), 404, "MODEL_NOT_FOUND")
    assert server.files <= files


def test_a_job_is_waited_for_or_followed(web):
    table = confounded(rows=150).to_csv(index=False)
    started = web.post(STUDY, params=ROLES | {"wait": "false"}, content=table)
    ended = web.get(started.headers["location"], params={"wait": "true"}).json()
    assert (ended["name"], ended["done"]) == (started.json()["name"], True)
    (row,) = csv.DictReader(io.StringIO(web.get(started.headers["location"], headers=CSV).text))
    assert float(row["estimate"]) == ended["response"]["estimate"]
    listed = web.get("/v1/operations").json()["operations"]
    assert {len(one["response"]) for one in listed if "response" in one} == {1}
    jobs = csv.DictReader(
        io.StringIO(web.get("/v1/operations?filter=kind=study", headers=CSV).text)
    )
    assert {"metadata.state", "metadata.model", "metadata.create_time"} < {*jobs.fieldnames}
    rows = web.get(f"/v1/{ended['response']['name']}:rows").json()["rows"]
    assert len(rows) == 150

    failed = web.post(STUDY, params=ROLES | {"outcome": "absent"}, content=table)
    failure(failed, 400, "UNKNOWN_COLUMN")
    assert web.get(failed.headers["location"]).json()["error"]["code"] == 3


def test_a_job_that_is_resent_with_its_table_is_the_same_job(server, web):
    table, asked = confounded(rows=150).to_csv(index=False), ROLES | {"request_id": "nightly"}
    started = web.post(STUDY, params=asked | {"wait": "false"}, content=table).json()
    ended, files = web.post(STUDY, params=asked, content=table).json(), server.files
    assert (ended["name"], ended["done"]) == (started["name"], True)
    assert web.post(STUDY, params=asked, content=table).json() == ended
    other = confounded(rows=151).to_csv(index=False)
    failure(web.post(STUDY, params=asked, content=other), 409, "REQUEST_ID_REUSED")
    assert server.files == files


def test_a_repeated_question_is_logged_and_sees_another_server_s_change(server, web):
    def edges():
        reply = web.get("/v1/graphs/repeated", headers={"x-request-id": "repeated"})
        return reply.json().get("edge_count")

    with causecast.connect(home=server.home) as other:
        for count, graph in enumerate(("a -> b", "a -> b -> c"), 1):
            other.import_graph(graph, "repeated", replace=True)
            assert [edges(), edges(), edges()] == [count] * 3
        other.delete_graph("repeated")
        assert edges() is None
    assert [line["code"] for line in server.logged(request_id="repeated")] == [
        *["OK"] * 6,
        "NOT_FOUND",
    ]


def test_a_log_is_trained_on_and_fed_and_its_places_stay_text(web, town):
    names = {"district-01": "=1+1", "district-02": "@cmd", "district-03": 'Café, "Nord"'}
    events = town.events.replace({"location": names}).astype({"date": str})
    day = {number: events[events.date == town.date(number)] for number in (60, 62)}
    asked = {"name": "web", "outcome": "unrest", "treatments": "", "wait": "true"}
    early = events[events.date < town.date(60)].to_csv(index=False)
    web.post("/v1/models:trainForecaster", params=asked, content=early).raise_for_status()

    append = "/v1/models/web:append"
    first = web.post(f"{append}?batch_id=a", content=day[60].to_csv(index=False)).json()
    assert (first["events"], first["duplicate"]) == (day[60]["count"].sum(), False)
    records = day[60][::-1].to_dict("records")
    for body in (records, {"rows": records}, {"events": records}):
        assert web.post(f"{append}?batch_id=a", json=body).json()["duplicate"]
    later = web.post(f"{append}?quiet={town.date(61)}", json=day[62].to_dict("records")).json()
    assert (later["source"]["last_period"], later["warnings"]) == (town.date(62), [])
    for nothing in ([], {"events": []}):
        none = web.post(
            f"{append}?quiet={town.date(63)}&observed_until={town.date(63)}", json=nothing
        )
        assert (none.json()["events"], none.json()["source"]["last_period"]) == (0, town.date(63))
    lines = {"content-type": "application/x-ndjson"}
    assert web.post(append, content=json.dumps(records[0]), headers=lines).json()["events"]

    places = {row["location"] for row in web.get("/v1/models/web:forecast").json()["rows"]}
    assert places >= set(names.values())
    text = web.get("/v1/models/web:forecast", headers=CSV).text
    places = {row["location"] for row in csv.DictReader(io.StringIO(text))}
    assert places >= {"'=1+1", "'@cmd", 'Café, "Nord"'}
    assert web.delete("/v1/models/web").is_success


def test_maps_go_in_a_query_and_lists_come_as_csv(web, cc):
    graph = cc.import_graph("x -> y <- z", name="web").fit(confounded())
    found = web.get("/v1/graphs/web:query?target=y&do.x=1&given.z=0").json()
    assert found["rows"][0]["estimate"] == graph.query("y", do={"x": 1}, given={"z": 0}).estimate[0]
    failure(web.get("/v1/graphs/web:query?target=y&do=x"), 400, "INVALID_OPTION", "do.KEY=VALUE")
    assert b"->" in web.get("/v1/graphs/web:export?format=dot").content
    listed = csv.DictReader(io.StringIO(web.get("/v1/graphs", headers=CSV).text))
    assert "graphs/web" in [row["name"] for row in listed]
    cc.delete_graph("web")
