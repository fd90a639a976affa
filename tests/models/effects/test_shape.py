"""The check of a textbook method's straight lines."""

import numpy as np
import pytest
from scipy.special import expit

from causecast_models.effects.sample import Sample
from causecast_models.effects.shape import shape_notes
from causecast_models.stats.design import Design

SHAPES = {
    "line": lambda x: x[0],
    "curve": lambda x: x[1] ** 2,
    "product": lambda x: x[0] * x[2],
}


def notes(of_treatment, of_outcome, rows=2_000):
    random = np.random.default_rng(0)
    x = random.normal(size=(3, rows))
    treated = random.random(rows) < expit(0.5 * SHAPES[of_treatment](x) - 0.5)
    outcome = SHAPES[of_outcome](x) + random.normal(size=rows)
    columns = np.c_[np.ones(rows), x.T, treated]
    residuals = [
        target - known @ np.linalg.lstsq(known, target)[0]
        for target, known in ((treated * 1.0, columns[:, :-1]), (outcome, columns))
    ]
    design = Design.of(("pay", "age", "size"), columns[:, :-1].T.copy())
    sample = Sample(np.arange(rows), treated, outcome, design, np.ones(rows), None)
    return shape_notes(sample, *residuals)


@pytest.mark.parametrize("rows", [2_000, 40_000])
@pytest.mark.parametrize(
    ("shape", "finding"), [("curve", "'age' acts in a curved"), ("product", "'pay' and 'size' act")]
)
def test_a_shape_that_both_share_is_named(shape, finding, rows):
    (note,) = notes(shape, shape, rows)

    assert note.reason == "MISSING_TERMS"
    assert note.message.startswith(finding)


@pytest.mark.parametrize("shapes", [("line", "line"), ("line", "curve"), ("product", "line")])
def test_a_shape_in_one_model_alone_does_no_harm(shapes):
    assert not notes(*shapes)
