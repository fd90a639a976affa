import re

import pytest

import causecast
from tests.harness import run


@pytest.mark.slow
def test_the_demo_recovers_its_own_truth(tmp_path):
    output = run("demo", "--save", tmp_path / "files").stdout
    for treatment in ("crackdown", "dialogue", "rumour"):
        row = re.search(rf"^{treatment} +(-?\d.*)", output, re.MULTILINE)[1]
        naive, estimated, _, _, true = map(float, row.split())
        assert abs(estimated - true) < 0.02 < 0.1 < abs(naive - true)
    plan = re.search(r"^Two weeks.*\n.*\n(.*)", output, re.MULTILINE)[1]
    _, low, high, true = map(float, plan.split())
    assert low < true < high < 0
    assert "riskiest places" in output
    assert "smd_after" in output
    assert len(list((tmp_path / "files").glob("*.csv"))) == 6
    assert output.endswith(f"causecast console --home {tmp_path / 'files' / 'home'}\n")
    with causecast.connect(home=tmp_path / "files" / "home") as cc:
        assert len(cc.forecaster("city").to_dict()["positions"]) == 25
    assert not (tmp_path / "home").exists()
