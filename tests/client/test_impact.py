"""Impact studies through the server, the command line and the report."""

import json

import pandas as pd
import pytest

from benchmarks.impact_worlds import cross_sections, panel, series
from causecast_models.simulation.panels import level_panel, shops
from tests.harness import refused
from tests.models.effects.panel.impacts import ROLES, impact_of

SHOPS = {"unit": "shop", "time": "month", "treatment": "refitted", "outcome": "sales"}


def test_the_service_gives_the_librarys_answer_and_keeps_it(cc):
    options = {**SHOPS, "cluster": "town", "controls": "not_yet", "level": 0.9}
    impact = cc.estimate_impact(shops(), covariates="floor_area", **options)
    expected = impact_of(shops(), covariates=("floor_area",), **options)
    assert (impact.ci_low, impact.ci_high) == pytest.approx((expected.ci_low, expected.ci_high))
    assert impact.by_cohort.cohort.tolist() == ["2023-09-01", "2024-01-01", "2024-05-01"]
    assert impact.path.cumulative.iloc[-1] == pytest.approx(impact.total["estimate"])
    assert "90% interval" in repr(impact)

    assert cc.study(impact.name).to_dict() == impact.to_dict()
    assert impact.name in [study.name for study in cc.studies()]
    cc.delete_study(impact.name)
    with refused("STUDY_NOT_FOUND"):
        cc.study(impact.name)


def test_the_command_reads_a_file_and_writes_a_report(server, tmp_path):
    level_panel([10], effect=6).rows.to_csv(file := tmp_path / "panel.csv", index=False)
    flags = [part for role, name in ROLES.items() for part in (f"--{role}", name)]
    printed = server.run("impact", file, *flags, "--report", tmp_path / "page.html").stdout
    assert "treated raised y" in printed
    assert "synthetic difference in differences" in printed
    assert (tmp_path / "page.html").read_text().count("<svg") >= 5
    record = json.loads(server.run("impact", file, *flags, "--method", "did", "--json").stdout)
    assert (record["method"], record["inference"]) == ("did", "placebo")


def test_a_failed_check_takes_the_cause_out_of_the_verdict(cc):
    rows = level_panel([10] * 30, drift=0.3).rows.rename(columns={"y": "<b>y"})
    impact = cc.estimate_impact(rows, **ROLES | {"outcome": "<b>y"})
    assert "may not be its effect" in impact.verdict
    assert "<b>y" not in impact.report()
    assert "&lt;b&gt;y was higher" in impact._repr_html_()


def test_one_series_is_told_in_its_own_periods_and_in_percent(cc):
    rows = series(0, correlation=0, controls=1)[0].assign(y=lambda r: r.y * (1 + r.treated / 5))
    impact = cc.estimate_impact(
        rows, time="time", treatment="treated", outcome="y", covariates="x0"
    )
    assert "a month (95% interval" in impact.verdict
    assert f"{100 * impact.lift['estimate']:+.1f}%" in impact.verdict
    assert "made-up starts" in impact.report()


def test_a_null_result_says_what_could_have_been_detected(cc):
    impact = cc.estimate_impact(level_panel([10] * 30, effect=0).rows, **ROLES)
    assert f"only an effect of {impact.detectable_effect:.2f} or more" in impact.verdict


def test_staggered_starts_are_drawn_by_time_since_the_start(cc):
    page = cc.estimate_impact(shops(), **SHOPS).report()
    assert "lined up by their starts" in page
    assert page.count("Months since treatment began") >= 2


def test_groups_and_amounts_have_verdicts_and_reports(cc):
    roles = {name: column for name, column in ROLES.items() if name != "unit"}
    rows = cross_sections(0, 1, 1, periods=2)[0]
    groups = cc.estimate_impact(rows, group="unit", scale="additive", **roles)
    assert "takes the rows as independent" in groups.report()
    for amount in ("dose", "price"):
        impact = cc.estimate_impact(panel(0, 30, amount=amount)[0], **ROLES)
        assert "each unit more of treated raised y" in impact.verdict
        assert "<svg" in impact.report()


def test_an_experiment_is_planned_from_the_command_line(server, tmp_path):
    shops().query("month < '2023-09'").to_csv(file := tmp_path / "past.csv", index=False)
    flags = ["--unit", "shop", "--time", "month", "--outcome", "sales", "--periods", "2"]
    printed = server.run("plan-impact", file, *flags, "--treated-units", "20").stdout
    assert "2 months, with 20 of 80 units treated, has an 80% chance" in printed


def test_a_forecaster_answers_from_its_log_and_names_its_version(cc, town, served):
    events = town.events[town.events.date < town.date(45)].query("event_type == 'unrest'")
    bans = pd.DataFrame({"treatment": "ban", "location": town.places[:3], "start": town.date(30)})
    model = cc.train_forecaster(
        events, outcome="unrest", name="banned", interventions=bans.assign(end=None)
    )
    impact = model.impact("ban", level=0.8)
    assert (impact.model, impact.version, impact.method) == ("models/banned", 1, "counts")
    assert (impact.outcome, impact.level) == ("unrest", 0.8)
    assert impact.ci_low < impact.estimate < impact.ci_high
    with refused("UNKNOWN_EVENT_TYPE", "dialogue"):
        served.impact("dialog")
    with refused("TREATMENT_REACTS", "Use effects()"):
        served.impact("dialogue")
