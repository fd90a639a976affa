import json

import numpy as np
import pytest

from benchmarks.designs.cases.histories import Cohort, Waiting
from benchmarks.designs.cases.instruments import linear, offer
from benchmarks.designs.cases.survival import WORLD
from causecast import InstrumentStudy, SurvivalStudy

ROLES = {"treatment": "t", "covariates": ["x0", "x1", "x2"]}
WORDS = {"labels": {"t": "the course", "y": "pay", "z0": "<the offer>"}, "units": {"y": "euros"}}


def test_an_instrument_study_is_worded_stored_and_reported(cc):
    frame = offer(np.random.default_rng(0))
    study = cc.estimate_with_instrument(frame, outcome="y", instruments="z0", **ROLES, **WORDS)
    assert isinstance(study, InstrumentStudy)
    assert study.ci_low < 1 < study.ci_high
    assert study.verdict.startswith("Among those for whom <the offer> decides the course (about ")
    assert "raise pay by" in study.verdict
    assert study.stages.first_stage[0] == pytest.approx(study.complier_share)
    assert cc.study(study.name).to_dict() == study.to_dict()
    assert "&lt;the offer&gt;" in (page := study.report())
    assert "<the offer>" not in page


def test_a_graph_finds_the_instrument_for_each_outcome(cc):
    frame = linear(np.random.default_rng(0)).assign(v=lambda f: f.x2 + f.x0)
    edges = "z0->t; t->y; t->v; t->y [dir=both]; x0->z0; x0->y; x0->v"
    group = cc.estimate_with_instrument(
        frame, treatment="t", outcome=["y", "v"], graph=f"digraph {{{edges}}}"
    )
    assert [(one.instruments, one.covariates) for one in group.studies] == [(["z0"], ["x0"])] * 2
    assert list(group.tests.adjusted_p_value < 0.05) == [True, False]


def test_a_useless_instrument_gives_no_number_and_valid_json(cc, server, tmp_path):
    linear(np.random.default_rng(0), f=0).to_csv(file := tmp_path / "weak.csv", index=False)
    roles = "--treatment", "t", "--outcome", "y", "--instruments", "z0", "--covariates", "x0"
    printed = server.run("instrument", file, *roles, "--json").stdout
    record = json.loads(printed, parse_constant=pytest.fail)
    assert (record["ci_low"], record["ci_high"]) == ("-Infinity", "Infinity")
    study = cc.study(record["name"])
    assert study.verdict.startswith("The data cannot tell how much t changes y")
    assert study.verdict in study.report()
    frame = linear(np.random.default_rng(0), f=0)
    group = cc.estimate_with_instrument(
        frame, treatment="t", outcome=["y", "x2"], instruments="z0", covariates="x0"
    )
    assert "<h1" in group.report()


def test_a_survival_study_is_worded_stored_and_reported(cc, server, tmp_path):
    WORLD.draw(np.random.default_rng(0), 3_000).to_csv(file := tmp_path / "t.csv", index=False)
    roles = {"time": "time", "event": "event", "horizon": 10, "units": {"time": "months"}}
    study = cc.estimate_survival(file, level=0.9, labels={"event": "relapse"}, **roles, **ROLES)
    assert isinstance(study, SurvivalStudy)
    for words in ("lower the chance of relapse", "by 10 months", "90% interval"):
        assert words in study.verdict
    assert study.curve.estimate.iloc[-1] == pytest.approx(study.treated_risk - study.control_risk)
    assert study.restricted_mean.ci_low > 0
    assert cc.study(study.name).report().count("<svg") >= 2

    flags = [
        "--treatment",
        "t",
        "--time",
        "time",
        "--event",
        "event",
        "--horizon",
        "10",
        "--covariates",
        "x0,x1,x2",
    ]
    printed = server.run("survival", file, *flags).stdout
    assert f"The risk difference is {study.estimate:.5g}" in printed


def test_competing_events_and_late_starts_are_worded_and_reported(cc):
    roles = {"treatment": "t", "time": "time", "event": "event", "horizon": 10, "method": "ipw"}
    frame = Cohort(competing=0.05).draw(np.random.default_rng(0), 3_000)
    frame["event"] = frame.event.map({0: "alive", 1: "relapse", 2: "death"})
    levels = {"event_level": "relapse", "censored_level": "alive"}
    study = cc.estimate_survival(frame, covariates=["x0", "x1"], **roles, **levels)
    assert "lower the chance of event = relapse" in study.verdict
    assert study.verdict.endswith("which is a clear difference.")
    assert study.competing.ci_low > 0
    assert "Had a competing event" in cc.study(study.name).report()
    frame = Waiting().draw(np.random.default_rng(0))
    study = cc.estimate_survival(frame, covariates="x0", entry="start", unit="id", **roles)
    assert "starting t, against never doing so, has no clear effect" in study.verdict
    assert "could reliably detect" in study.verdict
    assert "emulated trials" in study.report()
