"""R's answers: those in r_answers.csv, and those in the data folder's reference.json."""

import pandas as pd
import pytest

from tests.harness import refused
from tests.models.effects import public_tables
from tests.models.effects.studies import matched

TABLES = ("lalonde", "nhefs", "nsw_experimental", "nsw_cps", "rhc")
MATCHIT = {
    "nn_1to1": {},
    "nn_1to1_caliper_0.2sd_logit": {"caliper": 0.2, "distance": "logit"},
    "nn_1to1_caliper_0.2sd_ps": {"caliper": 0.2},
    "nn_1to1_caliper_0.05_raw": {"caliper": 0.05, "caliper_scale": "raw"},
    "nn_1to1_replace": {"replace": True, "variance": "fixed_weights", "tie_tolerance": 0},
    "nn_2to1": {"k": 2},
    "nn_1to1_exact": {"exact": ("sex",)},
}


def agrees(result, estimate, std_error):
    assert result.estimate == pytest.approx(estimate, rel=1e-6)
    assert result.std_error == pytest.approx(std_error, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "settings", "estimate", "std_error"),
    list(pd.read_csv(public_tables.ANSWERS).itertuples(index=False)),
)
def test_tables_that_a_package_ships(name, settings, estimate, std_error):
    parsers = {"k": int, "caliper": float, "replace": "True".__eq__, "exact": lambda one: (one,)}
    pairs = (setting.split("=") for setting in settings.split())
    options = {key: parsers.get(key, str)(value) for key, value in pairs}
    covariates = public_tables.COVARIATES[name]
    agrees(matched(public_tables.load(name), covariates=covariates, **options), estimate, std_error)


def has_overlap(name, estimand):
    return name != "nsw_cps" or estimand in ("att", "ato")


@pytest.mark.parametrize("name", TABLES)
def test_matching(reference, name):
    answers, frame, options = reference(name)
    for key, expected in answers["matching"].items():
        estimand, tolerance, calc = key.lower().split("_")
        chosen = options | {
            "estimand": estimand,
            "tie_tolerance": 1e-10 if tolerance == "tol0" else 1e-5 + 1e-10,
            "variance": "known_score" if calc == "varcalc0" else "known_score_robust",
        }
        for rows in (frame, frame.sample(frac=1, random_state=0)):
            agrees(matched(rows, **chosen), expected["estimate"], expected["se"])


@pytest.mark.parametrize("name", ["nhefs", "rhc"])
def test_matchit(reference, name):
    answers, frame, options = reference(name)
    entries = {
        k: v
        for k, v in answers["matchit"].items()
        if v["spec"]["order"] in ("largest", "irrelevant")
    }
    assert len(entries) >= 5
    for key, expected in entries.items():
        result = matched(
            frame, **options, **{"replace": False, "variance": "matched_sets"} | MATCHIT[key]
        )
        agrees(result, expected["att"], expected["se"])
        assert result.treated_rows - result.unmatched_rows == expected["n_treated_matched"]
        used = result.treated_rows + result.control_rows - result.unused_rows
        assert used == expected["n_treated_matched"] + expected["n_controls_matched"]
        age = next(row for row in result.balance if row.covariate == "age")
        assert age.smd_after == pytest.approx(expected["smd_after"]["age"])


@pytest.mark.parametrize("name", TABLES)
def test_weighting(reference, name):
    answers, frame, options = reference(name)
    for estimand, expected in answers["ipw"].items():
        chosen = options | {"method": "ipw", "estimand": estimand.lower()}
        if has_overlap(name, estimand.lower()):
            agrees(result := matched(frame, **chosen), expected["estimate"], expected["se"])
            agrees(
                matched(frame, **chosen, variance="fixed_weights"),
                expected["estimate"],
                expected["se_hc0"],
            )
            assert result.effective_control_rows == pytest.approx(expected["ess_control"], rel=1e-5)
        else:
            with refused("NO_OVERLAP", "'att'", "'ato'", "trim"):
                matched(frame, **chosen)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("estimand", ["att", "ate"])
@pytest.mark.parametrize(
    ("method", "entry", "variance"),
    [("aipw", "aipw", "fixed_models"), ("regression", "gformula", "fixed_covariates")],
)
def test_outcome_models(reference, name, estimand, method, entry, variance):
    answers, frame, options = reference(name)
    chosen = options | {"method": method, "estimand": estimand, "variance": variance}
    chosen["outcome_model"] = "linear"
    if has_overlap(name, estimand):
        agrees(matched(frame, **chosen), answers[entry][estimand], answers[entry][f"{estimand}_se"])
    else:
        with refused("NO_OVERLAP", "75%"):
            matched(frame, **chosen)


def test_balance_before_matching(reference):
    answers, frame, options = reference("lalonde")
    ours = {
        row.covariate.replace("=", ""): row.smd_before for row in matched(frame, **options).balance
    }
    theirs = answers["matchit"]["nn_1to1"]["smd_before"]
    assert ours == pytest.approx({name: smd for name, smd in theirs.items() if name != "distance"})
