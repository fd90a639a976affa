"""What the audit finds, and what it must leave alone."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.untidy import tables
from causecast_models.tables.audit import TableOptions, audit_table
from causecast_models.tables.audit.survey import survey
from tests.harness import confounded, refused, table

RANDOM = np.random.default_rng(0)
AGES = RANDOM.normal(50, 10, 600).round()


def audit(frame, roles=True, unused=(), **options):
    roles = {"treatment": "t", "outcome": "y"} if roles else {}
    columns = [name for name in frame if name not in (*roles.values(), *unused)]
    return audit_table(table(frame), TableOptions(**options), columns, **roles)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (AGES, [9999]),
        (AGES, [-1] * 20),
        (AGES, [-9, -9, 998, 999]),
        (AGES, [5000] * 5),
        (AGES / 2, [99.9] * 10),
        (RANDOM.integers(1, 6, 600), [8, 9] * 10),
        (RANDOM.integers(0, 2, 600), [9] * 10),
        (RANDOM.lognormal(10, 1, 600).round(-3), [-99] * 50),
        (RANDOM.lognormal(10, 1, 600).round(), [9999] * 90),
        (np.arange(600) % 5 + 1, [8] * 40),
    ],
)
def test_codes_are_named(values, codes):
    frame = pd.DataFrame({"v": np.r_[values, codes]})
    spelled = ", ".join(f"{code:g}" for code in sorted(set(codes)))
    with refused("MISSING_CODES", f"{{'v': [{spelled}]}}"):
        audit(frame, roles=False)
    settled = audit(frame, roles=False, na_values={"v": spelled.split(", ")}, missing="drop")
    assert len(settled.table) == 600


@pytest.mark.parametrize("codes", [[-99] * 5, [9999] * 30])
def test_codes_that_hardly_move_the_answer_are_only_reported(codes):
    incomes = np.random.default_rng(0).lognormal(10, 1, 600).round()
    (note,) = audit(pd.DataFrame({"v": np.r_[incomes, codes]}), roles=False).notes
    assert note.reason == "MISSING_CODES"
    assert f"na_values={{'v': [{codes[0]}]}}" in note.message


def confounded_by(values, acts, seed):
    """A study in which `v` confounds through `acts`, and `size` is a noisy sign of it."""
    random, acts = np.random.default_rng(seed), (acts - acts.mean()) / acts.std()
    size, chance, noise = random.normal(size=(3, len(values)))
    treated = 0.7 * acts + chance > 0
    return pd.DataFrame({"v": values, "size": acts + size, "t": treated, "y": 2 * acts + noise})


@pytest.mark.parametrize("shape", [np.asarray, np.log1p, np.sqrt])
@pytest.mark.parametrize(
    ("levels", "shares"),
    [
        ([3, 4, 5, 6, 8], [4, 204, 3, 84, 103]),
        ([0, 1, 2, 3, 4, 5, 7, 8], [3857, 98, 489, 333, 13, 6, 9, 6]),
        ([0, 9, 19, 99], [4, 3, 2, 1]),
    ],
    ids=["cylinders", "a count", "prices"],
)
def test_real_values_that_are_spelled_like_codes_are_answered(levels, shares, shape):
    for seed in range(5):
        values = np.random.default_rng(seed).choice(levels, 2_000, p=np.divide(shares, sum(shares)))
        frame = confounded_by(values, shape(values), seed + 10)
        for part in (frame, frame.drop(columns="size")):
            assert len(audit(part).rows) == 2_000
        assert len(audit(frame, roles=False).rows) == 2_000


def test_a_code_in_many_columns_of_a_row_does_not_vouch_for_itself():
    random = np.random.default_rng(0)
    mood = random.normal(size=(1_000, 1))
    answers = (3 + mood + random.normal(size=(1_000, 3))).round().clip(1, 5)
    answers[:60] = 9
    with refused("MISSING_CODES", "{'a': [9], 'b': [9], 'c': [9]}"):
        audit(pd.DataFrame(answers, columns=list("abc")), roles=False)


def test_a_covariate_s_code_is_refused_only_where_it_confounds():
    ages = np.random.default_rng(0).normal(50, 10, 2_000).round()
    coded = np.where(np.arange(2_000) < 100, 999, ages)
    with refused("MISSING_CODES"):
        audit(confounded_by(coded, ages, 1))
    incomes = np.random.default_rng(0).lognormal(10, 0.5, 2_000).round()
    with refused("MISSING_CODES"):
        audit(confounded_by(np.where(np.arange(2_000) < 5, -99, incomes), incomes, 1))
    notes = audit(confounded(rows=2_000).assign(v=coded)).notes
    assert [note.reason for note in notes] == ["MISSING_CODES"]


def schools(seed):
    random = np.random.default_rng(seed)
    school, quality = np.arange(3_000) % 60, np.sort(random.normal(size=60))
    x, noise = random.normal(size=(2, 3_000))
    return random, school, pd.DataFrame({"x": x, "y": x + quality[school] + noise})


@pytest.mark.parametrize("seed", range(3))
def test_a_trial_by_schools_is_clustered_on_them_and_not_on_next_year_s(seed):
    random, school, frame = schools(seed)
    frame["t"] = random.permutation(60)[school] < 30
    later = np.where(random.random(3_000) < 0.1, random.integers(60, size=3_000), school) // 2
    frame = frame.assign(school=[f"s{one}" for one in school], later=[f"m{one}" for one in later])
    assert audit(frame, unused=["school", "later"]).cluster == "school"
    assert audit(frame.drop(columns="school"), unused=["later"]).clusters is None


def test_a_column_that_the_treatment_sorts_rows_into_is_only_reported():
    random, _, frame = schools(0)
    frame["t"] = random.random(3_000) < 0.5
    ranks = (frame.t + (frame.y - frame.x) / 2 + random.normal(size=3_000)).rank(pct=True)
    found = audit(frame.assign(later=[f"s{int(one * 59)}" for one in ranks]), unused=["later"])
    assert found.clusters is None
    assert [note.reason for note in found.notes] == ["MAY_BE_CLUSTERED"]
    assert "cluster='later'" in found.notes[0].message


def test_a_panel_s_units_are_clusters_though_nothing_about_them_is_fixed():
    random, school, frame = schools(0)
    frame["t"] = random.normal(size=60)[school] + random.normal(size=3_000) > 0
    frame = frame.assign(school=[f"s{one}" for one in school], year=np.arange(3_000) // 60)
    assert audit(frame, unused=["school", "year"]).cluster == "school"


@pytest.mark.parametrize("seed", range(5))
def test_an_amount_with_many_values_may_act_along_any_curve(seed):
    wages = np.random.default_rng(seed).lognormal(5, 0.7, 3_000).round()
    assert audit(confounded_by(wages, np.sin(3 * np.log(wages)), seed + 10)).notes == ()


def test_a_second_code_is_still_named_after_the_first():
    frame = pd.DataFrame({"v": np.r_[AGES, [999, -99] * 5]})
    options = {"na_values": {"v": ["999"]}, "missing": "drop"}
    with refused("MISSING_CODES", "[999, -99]", "numeric=['v']"):
        audit(frame, roles=False, **options)
    assert len(audit(frame, roles=False, numeric=("v",), **options).table) == 605


@pytest.mark.parametrize("kind", tables.CLEAN)
def test_clean_tables_pass_without_a_word(kind):
    for seed in range(5):
        assert audit(kind(np.random.default_rng(seed))).notes == ()


@pytest.mark.parametrize(
    "copy",
    [
        lambda f: (100 * f.y).round(),
        lambda f: np.exp(-f.y),
        lambda f: f.y.round(),
        lambda f: np.where(f.y > 1, "high", "low"),
        lambda f: pd.qcut(f.y, 4, ["poor", "fair", "good", "excellent"]).astype(str),
        lambda f: f.y + 3 * f.z,
    ],
)
def test_a_form_of_the_outcome_is_named(copy):
    frame = confounded().assign(other=copy)
    with refused("OUTCOME_AS_COVARIATE", "'other'", "baseline="):
        audit(frame)
    assert audit(frame, baseline=("other", "z")).notes == ()


def test_a_smooth_curve_stays_an_amount():
    frame = confounded(rows=600).assign(age=AGES)
    bend = (AGES - 50) ** 2 / 100
    frame = frame.assign(t=RANDOM.random(600) < bend / (1 + bend), y=frame.y + 3 * bend)
    assert audit(frame).categorical == audit(frame, roles=False).categorical == ()


def test_too_many_codes_to_adjust_for_are_refused():
    site, levels = np.arange(900) % 150, RANDOM.normal(size=150)
    treated, y = (levels[site] + RANDOM.normal(size=900) for _ in range(2))
    with refused("MAY_BE_CATEGORIES", "categorical=['site']", "numeric=['site']"):
        audit(pd.DataFrame({"site": site, "t": treated > 0, "y": y}))


def test_a_patient_s_baseline_count_is_no_id_though_it_sets_patients_apart():
    random, patient = np.random.default_rng(0), np.arange(240) % 60
    baseline, level = random.lognormal(3, 0.8, 60).round(), random.normal(size=60)
    treated, y = (level[patient] + random.normal(size=240) for _ in range(2))
    frame = pd.DataFrame({"baseline": baseline[patient], "t": treated > 0, "y": y})
    assert audit(frame).categorical == ()


@pytest.mark.parametrize(("rows", "copies"), [(200, 8), (15_000, 2)])
@pytest.mark.parametrize("is_discrete", [False, True])
def test_a_graph_s_copied_rows_are_clusters(rows, copies, is_discrete):
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(rows, 6))).add_prefix("x")
    frame = (frame > 0) * 1 if is_discrete else frame
    assert audit(frame, roles=False).clusters is None
    clusters = audit(frame.loc[frame.index.repeat(copies)], roles=False).clusters
    assert (np.bincount(clusters) == copies).all()


@pytest.mark.parametrize("kind", ["top code", "odd values"])
def test_a_graph_s_heaped_amount_is_no_id(kind):
    random = np.random.default_rng(3)
    size, odd, noise = (
        random.normal(size=4_000),
        np.arange(4_000) < 60,
        random.normal(size=(3, 4_000)),
    )
    frame = pd.DataFrame((size + noise).T).add_prefix("x")
    if kind == "top code":
        frame["amount"] = np.minimum(1e5 * np.exp(size), 250_000).round()
    else:
        frame["amount"] = np.where(odd, 0, (110 + 20 * size).round())
        frame[["a", "b"]] = random.normal(size=(4_000, 2)) - 3 * odd[:, None]
    assert audit(frame, roles=False).clusters is None


def test_a_zero_that_misleads_is_named():
    frame = confounded(rows=2_000)
    frame["x"] = (30 + 4 * frame.x).mask(frame.index % 7 == 0, 0)
    with refused("MISSING_CODES", "na_values={'x': [0]}", "'x==0'"):
        audit(frame)
    assert audit(frame, na_values={"x": []}).notes == ()
    assert audit(frame.assign(y=frame.t + frame.x / 10 + RANDOM.normal(size=2_000))).notes == ()


def test_a_numbering_may_start_at_a_code():
    states = np.repeat([8, *range(12, 56)], 50)
    assert audit(pd.DataFrame({"state": states}), roles=False).notes == ()


def test_a_unit_s_own_gap_is_filled_once_for_all_of_its_rows():
    units = confounded(rows=150).assign(unit=range(150), x=lambda f: f.x.mask(f.index < 30))
    frame = units.loc[units.index.repeat(3)].reset_index(drop=True)
    frame = frame.assign(y=frame.y + RANDOM.normal(size=450), x=frame.x.mask(frame.index == 100))
    filled = next(audit(frame, unused=["unit"], cluster="unit", missing="impute").completed())
    assert (filled.numbers("x").reshape(-1, 3).std(axis=1) < 1e-12).all()
    assert (filled.numbers("x")[90:] == units.x[30:].repeat(3)).all()


def test_a_survey_gives_every_finding_without_roles():
    random = np.random.default_rng(2)
    site, visits = random.integers(10, size=300), np.repeat(range(300), 4)
    level = random.normal(size=10)[site] + random.normal(size=300)
    frame = pd.DataFrame({"id": range(300), "site": site, "level": level, "age": AGES[:300]})
    frame.loc[:9, "age"] = 999
    frame = frame.loc[visits].assign(kg=level[visits] + random.normal(size=1_200))
    found = {note.reason: note.message for note in survey(table(frame.assign(lb=2.2 * frame.kg)))}
    names = {"MISSING_CODES": "age", "REPEATED_UNITS": "id", "READ_AS_CATEGORY": "site"}
    for reason, name in (names | {"SAME_COLUMN": "lb"}).items():
        assert repr(name) in found[reason]
