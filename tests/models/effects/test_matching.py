"""Every way of matching, against comparing every row with every other."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from tests.harness import confounded, refused
from tests.models.effects.studies import findings, matched, reasons, study


def coarse(seed, rows=90):
    """Few distinct rows, so that ties are everywhere."""
    return confounded(seed, rows).assign(x=lambda f: f.x.round(), z=lambda f: (f.z > 0) * 1.0)


def distances(frame, scores, options):
    """Squared, [row, row], and infinite where a match is not allowed."""
    gaps = np.abs(scores[:, None] - scores) / scores.std(ddof=1)
    squares = gaps**2
    if options["distance"] == "mahalanobis":
        x = pd.get_dummies(frame[["x", "z", "group"]], drop_first=True).astype(float)
        within = x - x.groupby(frame.t).transform("mean")
        squares = (
            cdist(x, x, "mahalanobis", VI=np.linalg.inv(within.T @ within / (len(x) - 2))) ** 2
        )
    allowed = (frame.t.to_numpy()[:, None] != frame.t.to_numpy()) & (
        gaps <= (options["caliper"] or np.inf)
    )
    for name in options["exact"]:
        allowed &= frame[name].to_numpy()[:, None] == frame[name].to_numpy()
    return np.where(allowed, squares, np.inf)


designs = st.fixed_dictionaries(
    {
        "k": st.integers(1, 3),
        "distance": st.sampled_from(["score", "mahalanobis"]),
        "caliper": st.sampled_from([None, 0.4]),
        "exact": st.sampled_from([(), ("group",), ("group", "z")]),
    }
)


@given(st.integers(0, 20), st.booleans(), st.sampled_from(["att", "atc", "ate"]), designs)
def test_with_replacement(seed, has_ties, estimand, options):
    frame = (
        coarse(seed, 150) if has_ties else confounded(seed, 150).assign(z=lambda f: (f.z > 0) * 1.0)
    )
    found = findings(frame, method="matching", estimand=estimand, **options)
    squares = distances(frame, found.parts["rows"]["propensity"].to_numpy(), options)
    reach = np.sort(squares, axis=1)[:, options["k"] - 1, None]
    chosen = np.isfinite(squares) & (squares <= reach + 1e-10)
    is_target = {"att": frame.t == 1, "atc": frame.t == 0, "ate": frame.t >= 0}[estimand].to_numpy()
    chosen &= is_target[:, None]
    has_match = chosen.any(axis=1)
    shares = chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1)

    effects = (2 * frame.t - 1) * (frame.y - shares @ frame.y)
    assert found.study.estimate == pytest.approx(effects[has_match].mean())
    assert found.study.unmatched_rows == np.sum(is_target & ~has_match)
    assert ("ESTIMAND_CHANGED" in reasons(found.study)) == bool(found.study.unmatched_rows)
    assert found.parts["rows"]["weight"].to_numpy() == pytest.approx(has_match + shares.sum(axis=0))
    pairs, listed = found.parts["matches"].to_pandas(), np.zeros_like(shares)
    listed[pairs.row - 1, pairs.match_row - 1] = pairs.share
    np.testing.assert_allclose(listed, shares)


@given(st.integers(0, 20), designs)
def test_without_replacement(seed, options):
    frame = confounded(seed, 150).assign(z=lambda f: (f.z > 0) * 1.0)
    found = findings(frame, method="matching", replace=False, **options)
    scores = found.parts["rows"]["propensity"].to_numpy()
    squares, sets = distances(frame, scores, options), {}
    for _ in range(options["k"]):
        for row in (row for row in np.argsort(-scores) if frame.t[row]):
            if np.isfinite(squares[row, best := squares[row].argmin()]):
                sets.setdefault(row, []).append(best)
                squares[:, best] = np.inf
    expected = np.mean([frame.y[row] - frame.y[matches].mean() for row, matches in sets.items()])
    assert found.study.estimate == pytest.approx(expected)


@pytest.mark.parametrize("distance", ["score", "mahalanobis"])
def test_without_replacement_identical_rows_share_their_weight(distance):
    frame = coarse(0, 300)
    found = findings(frame, replace=False, distance=distance)
    weights = (
        frame.assign(weight=found.parts["rows"]["weight"].to_numpy())
        .groupby(["t", "x", "z", "group"])
        .weight
    )
    assert (weights.max() - weights.min()).max() < 1e-12
    assert weights.max()[0].between(0.01, 0.99).sum() > 0
    assert found.parts["matches"]["match_row"].to_pandas().is_unique


@pytest.mark.parametrize("replace", [True, False])
def test_the_outcome_changes_no_weight(replace):
    frame = coarse(1, 300)
    blind, seeing = findings(frame, outcome="", replace=replace), findings(frame, replace=replace)
    assert blind.study.estimate is None
    assert blind.parts["rows"].equals(seeing.parts["rows"])
    assert blind.study.balance == seeing.study.balance


def test_bias_correction_is_exact_for_a_linear_outcome():
    frame = confounded().assign(y=lambda f: 3 * f.x - f.z + 2 * f.t)
    assert matched(frame, distance="mahalanobis").estimate != pytest.approx(2, abs=0.05)
    for estimand in ("att", "ate", "atc"):
        corrected = matched(frame, distance="mahalanobis", bias_correction=True, estimand=estimand)
        assert corrected.estimate == pytest.approx(2)


def test_balance_after_matching_is_that_of_the_matched_rows():
    frame = confounded().assign(copy=lambda f: f.x)
    result = matched(frame, outcome="copy", baseline=("x",))
    x = next(row for row in result.balance if row.covariate == "x")
    assert x.treated_after - x.control_after == pytest.approx(result.estimate)
    assert x.smd_after == pytest.approx(result.estimate / frame.x[frame.t == 1].std())


def test_a_caliper_that_leaves_nothing_is_refused():
    with refused("NO_OVERLAP", "caliper"):
        study(confounded(), caliper=1e-9)


def for_matchit():
    random = np.random.default_rng(0)
    x, z, noise = random.normal(size=(3, 400)) * [[1], [3], [1]]
    t = 1 * (random.logistic(size=400) < x - 1)
    return pd.DataFrame({"x": x, "z": z, "t": t, "y": t + x + z + noise})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"distance": "mahalanobis", "replace": False, "order": "data"}, 1.022421933),
        ({"calipers": {"z": 0.2}, "caliper_scale": "raw", "replace": False}, 1.28306132),
        ({"calipers": {"x": 0.25, "z": 0.1}}, 0.9346920912),
        ({"replace": False, "order": "data"}, 1.124096068),
    ],
)
def test_calipers_on_covariates_and_data_order_give_matchits_figures(options, expected):
    found = matched(for_matchit(), covariates=("x", "z"), **options)
    assert found.estimate == pytest.approx(expected, rel=1e-6)
