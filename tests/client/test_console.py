"""The console over plain HTTP: who may see and do what, and addresses that are wrong."""

import io
import re
import signal
import subprocess
from datetime import date, timedelta
from html import unescape
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, Request, build_opener

import pandas as pd
import pytest

import causecast
from causecast.errors import Error
from causecast.web.forms import QUESTIONS
from causecast.web.remedies import FILE_KEYWORDS, finding, remedies
from causecast.web.see import feed_status
from tests.harness import COMMAND, Server, confounded

READER, WRITER = "r" * 16, "w" * 16


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    tokens = {"read_tokens": READER, "write_tokens": WRITER}
    with (
        Server(tmp_path_factory.mktemp("home"), http="127.0.0.1:0", **tokens) as running,
        causecast.connect(running.address, token=WRITER) as running.cc,
    ):
        table = running.cc.upload(confounded().rename(columns={"x": "=x"}), "people")
        running.study = running.cc.estimate_effect(
            table, treatment="t", outcome="y", covariates="=x"
        )
        yield running


def fetch(url, token="", form=None, opener=None, **headers):
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    request = Request(
        url, urlencode(form, True).encode() if isinstance(form, dict) else form, headers
    )
    try:
        reply = (opener or build_opener()).open(request)
    except HTTPError as refusal:
        reply = refusal
    reply.text = unescape(reply.read().decode())
    return reply


def test_a_visitor_signs_in_and_is_sent_back_only_within_the_console(site):
    browser, page = build_opener(HTTPCookieProcessor(jar := CookieJar())), f"/{site.study.name}"
    assert fetch(site.url + page).status == 401
    for wrong in ("x" * 16, "é"):
        assert (
            "does not know"
            in fetch(f"{site.url}/sign-in", form={"token": wrong}, opener=browser).text
        )
    assert not list(jar)
    reply = fetch(f"{site.url}/sign-in", form={"token": READER, "back": page}, opener=browser)
    assert site.study.verdict in reply.text
    assert READER not in reply.text
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert [cookie.has_nonstandard_attr("HttpOnly") for cookie in jar] == [True]
    elsewhere = {"token": READER, "back": site.url.removeprefix("http:") + page}
    assert fetch(f"{site.url}/sign-in", form=elsewhere, opener=browser).url == f"{site.url}/"
    assert fetch(f"{site.url}/sign-out", form={}, opener=browser).status == 401


def test_a_reader_and_another_sites_page_can_change_nothing(site):
    tables = {one.name for one in site.cc.datasets()}
    assert "Add data" in fetch(site.url, WRITER).text
    assert "Add data" not in fetch(site.url, READER).text
    assert fetch(f"{site.url}/start", READER).status == 403
    for path in ("/start", "/start/people", "/start/people/remove", "/jobs/any/cancel"):
        assert fetch(site.url + path, READER, {}).status == 403
        assert fetch(site.url + path, WRITER, {}, Origin="http://other.example").status == 403
    assert {one.name for one in site.cc.datasets()} == tables


def test_a_form_cannot_name_a_file_on_the_server(site, tmp_path):
    (file := tmp_path / "edges.csv").write_text("source,target\na,b\n")
    jobs = {job.name for job in site.cc.jobs()}
    for way in ({"edges": file}, {"remedy": f'["edges", "{file}"]'}):
        reply = fetch(
            f"{site.url}/start/people", WRITER, {"design": "forecast", "outcome": "y", **way}
        )
        assert reply.status in (400, 404)
    assert {job.name for job in site.cc.jobs()} == jobs


def test_a_study_downloads_as_a_table_and_as_its_report(site):
    page = f"{site.url}/{site.study.name}"
    assert fetch(f"{page}?download=report", READER).text == unescape(site.study.report())
    table = pd.read_csv(io.StringIO(fetch(f"{page}?download=csv", READER).text))
    assert table.shape == pd.DataFrame(site.study.saved_rows()).shape
    assert not table.astype(str).stack().str.startswith("=").any()


def test_graphs_and_other_models_are_listed_and_open_as_their_reports(site):
    site.cc.import_graph("rain -> mud", name="weather")
    site.cc.train_effect_model(confounded(), treatment="t", outcome="y", covariates="x", name="who")
    listed = fetch(site.url, READER).text
    for page, words in (("/graphs/weather", "rain -> mud"), ("/models/who", "Fifth")):
        assert f'href="{page}"' in listed
        assert words in fetch(site.url + page, READER).text
        assert len(fetch(f"{site.url}{page}?download=csv", READER).text.splitlines()) > 1


