import re

import numpy as np

from benchmarks.designs.cases.discontinuities import World
from causecast import DiscontinuityStudy

ROLES = {"running": "x", "cutoff": 0}


def test_it_is_worded_stored_and_reported(cc):
    frame = World(4_000, compliance=0.7).draw(np.random.default_rng(0))
    words = {"labels": {"x": "<score>", "y": "pay", "t": "aid"}, "units": {"y": "euros"}}
    sharp = cc.estimate_discontinuity(frame, **ROLES, outcome="y", treatment=None, **words)
    assert isinstance(sharp, DiscontinuityStudy)
    assert sharp.verdict.startswith("Where <score> is near 0, being at or above that cutoff is est")
    assert sharp.ci_low < 0.7 * 0.5 < sharp.ci_high
    assert sharp.bins.rows.sum() >= sharp.sides.rows_within.sum()
    fuzzy = cc.estimate_discontinuity(
        frame, **ROLES, outcome="y", treatment="t", covariates="z", **words
    )
    assert "those for whom the cutoff decides aid, aid is estimated to raise pay" in fuzzy.verdict
    page = cc.study(fuzzy.name).report()
    assert page.count("<svg") > sharp.report().count("<svg") >= 2
    assert "<score>" not in page
    group = cc.estimate_discontinuity(frame, **ROLES, outcome=["y", "z"])
    assert "x >= 0 changed y. There is no clear sign for z." in group.verdict
    assert "<h1" in group.report()


def test_a_jump_too_weak_to_tell_anything_says_so(cc):
    frame = World(compliance=0.02).draw(np.random.default_rng(0))
    study = cc.estimate_discontinuity(frame, **ROLES, outcome="y", treatment="t")
    assert study.verdict.endswith("no clear effect on y: a change of any size fits the data.")
    assert not re.search(r"(inf|nan)%", study.report())


def test_the_command_takes_a_negative_cutoff(server, tmp_path):
    frame = World().draw(np.random.default_rng(0))
    frame.assign(x=frame.x - 2).to_csv(file := tmp_path / "scores.csv", index=False)
    flags = "--running", "x", "--cutoff", "-2", "--outcome", "y"
    printed = server.run("discontinuity", file, *flags).stdout
    assert "Where x is near -2" in printed
    assert "twice the bandwidth" in printed
