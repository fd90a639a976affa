import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from benchmarks.designs.cases.discontinuities import COVERAGE, World, fit
from causecast_models.effects.discontinuity.local import neighbour_residuals
from tests.harness import refused, table
from tests.models.effects.studies import reasons

SENATE = {
    "default": {},
    "masspoints_off": {"mass_points": "off"},
    "fixed_bandwidth": {"bandwidth": 10},
    "fixed_bandwidth_hc1": {"bandwidth": 10, "variance": "hc1"},
    "uniform": {"kernel": "uniform"},
    "quadratic": {"degree": 2},
    "coverage_optimal": {"bandwidth_rule": "cerrd"},
    "two_bandwidths": {"bandwidth_rule": "msetwo"},
    "covariates": {"covariates": ("class", "termshouse", "termssenate")},
    "clustered": {"cluster": "state"},
}


def draw(rows=2_000, **world):
    return World(rows, **world).draw(np.random.default_rng(0))


def study(frame, **options):
    return fit(table(frame), **options)


def figures(found):
    return [found.estimate, found.std_error, found.ci_low, found.ci_high]


@pytest.mark.parametrize("case", SENATE)
def test_the_senate_agrees_with_rdrobust(data, case):
    answers = json.loads((data / "designs" / "reference.json").read_text())
    theirs = answers["regression_discontinuity"]["answers"][case]
    rows = pd.read_csv(data / "designs" / "senate.csv")
    found = study(rows, running="margin", outcome="vote", **SENATE[case])
    ours = {
        "estimate": found.estimate,
        "se": found.std_error,
        "robust_ci": [found.ci_low, found.ci_high],
        "robust_p": found.p_value,
        "h": [side.bandwidth for side in found.sides],
        "b": [side.bias_bandwidth for side in found.sides],
        "n_within_h": [side.rows_within for side in found.sides],
    }
    for name, value in ours.items():
        assert value == pytest.approx(theirs[name], abs=1e-8 if "fixed" in case else 1e-5)
    assert reasons(found) == ["ROWS_DROPPED"]


def test_a_fuzzy_study_agrees_with_rdrobust():
    """The figures are rdrobust 2.1.1's on this table."""
    found = study(draw(compliance=0.6), treatment="t")
    assert [found.estimate, found.ci_low, found.ci_high] == pytest.approx(
        [0.3408371886, -0.0976266746, 0.6386816334], abs=1e-6
    )


def test_a_given_bandwidth_gives_the_weighted_regressions():
    frame = draw(compliance=0.6).assign(above=lambda f: 1 * (f.x >= 0), w=lambda f: np.exp(f.z / 3))
    near = frame[frame.x.abs() < 0.4]

    def jump(formula):
        return smf.wls(formula, near, weights=near.w * (0.4 - near.x.abs())).fit().params.above

    given = {"bandwidth": 0.4, "weights": "w"}
    sharp = study(frame, **given)
    assert sharp.estimate == pytest.approx(jump("y ~ above * x"))
    assert sharp.sides[1].at_cutoff - sharp.sides[0].at_cutoff == pytest.approx(sharp.estimate)
    assert sharp.bias_corrected == pytest.approx(jump("y ~ above * (x + I(x**2))"))
    fuzzy = study(frame, treatment="t", covariates=("z",), **given)
    assert fuzzy.estimate == pytest.approx(jump("y ~ above * x + z") / jump("t ~ above * x + z"))
    assert fuzzy.balance[0].estimate == pytest.approx(jump("z ~ above * x"))


def test_neighbours_are_the_nearest_three_and_their_ties():
    random = np.random.default_rng(0)
    points, values = np.sort(random.integers(60, size=80)) / 10, random.normal(size=80)
    for row, ours in enumerate(neighbour_residuals(points, values[None])[0]):
        gaps = np.delete(abs(points - points[row]), row)
        near = np.delete(values, row)[gaps <= np.sort(gaps)[2] + 1e-9]
        assert ours == pytest.approx((values[row] - near.mean()) / np.sqrt(1 + 1 / len(near)))


