"""The driver, with the smallest design that it can run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from causecast_models.effects.designs import DesignOptions
from causecast_models.effects.pooling import usual_notes
from causecast_models.effects.study import Analysis, StudyDesign
from causecast_models.notes import Note
from causecast_models.stats.influence import Estimates
from tests.harness import table


@dataclass(frozen=True)
class MeanStudy:
    outcome: str
    dropped_rows: int
    estimate: float
    std_error: float
    turn: float
    warnings: tuple = ()


class MeanDesign(StudyDesign):
    """The mean of the covariate. Each imputation warns in its own way."""

    Options = DesignOptions

    def select(self):
        self.means = []
        return self.options.select_rows(self.table)

    def read(self, completed):
        return completed.table.numbers("x")

    def analyse(self, values, progress):
        turn, last = len(self.means), self.selection.audit.imputations - 1
        self.means.append(Estimates.mean("x", values, np.ones(len(values))))
        given = {"FIRST": turn == 0, "LAST": turn == last, "MIDDLE": 0 < turn < last}
        notes = [Note(reason, f"Turn {turn}.") for reason in given if given[reason]]
        return Analysis({"mean": self.means[-1]}, turn / last, notes)

    def conclude(self, pooled, values):
        found, count = pooled.estimates["mean"], len(self.means)
        within = np.mean([one.std_errors[0] ** 2 for one in self.means])
        between = np.var([one.values[0] for one in self.means], ddof=1)
        assert found.std_errors[0] ** 2 == pytest.approx(within + (1 + 1 / count) * between)
        figures = {"estimate": found.values[0], "std_error": found.std_errors[0]}
        return self.result(MeanStudy, **figures, turn=pooled.diagnostics)


def test_imputations_are_pooled_by_one_rule():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    frame = pd.DataFrame({"x": x, "t": np.arange(300) % 2, "y": x + random.normal(size=300)})
    frame.loc[:59, "x"], frame.loc[297:, "y"] = np.nan, np.nan
    study = MeanDesign.estimate(table(frame), DesignOptions("t", ("x",), "y", missing="impute"))
    assert (study.outcome, study.dropped_rows, study.turn) == ("y", 3, pytest.approx(0.5))
    assert study.estimate == pytest.approx(x.mean(), abs=2 * study.std_error)
    assert study.warnings[0] == Note("MIDDLE", "Turn 1.")
    assert [note.reason for note in study.warnings[1:]] == ["ROWS_DROPPED", "GAPS_IMPUTED"]


def test_a_warning_about_both_arms_counts_once_and_is_kept_whole():
    both = [Note("THIN", "The controls are few."), Note("THIN", "The treated are few.")]
    assert usual_notes([both, [], [], []]) == []
    assert usual_notes([both, both[:1], [], []]) == both
