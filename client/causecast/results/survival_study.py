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
    "learned": "learned models of the treatment, the event and censoring",
    "ipw": "weighting",
    "aipw": "weighting and a model of the hazard (doubly robust)",
}
STARTERS = {"ate": "Among those not yet treated", "att": "Among those who started"}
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
    def competing(self) -> SimpleNamespace | None:
        """The same figures for the risk of any competing event by the horizon, if there is one."""
        record = self.to_dict()["competing"]
        return SimpleNamespace(**record) if record else None

    @property
    def verdict(self) -> str:
        study, cause = self._message, self.cause()
        among, span = AMONG[study.estimand], f"by {self.horizon_name}"
        if study.trials:
            among, cause = (
                STARTERS.get(study.estimand, among),
                f"starting {cause}, against never doing so,",
            )
            span += " from the start"
        elif study.start_time > 0.01 * study.horizon:
            span += f", for those with no event by {study.start_time:.4g}"
        risks = _risks(study.treated_risk, study.control_risk, study.std_error)
        change = self.change(study, study.outcome, is_chance=True)
        verdict = f"{among}, {cause} {change}. That is the risk {span}: {risks}."
        if rival := self.competing:
            risks = _risks(rival.treated, rival.control, rival.std_error)
            gap = "no" if rival.ci_low <= 0 <= rival.ci_high else "a"
            rivalry = f"The risk of a competing event is {risks}, which is {gap} clear difference."
            return f"{verdict} {rivalry}"
        mean, unit = study.restricted_mean, self.unit(study.time)
        size, low, high = (
            rounded(value, mean.std_error) for value in (mean.estimate, mean.ci_low, mean.ci_high)
        )
        return (
            f"{verdict} Up to then, the average time without {self.label(study.outcome)} changes "
            f"by {f'{size} {unit}'.rstrip()} ({self.interval_name} {low} to {high})."
        )

    @property
    def horizon_name(self) -> str:
        horizon, time = f"{self._message.horizon:,g}", self._message.time
        if (unit := self.unit(time)) or self._message.trials:
            return f"{horizon} {unit or 'units of time'}"
        is_unit = self.label(time).casefold() in ("hours", "days", "weeks", "months", "years")
        return f"{horizon} {self.label(time)}" if is_unit else f"{self.label(time)} = {horizon}"

    @property
    def details(self) -> list[str]:
        study, mean = self._message, self._message.restricted_mean
        lines = [
            f"The {study.estimand.upper()} by {METHODS[study.method]}, with censoring that may "
            f"depend on {CENSORING[study.censoring]}. Rows dropped: {study.dropped_rows:,}.",
            f"The risk difference is {study.estimate:.5g}, with standard error "
            f"{study.std_error:.5g} and p = {study.p_value:.3g}.",
            f"The restricted mean is {mean.treated:.5g} if treated and {mean.control:.5g} if not. "
            f"The difference has standard error {mean.std_error:.5g} and p = {mean.p_value:.3g}.",
        ]
        if rival := self.competing:
            lines.append(
                "The risks are cumulative incidences, and the restricted mean counts time after a "
                f"competing event. The competing risk differs by {rival.estimate:.3g} "
                f"({rival.ci_low:.3g} to {rival.ci_high:.3g})."
            )
        if study.trials:
            lines.append(
                f"It pools {study.trials} emulated trials, of starts up to {study.last_start:.4g}. "
                "A unit is a control in each that finds it untreated, until it starts too."
            )
        start = f"The curves start at {study.start_time:.4g}, when enough rows had entered."
        return lines + [start] * bool(study.start_time)

    def printed_tables(self) -> dict[str, Rows]:
        """Every fourth time of the curve, without each arm's own limits."""
        tables, title = super().printed_tables(), self.TABLES["curve"]
        shown = ("time", "control_risk", "treated_risk", "estimate", "ci_low", "ci_high")
        return tables | {
            title: [{name: row[name] for name in shown} for row in tables[title][3::4]]
        }


def _risks(treated: float, control: float, error: float) -> str:
    with_it, without = (rounded(100 * risk, 100 * error) for risk in (treated, control))
    return f"{with_it}% with it and {without}% without"
