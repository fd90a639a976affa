"""Several arms and doses, through the server."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.designs.cases import arms, doses

ROLES = {"treatment": "t", "covariates": ["x0", "x1", "x2", "x3"]}
WORDS = {"labels": {"t": "coaching", "y": "pay", "2": "weekly"}, "units": {"y": "€", "t": "hours"}}


def test_arms_are_told_in_the_callers_words_and_stored(cc):
    rows = arms.simulate(np.random.default_rng(0))
    study = cc.estimate_arms(rows, outcome="y", control=0, **ROLES, **WORDS)
    assert study.contrasts.estimate.tolist() == pytest.approx([1, 2], abs=0.3)
    assert study.verdict.startswith("Against coaching = 0, coaching = 1 is estimated to raise pay")
    assert (
        f"weekly is estimated to raise pay by {study.contrasts.estimate[1]:.2f} €" in study.report()
    )
    pd.testing.assert_frame_equal(cc.study(study.name).means, study.means)

    group = cc.estimate_arms(rows.assign(z=rows.x3**2), outcome=["y", "z"], control=0, **ROLES)
    assert (group.tests.outcome + group.tests.arm).tolist() == ["y1", "y2", "z1", "z2"]
    assert "t changed y. There is no clear sign for z." in group.report()


def test_a_curve_has_no_number_outside_its_support_and_says_where_it_peaks(cc):
    rows = doses.simulate(np.random.default_rng(0), shape="normal")
    rows["y"] -= (rows.t - 5) ** 2
    study = cc.estimate_dose_response(rows, outcome="y", doses=[3.5, 5, 6.5, 99], **ROLES, **WORDS)
    assert study.curve.estimate.notna().tolist() == [True, True, True, False]
    assert study.verdict.startswith("Raising coaching from 3.5 to 6.5 hours")
    assert study.verdict.endswith("it peaks near 5.")
    assert "pay (€)" in cc.study(study.name).report()


def test_the_commands_print_and_write_their_tables(server, tmp_path):
    arms.simulate(np.random.default_rng(0)).to_csv(file := tmp_path / "rows.csv", index=False)
    flags = "--treatment", "t", "--outcome", "y", "--covariates", "x0,x1,x2"
    assert "adjusted_p_value" in server.run("arms", file, *flags, "--control", "1").stdout
    server.run("dose-response", file, *flags, "-o", output := tmp_path / "curve.csv")
    assert pd.read_csv(output).dose.tolist() == [0, 1, 2]
