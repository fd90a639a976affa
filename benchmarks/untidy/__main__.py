"""How often a matching study reads flawed tables rightly, and leaves sound ones alone."""

import argparse
import time
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.matching_speed import COVARIATES, simulate
from benchmarks.untidy import tables
from causecast_models.effects import StudyOptions, estimate_effect
from causecast_models.errors import Refusal
from causecast_models.tables import Table
from causecast_models.tables.audit import TableOptions, audit_table


def table(frame: pd.DataFrame) -> Table:
    return Table(pa.Table.from_pandas(frame, preserve_index=False))


def study(frame: pd.DataFrame, unused: tuple[str, ...] = (), **options):
    covariates = tuple(name for name in frame if name not in ("t", "y", *unused))
    options = {"treatment": "t", "outcome": "y", "covariates": covariates} | options
    options.setdefault("method", "matching")
    return estimate_effect(table(frame), StudyOptions(**options)).study


def judge(case: tables.Flawed) -> str:
    """A flaw matters if it moves the estimate by two standard errors or halves the error. An
    answer is right within one standard error of the right reading's, with 80% of its error."""
    try:
        right = study(case.frame, case.unused, **case.right)
    except Refusal:
        return "unanswerable"
    try:
        naive = study(case.frame, case.unused, **case.naive)
        is_near = abs(naive.estimate - right.estimate) <= 2 * right.std_error
        if is_near and naive.std_error > right.std_error / 2:
            return "harmless"
    except Refusal:
        pass
    try:
        shown = case.frame if case.column else case.frame.drop(columns=list(case.unused))
        found = study(shown, case.unused)
    except Refusal as refusal:
        is_named = refusal.reason in tables.REFUSALS and repr(case.column) in str(refusal)
        return "named" if is_named else "wrong"
    is_near = abs(found.estimate - right.estimate) <= right.std_error
    return "right" if is_near and found.std_error >= 0.8 * right.std_error else "wrong"


def flawed(seeds: range) -> None:
    counts = {
        kind.__name__: Counter(judge(kind(np.random.default_rng([0, seed]))) for seed in seeds)
        for kind in tables.FLAWED
    }
    frame = pd.DataFrame(counts).T.fillna(0).astype(int)
    frame = frame.reindex(
        columns=["unanswerable", "harmless", "right", "named", "wrong"], fill_value=0
    )
    sound = frame.right + frame.named
    print(frame.assign(share=(sound / (sound + frame.wrong)).round(3)).to_string())


def reactions(frame: pd.DataFrame, **roles: str) -> list[str]:
    columns = [name for name in frame if name not in roles.values()]
    try:
        return [
            note.reason
            for note in audit_table(table(frame), TableOptions(), columns, **roles).notes
        ]
    except Refusal as refusal:
        return [refusal.reason]


def clean(seeds: range) -> None:
    counts = {}
    for kind in tables.CLEAN:
        frames = [kind(np.random.default_rng([1, seed])) for seed in seeds]
        for fit, roles in (("study", {"treatment": "t", "outcome": "y"}), ("graph", {})):
            found = Counter(reason for one in frames for reason in set(reactions(one, **roles)))
            counts[kind.__name__, fit] = {"tables": len(frames), **found}
    print(pd.DataFrame(counts).T.fillna(0).astype(int).to_string())


def imputed(seeds: range) -> None:
    for method in ("matching", "ipw", "aipw"):
        frames = (tables.with_gaps(np.random.default_rng([2, seed])) for seed in seeds)
        studies = [study(frame, method=method, missing="impute") for frame in frames]
        estimates, errors = np.array([(one.estimate, one.std_error) for one in studies]).T
        print(
            f"{method}: coverage {np.mean([s.ci_low <= 1 <= s.ci_high for s in studies]):.3f}, "
            f"bias {estimates.mean() - 1:+.3f}, spread {estimates.std():.3f}, "
            f"error {errors.mean():.3f}"
        )


def speed(_: range) -> None:
    """The best of five, in CPU seconds."""
    data, options = simulate(1_000_000), StudyOptions("t", COVARIATES, "y", method="matching")
    jobs = (
        lambda: audit_table(Table(data), options, COVARIATES, treatment="t", outcome="y"),
        lambda: estimate_effect(Table(data), options),
    )
    times = np.full(2, np.inf)
    for turn in range(10):
        started = time.process_time()
        jobs[turn % 2]()
        times[turn % 2] = min(times[turn % 2], time.process_time() - started)
    audit, whole = times
    print(
        f"The audit takes {audit:.3f} s of {whole:.3f} s, so it adds {audit / (whole - audit):.1%}"
    )


PARTS = {part.__name__: part for part in (flawed, clean, imputed, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](range(arguments.first_seed, arguments.first_seed + arguments.tables))
