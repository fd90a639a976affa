"""Studies of real tables, through a real server."""

import json

import pandas as pd
import pytest

NHEFS = (
    "sex,race,age,age^2,education,smokeintensity,smokeintensity^2,smokeyrs,smokeyrs^2,exercise,"
    "active,wt71,wt71^2"
)


@pytest.mark.parametrize("estimand", ["att", "ate"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("lalonde", ["--covariates", "age,educ,race,married,nodegree,re74,re75"]),
        ("nhefs", ["--covariates", NHEFS, "--categorical", "education,exercise,active"]),
    ],
)
def test_the_command_agrees_with_r(server, data, tmp_path, name, options, estimand):
    answers = json.loads((data / "effects" / "reference.json").read_text())[name]
    original, shuffled = data / "effects" / answers["file"], tmp_path / "shuffled.csv"
    pd.read_csv(original, dtype=str).sample(frac=1, random_state=0).to_csv(shuffled, index=False)
    roles = ["--treatment", answers["treatment"], "--outcome", answers["outcome"]]
    roles += ["--method", "matching"]
    for file in (original, shuffled):
        output = server.run("effect", file, *roles, *options, "--estimand", estimand, "--json")
        expected = answers["matching"][f"{estimand.upper()}_tol0_varcalc0"]["estimate"]
        assert json.loads(output.stdout)["estimate"] == pytest.approx(expected, rel=1e-6)
