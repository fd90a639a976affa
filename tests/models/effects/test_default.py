"""The default for a yes-or-no treatment: matching on a learned score, with a learned correction."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ks_2samp

from causecast_models.sensitivity import Strength, Strengths
from tests.harness import confounded, refused
from tests.models.effects import public_tables
from tests.models.effects.studies import findings, matched, reasons, study

SHAPES = {
    "long tail": lambda u, z: (np.exp(4 + 1.5 * u), u),
    "U": lambda u, z: (45 + 12 * u, 0.7 * u**2),
    "step": lambda u, z: (u, 2.0 * (np.abs(u) > 0.8)),
    "product": lambda u, z: (u > 0, 2.0 * ((u > 0) == (z > 0))),
}


def bent(shape, seed=0, rows=2_000):
    """The effect is 0, and `x` confounds in this shape."""
    random = np.random.default_rng(seed)
    u, z, noise = random.normal(size=(3, rows))
    x, cause = SHAPES[shape](u, z)
    treated = random.random(rows) < expit(0.8 * (cause - cause.mean()) - 0.5)
    y = 1.5 * cause + (z > 0) + noise
    return pd.DataFrame({"t": treated, "y": y, "x": x, "z": z > 0, "group": "a"})


def warning(result, reason):
    (message,) = (note.message for note in result.warnings if note.reason == reason)
    return message


@pytest.mark.parametrize("shape", SHAPES)
def test_the_shape_of_the_confounding_does_not_matter(shape):
    results = [study(bent(shape, seed)) for seed in range(6)]
    statistics = np.array([one.estimate / one.std_error for one in results])

    assert abs(statistics.mean()) < 1
    assert np.abs(statistics).max() < 3
    assert max(one.std_error for one in results) < 0.1
    assert not any(one.warnings for one in results)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_named_method_says_which_covariate_it_fails_on(shape):
    result = study(bent(shape), method="entropy")

    assert result.ci_low > 0
    assert "'x'" in warning(result, "MISSING_TERMS")
    assert "Leave out method" in warning(result, "MISSING_TERMS")


def test_where_the_textbook_is_right_nothing_is_lost_and_nothing_said():
    frames = [confounded(seed, 600) for seed in range(20)]
    ours, theirs = [study(one) for one in frames], [matched(one) for one in frames]

    assert np.mean([a.std_error / b.std_error for a, b in zip(ours, theirs, strict=True)]) < 1
    assert np.mean([one.ci_low < 2 < one.ci_high for one in ours]) >= 0.9
    assert not any("MISSING_TERMS" in reasons(one) for one in theirs)


@pytest.mark.parametrize("row", [0, 1, 3])
def test_one_wild_value_of_a_covariate_does_not_throw_the_estimate(row):
    frame = confounded(rows=600)
    clean, wild = study(frame), study(frame.assign(x=frame.x.mask(frame.index == row, 1e5)))

    assert wild.estimate == pytest.approx(clean.estimate, abs=1.5 * clean.std_error)
    assert wild.std_error < 2 * clean.std_error


def test_a_count_that_acts_in_steps_keeps_its_order():
    random = np.random.default_rng(0)
    visits = random.poisson(12, 4_000)
    cause = 2.0 * np.isin(visits, (9, 13, 14))
    treated, noise = random.random(4_000) < expit(cause - 1), random.normal(size=4_000)
    frame = pd.DataFrame({"t": treated, "y": cause + noise, "x": visits})
    result = study(frame, covariates=("x",))

    assert "READ_AS_CATEGORY" in reasons(matched(frame, covariates=("x",)))
    assert (len(result.balance), reasons(result)) == (1, [])
    assert result.ci_low < 0 < result.ci_high


def test_on_nsw_and_cps_it_finds_the_experiments_answer():
    frame, options = public_tables.load("nsw_cps"), {"covariates": public_tables.NSW}
    result = study(frame, **options)

    assert 0 < result.ci_low < 1794 < result.ci_high
    with refused("NO_OVERLAP", "'att'"):
        study(frame, **options, estimand="ate")


@pytest.mark.parametrize(
    "options", [{}, {"k": 2, "exact": ("z",)}, {"replace": False, "caliper": 0.2}]
)
def test_the_matches_never_depend_on_the_outcome(options):
    frame = bent("U", rows=500)
    blind, seeing = findings(frame, outcome="", **options), findings(frame, **options)

    assert blind.parts["rows"].equals(seeing.parts["rows"])
    assert blind.parts["matches"].equals(seeing.parts["matches"])


def test_each_row_has_its_nearest_scores_for_matches():
    found = findings(frame := confounded(rows=700))
    scores, pairs = found.parts["rows"]["propensity"].to_numpy(), found.parts["matches"].to_pandas()
    controls, count = np.flatnonzero(frame.t == 0), round((frame.t == 0).sum() ** (1 / 3))

    for row, own in pairs.groupby("row").match_row:
        nearest = controls[np.argsort(np.abs(scores[controls] - scores[row - 1]))[:count]]
        assert set(nearest) <= set(own - 1)
    assert len(pairs) == pytest.approx(count * frame.t.sum(), rel=0.01)


def test_the_correction_mends_a_matching_that_leaves_differences():
    frame = confounded(rows=3_000)

    assert matched(frame, replace=False).ci_low > 2.3
    assert study(frame, replace=False).estimate == pytest.approx(2, abs=0.12)


@pytest.mark.parametrize("distance", ["score", "mahalanobis"])
def test_sampling_weights_decide_the_population(distance):
    frame = confounded(rows=2_000, slope=2).assign(w=lambda f: np.where(f.x > 0, 5, 1))
    found = findings(frame, weights="w", estimand="ate", distance=distance)
    weights, truth = (
        found.parts["rows"]["weight"].to_numpy(),
        2 + 2 * np.average(frame.x, weights=frame.w),
    )

    assert abs(found.study.estimate - truth) < 2 * found.study.std_error < (truth - 2) / 4
    assert [weights[frame.t == arm].sum() for arm in (0, 1)] == pytest.approx([2_000, 2_000])
    assert found.parts["matches"]["share"].to_numpy().sum() == pytest.approx(2_000)
    assert found.study.unmatched_rows == 0


def test_weights_are_the_same_where_the_pairs_are_too_many_to_list(monkeypatch):
    frame = confounded().assign(w=lambda f: 1 + f.index % 3)
    listed = findings(frame, weights="w", k=3)
    monkeypatch.setattr("causecast_models.effects.binary.matching.matcher.MAX_PAIRS", 10)
    unlisted = findings(frame, weights="w", k=3)

    assert "matches" not in unlisted.parts
    assert unlisted.parts["rows"]["weight"].to_numpy() == pytest.approx(
        listed.parts["rows"]["weight"].to_numpy()
    )


def test_a_treatment_given_to_whole_clusters():
    def schools(seed):
        random, school = np.random.default_rng(seed), np.arange(800) % 40
        size, level = random.normal(size=(2, 40))
        treated = random.random(40) < expit(0.5 * size)
        frame = confounded(seed, 800).assign(school=school, z=size[school], t=treated[school])
        return frame.assign(y=frame.x + frame.z + level[school] + random.normal(size=800))

    results = [study(schools(seed), cluster="school") for seed in range(25)]
    assert np.mean([one.ci_low < 0 < one.ci_high for one in results]) >= 0.88
    assert np.median([one.std_error for one in results]) < 0.5
    assert sum("POOR_BALANCE" in reasons(one) for one in results) <= 1


def test_a_region_that_a_rare_arm_may_miss_by_luck_is_warned_of_and_not_refused():
    frame = confounded(rows=1_000).assign(t=lambda f: (f.index % 18 == 0) & (f.z.abs() > 0.4))
    assert "POOR_OVERLAP" in reasons(study(frame, estimand="ate"))

    frame = confounded(rows=4_000).assign(t=lambda f: (f.index % 18 == 0) & (f.z.abs() > 0.4))
    with refused("NO_OVERLAP", "'z'"):
        study(frame, estimand="ate")


def test_a_yes_or_no_outcome_gets_risks():
    frame = bent("U", rows=4_000).assign(y=lambda f: f.y > 3.5)
    result = study(frame)

    assert result.risk_ratio.ci_low < 1 < result.risk_ratio.ci_high
    assert study(frame, method="entropy").risk_ratio.ci_low > 1.3


@pytest.mark.parametrize(("shape", "name"), [("U", "'x'"), ("product", "'x:z'")])
def test_without_an_outcome_balance_is_judged_beyond_the_means(shape, name):
    frame = bent(shape)
    textbook = study(frame, outcome="", method="entropy")

    assert max(abs(row.smd_after) for row in textbook.balance) < 1e-6
    assert name in warning(textbook, "UNEQUAL_SPREAD")
    assert not study(frame, outcome="").warnings


def test_the_gap_in_distribution_is_kolmogorov_and_smirnovs():
    found = findings(frame := confounded(), method="matching", outcome="")
    controls = frame.x[found.parts["matches"]["match_row"].to_numpy() - 1]
    gaps = {row.covariate: row.ks_after for row in found.study.balance}

    assert gaps["x"] == pytest.approx(ks_2samp(frame.x[frame.t == 1], controls).statistic)
    assert gaps["group=a"] is None


@pytest.mark.parametrize("method", ["learned", "aipw"])
def test_a_missing_twin_of_a_covariate_biases_as_much_as_its_benchmark_says(method):
    random = np.random.default_rng(0)
    x, twin, z, noise = random.normal(size=(4, 20_000))
    treated = random.random(20_000) < expit(0.5 * x + 0.5 * twin + 0.2 * z)
    frame = pd.DataFrame({"t": treated, "y": 0.4 * (x + twin + z) + noise, "x": x, "z": z})
    result = study(frame, covariates=("z", "x"), method=method, estimand="ate")
    first, second = result.benchmarks

    assert (first.covariate, second.covariate) == ("x", "z")
    assert first.outcome_gain == pytest.approx(0.16 / 1.16, rel=0.2)
    assert first.bias == pytest.approx(result.estimate, rel=0.25)
    assert first.multiple_ci < first.multiple == pytest.approx(1, abs=0.25)


def test_the_robustness_value_and_the_multiple_just_reach_the_estimate():
    strengths = Strengths(3.0, (Strength("weak", 0.1, 0.05), Strength("strong", 0.8, 0.1)))
    share, (strong, weak) = strengths.robustness_value(1.5), strengths.benchmarks(1.5, 0)

    assert 3 * np.sqrt(share**2 / (1 - share)) == pytest.approx(1.5)
    assert 3 * weak.multiple * np.sqrt(0.1 * 0.05) == pytest.approx(1.5)
    # No cause can explain more than all that is left of the outcome.
    assert 3 * np.sqrt(strong.multiple * 0.1) == pytest.approx(1.5)
