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
        (RANDOM.lognormal(10, 1, 600).round(-3), [-99] * 5),
        (RANDOM.lognormal(10, 1, 600).round(), [9999] * 30),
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
