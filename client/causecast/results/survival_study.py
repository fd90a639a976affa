"""The result of a study of the time to an event."""

from types import SimpleNamespace
from typing import ClassVar

from causecast.exports import Rows
from causecast.results.study import AMONG
from causecast.results.study_result import StudyResult
from causecast.transport.records import to_record
from causecast.v1 import survival_pb2
from causecast.wording import rounded

METHODS = {
    "learned": "weighting and a model of the hazard, both learned (doubly robust)",
    "ipw": "weighting",
    "aipw": "weighting and a model of the hazard (doubly robust)",
}
CENSORING = {"covariates": "the arm and the covariates", "independent": "the arm alone"}


class SurvivalStudy(StudyResult, message=survival_pb2.SurvivalStudy):
    """`estimate` is the difference in the risk of the event by the horizon."""

    TABLES: ClassVar = {
        "curve": "Risk by each time",
        "follow_up": "Follow-up",
        "balance": "Balance",
    }

    @property
    def restricted_mean(self) -> SimpleNamespace:
        """The change in the mean time without the event, up to the horizon: `estimate`,
        `std_error`, `ci_low`, `ci_high` and `p_value`, and each arm's, `treated` and `control`."""
        return SimpleNamespace(**to_record(self._message.restricted_mean))

    @property
    def verdict(self) -> str:
        study = self._message
        cause = " = ".join(map(self.label, filter(None, (study.treatment, study.treated_level))))
        treated, control = (
            rounded(100 * risk, 100 * study.std_error)
            for risk in (study.treated_risk, study.control_risk)
        )
        change = self.change(study, study.outcome, is_chance=True)
        mean, unit = study.restricted_mean, self.unit(study.time)
        size, low, high = (
            rounded(value, mean.std_error) for value in (mean.estimate, mean.ci_low, mean.ci_high)
        )
        return (
            f"{AMONG[study.estimand]}, {cause} {change}. "
            f"That is the risk by {self.horizon_name}: {treated}% with it and {control}% without. "
            f"Up to then, the average time without {self.label(study.outcome)} changes by "
            f"{f'{size} {unit}'.rstrip()} ({self.interval_name} {low} to {high})."
        )

    @property
    def horizon_name(self) -> str:
        horizon, time = f"{self._message.horizon:,g}", self._message.time
        return (
            f"{horizon} {unit}" if (unit := self.unit(time)) else f"{self.label(time)} = {horizon}"
        )

    @property
    def details(self) -> list[str]:
        study, mean = self._message, self._message.restricted_mean
        return [
            f"The {study.estimand.upper()} by {METHODS[study.method]}, with censoring that may "
            f"depend on {CENSORING[study.censoring]}. Rows dropped: {study.dropped_rows:,}.",
            f"The risk difference is {study.estimate:.5g}, with standard error "
            f"{study.std_error:.5g} and p = {study.p_value:.3g}.",
            f"The restricted mean is {mean.treated:.5g} if treated and {mean.control:.5g} if not. "
            f"The difference has standard error {mean.std_error:.5g} and p = {mean.p_value:.3g}.",
        ]

    def printed_tables(self) -> dict[str, Rows]:
        """Every fourth time of the curve, without each arm's own limits."""
        tables, title = super().printed_tables(), self.TABLES["curve"]
        shown = ("time", "control_risk", "treated_risk", "estimate", "ci_low", "ci_high")
        return tables | {
            title: [{name: row[name] for name in shown} for row in tables[title][3::4]]
        }