def test_order_units_and_the_treated_side_change_nothing():
    frame = draw(step=0.02)
    other = frame.sample(frac=1, random_state=0).assign(x=lambda f: np.rint(50 * f.x) + 70)
    assert figures(study(other, cutoff=70)) == pytest.approx(figures(study(frame)), rel=1e-6)
    below = study(frame.assign(t=frame.x < 0), treatment="t")
    assert below.estimate == pytest.approx(-study(frame).estimate)
    bins = pd.DataFrame(study(other, cutoff=70).bins)
    width = np.diff(bins.running)
    assert width == pytest.approx(width[0])
    for one in bins.itertuples():
        own = other.y[(other.x - one.running).abs() < width[0] / 2]
        assert (one.rows, one.outcome) == (len(own), pytest.approx(own.mean(), nan_ok=True))


@pytest.mark.parametrize("step", [0, 0.02])
def test_heaping_is_found(step):
    assert not study(draw(5_000, step=step)).warnings
    assert reasons(study(draw(5_000, step=step, gaming=0.3))) == ["HEAPING"]


def test_doubts_are_named():
    frame = draw()
    later = frame.assign(z=frame.z + frame.t)
    assert reasons(study(later, covariates=("z",))) == ["COVARIATE_JUMPS"]
    assert reasons(study(draw(compliance=0.05), treatment="t")) == ["WEAK_JUMP"]
    assert reasons(study(draw(step=0.1))) == ["FEW_VALUES"]
    assert reasons(study(frame[frame.x.abs() > 0.3], bandwidth=0.5)) == ["FEW_VALUES"]
    assert reasons(study(frame, bandwidth=0.02)) == ["FEW_EFFECTIVE_ROWS"]
    assert reasons(study(frame.assign(y=frame.z > 2.3))) == ["FEW_EVENTS"]


def test_a_weak_jump_s_interval_ends_where_the_robust_test_rejects():
    """If the effect is b, the outcome less b times the treatment has no jump."""
    frame, fixed = draw(compliance=0.3), {"bandwidth": 0.25, "level": 0.7}
    found = study(frame, treatment="t", **fixed)
    assert reasons(found) == ["WEAK_JUMP"]
    for limit in (found.ci_low, found.ci_high):
        sharp = study(frame.assign(y=frame.y - limit * frame.t), **fixed)
        assert sharp.p_value == pytest.approx(0.3, rel=1e-3)
    assert study(draw(compliance=0.05), treatment="t").ci_high == np.inf


def test_refusals_name_their_cause():
    frame = draw(500)
    for reason, word, changed, options in [
        ("INVALID_OPTION", "cutoff", frame, {"cutoff": None}),
        ("INVALID_OPTION", "needs bandwidth", frame, {"bias_bandwidth": 1}),
        ("TOO_FEW_ROWS", "at or above 5 in 0 rows", frame, {"cutoff": 5}),
        ("TOO_FEW_ROWS", "Widen", frame, {"bandwidth": 1e-3}),
        ("TOO_FEW_CLUSTERS", "clusters", frame.assign(site=frame.index % 3), {}),
        ("NOT_A_NUMBER", "dates", frame.assign(x=pd.to_datetime(frame.x, unit="D")), {}),
        ("NO_VARIATION", "'y'", frame.assign(y=frame.t), {}),
        (
            "IRRELEVANT_INSTRUMENT",
            "not change",
            frame.assign(t=frame.x > 0.8),
            {"treatment": "t", "bandwidth": 0.3},
        ),
    ]:
        with refused(reason, word):
            study(changed, **options)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["sharp", "fuzzy"])
def test_coverage(case):
    runs = [COVERAGE[case](np.random.default_rng(seed)) for seed in range(300)]
    assert 0.91 <= pd.DataFrame(runs).covered.mean() <= 0.985


def test_blocks_change_nothing(monkeypatch):
    frame = draw(compliance=0.6, step=0.002)
    whole = figures(study(frame, treatment="t"))
    monkeypatch.setattr("causecast_models.effects.discontinuity.local.BLOCK", 16)
    assert figures(study(frame, treatment="t")) == pytest.approx(whole, rel=1e-8)
