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