@pytest.mark.parametrize(
    ("path", "form", "status", "words"),
    [
        ("/nowhere", None, 404, "no page"),
        ("/models/absent", None, 404, "absent"),
        ("/jobs/absent", None, 404, "absent"),
        ("/start/people", {"design": "effect", "trim": "much"}, 400, "'much' is not a number"),
        ("/start/people", {"remedy": "[1"}, 400, "not understood"),
        ("/start?file=a.csv", {}, 400, "cannot be read"),
    ],
)
def test_a_wrong_request_gets_a_page_that_says_why(site, path, form, status, words):
    reply = fetch(site.url + path, WRITER, form)
    assert reply.status == status
    assert words in reply.text


@pytest.mark.parametrize("design", QUESTIONS)
def test_each_design_has_a_form(site, design):
    page = fetch(f"{site.url}/start/people?design={design}", WRITER).text
    assert {"outcome", "event"} & set(re.findall(r'name="(\w+)"', page))


def test_a_workbook_asks_which_sheet_and_is_then_read(site):
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        for sheet in ("north", "south"):
            pd.DataFrame({sheet: [1, 2], "n": [3, 4]}).to_excel(
                writer, sheet_name=sheet, index=False
            )
    asked = fetch(f"{site.url}/start?file=my+book.xlsx", WRITER, book.getvalue()).text
    assert re.findall(r'name="sheet" value="(\w+)"', asked) == ["north", "south"]
    fetch(f"{site.url}/start?file=my+book.xlsx&sheet=south", WRITER, book.getvalue())
    assert site.cc.dataset("my-book").columns == ["south", "n"]
    site.cc.delete_dataset("my-book")


def test_the_remedies_of_real_refusals_work(site):
    rows, roles = confounded(rows=600), {"treatment": "t", "outcome": "y", "covariates": "x"}
    rows.loc[::9, "x"] = -99
    with pytest.raises(Error) as refusal:
        site.cc.estimate_effect(rows, **roles)
    choices = remedies(refusal.value, ["na_values"])
    assert [one.words for one in choices] == ["In x, -99 means missing", "The values of x are real"]
    assert "na_values" not in finding(refusal.value, choices)
    assert remedies(refusal.value, FILE_KEYWORDS) == []
    kept = site.cc.estimate_effect(rows, missing="drop", **roles, **dict(choices[:1]))
    assert kept.dropped_rows == (rows.x == -99).sum()


def refusal_of(site, rows, **form):
    """The box on the page that a job's refusal ends at, and that page's address."""
    name = site.cc.upload(rows).name.partition("/")[2]
    form = {"design": "effect", "treatment": "t", "outcome": "y", **form}
    page = fetch(f"{site.url}/start/{name}", WRITER, form).url
    with pytest.raises(Error):
        site.cc.job(re.search(r"/jobs/(\w+)", page)[1]).wait()
    box = re.search(r'(?s)class="refusal".*?<section>', fetch(page, WRITER).text)[0]
    return box, f"{site.url}/start/{name}", form


def test_a_covariate_that_gives_away_the_outcome_can_be_left_out_with_a_button(site):
    rows = confounded().eval("copy = 2 * y")
    box, address, form = refusal_of(site, rows, covariates=["x", "copy"])
    remedy = re.search(r'value="(.*?)">Do not adjust for copy', box)[1]
    page = fetch(address, WRITER, form | {"remedy": remedy}).url
    assert re.findall(r"covariates=(\w+)", page) == ["x"] or "/studies/" in page
    assert "copy came before the treatment" in box


def test_a_refusal_with_no_button_shows_the_field_that_settles_it(site):
    rows = confounded().replace({"t": {0: "old", 1: "new"}})
    box, *_ = refusal_of(site, rows.astype({"t": str}), covariates="x")
    assert re.findall(r'<(?:input|select) name="(\w+)"', box) == ["treated_level"]


@pytest.mark.parametrize(
    ("period", "days_ago", "late"),
    [("1d", 2, ""), ("1d", 3, "2 days late"), ("1w", 20, ""), ("1w", 29, "3 weeks late")],
)
def test_a_feed_is_late_once_it_lacks_two_finished_periods(period, days_ago, late):
    source = {"last_period": str(date.today() - timedelta(days_ago))}
    words, is_late = feed_status({"source": source, "period": period, "timezone": ""})
    assert is_late == bool(late)
    assert words.endswith(late)


def test_the_command_opens_a_private_console_that_needs_its_link(tmp_path):
    command = [*COMMAND, "console", "--no-browser", "--home", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline().split()[-1]
            assert fetch(link.partition("/sign-in")[0]).status == 401
            assert "Add data" in fetch(link, opener=build_opener(HTTPCookieProcessor())).text
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
