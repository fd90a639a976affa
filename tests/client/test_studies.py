"""What studies of every design share: several outcomes, captions and storage."""

import json

import numpy as np
import pytest

from causecast import StudyGroup
from causecast.results.study import Study
from causecast.v1 import effects_pb2 as pb
from tests.harness import confounded, refused

ROLES = {"treatment": "t", "covariates": ["x", "z"]}


@pytest.fixture(scope="module")
def rows():
    noise = np.random.default_rng(1).normal(size=(2, 400))
    return confounded().assign(a=noise[0], b=noise[1])


def test_several_outcomes_get_holms_p_values_and_are_stored_as_one(cc, rows):
    words = {"labels": {"t": "coaching", "y": "pay"}, "units": {"y": "euros"}}
    group = cc.estimate_effect(rows, outcome=["a", "y", "b"], **ROLES, **words)
    alone = cc.estimate_effect(rows, outcome="y", **ROLES)
    assert group["y"].estimate == alone.estimate
    tests = group.tests.sort_values("p_value")
    holm = np.minimum(np.maximum.accumulate(tests.p_value * [3, 2, 1]), 1)
    assert tests.adjusted_p_value.tolist() == pytest.approx(holm.tolist())
    assert "coaching changed pay. There is no clear sign for a and b." in group.verdict
    assert f"raise pay by {alone.estimate:.2f} euros" in group.report()
    with refused("NO_ROWS"):
        group["y"].rows()

    assert cc.study(group.name).to_dict() == group.to_dict()
    assert [type(study) for study in cc.studies()[-2:]] == [StudyGroup, Study]
    cc.delete_study(group.name)
    assert group.name not in [study.name for study in cc.studies()]


def test_a_list_of_one_outcome_is_still_a_group(cc, rows):
    assert len(cc.estimate_effect(rows, outcome=["y"], **ROLES)) == 1
    with refused("INVALID_OPTION", "one or the other"):
        cc.estimate_effect(rows, outcome="y", outcomes=["a"], **ROLES)


def test_the_command_takes_several_outcomes(server, rows, tmp_path):
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    flags = "--treatment", "t", "--covariates", "x", "--outcomes", "y,a", "--labels", "y=pay"
    record = json.loads(server.run("effect", file, *flags, "--json").stdout)
    assert [test["outcome"] for test in record["tests"]] == ["y", "a"]
    assert "t changed pay" in server.run("studies", "show", record["name"]).stdout


def test_a_verdict_keeps_the_sign_of_a_limit_near_zero():
    figures = {"estimate": 1_969, "std_error": 1_030, "ci_low": -49, "ci_high": 3_987}
    message = pb.Study(treatment="t", outcome="y", estimand="att", level=0.95, **figures)
    assert "anything from -50 to 4,000" in Study(None, message).verdict
