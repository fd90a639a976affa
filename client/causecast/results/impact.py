"""The result of `estimate_impact`, and of a forecaster's `impact`."""

from collections.abc import Mapping
from typing import ClassVar

from causecast.exports import Rows
from causecast.results.study_result import StudyResult
from causecast.v1 import impacts_pb2 as pb
from causecast.wording import plural, rounded

METHODS = {
    "did": "difference in differences",
    "synthetic": "synthetic control",
    "sdid": "synthetic difference in differences",
    "counts": "Poisson imputation",
    "imputation": "imputation",
    "regression": "regression with effects of units and periods",
    "series": "a forecast of the series",
}
FAILED_CHECKS = {"PRE_TREND", "PLACEBO_FAILED", "POOR_FIT"}
MAX_PRINTED_PERIOD = 12
"""The event study is printed this far each way. The JSON and the report have all of it."""


class Impact(StudyResult, message=pb.Impact):
    """`path` has the outcome with and without treatment at each time, and `by_period` is the event
    study, in which treatment begins at 0."""

    TABLES: ClassVar[Mapping[str, str]] = {
        "path": "With and without",
        "by_period": "By period since treatment began, with a band that holds in all periods",
        "by_cohort": "By when treatment began",
        "placebos": "Each control in the treated unit's place, or each made-up start",
        "unit_weights": "The controls' weights",
        "time_weights": "The periods' weights",
    }

    @property
    def headline(self) -> str:
        message = self._message
        return (
            f"Impact of {message.treatment} on {message.outcome}: {self._with_interval(message)}, "
            f"by {METHODS[message.method]}"
        )

    @property
    def verdict(self) -> str:
        """The answer in plain words, which claim a cause only if no check failed."""
        message = self._message
        treatment, outcome = self.label(message.treatment), self.label(message.outcome)
        if is_amount := message.HasField("mean_amount"):
            treatment = f"each {self.unit(message.treatment) or 'unit'} more of {treatment}"
        error, unit = message.std_error, self.unit(message.outcome)
        if message.ci_low <= 0 <= message.ci_high:
            finding = (
                f"There is no clear sign that {treatment} changed {outcome}: the estimate is "
                f"{self._with_interval(message)}.{self._lift}"
            )
            return f"{finding.removesuffix('.')}{self.detectable(message, message.outcome)}."
        least, most = sorted((abs(message.ci_low), abs(message.ci_high)))
        where = "unit" if is_amount else "treated unit"
        where = "" if message.inference in ("forecast", "rows") else f" in each {where}"
        size = (
            f"by {rounded(abs(message.estimate), error)} {unit}".rstrip()
            + f" {self.a_period}{where}" * (message.inference != "rows")
            + f" ({self.interval_name} {rounded(least, error)} to {rounded(most, error)})."
            + self._lift
        )
        if any(note.reason in FAILED_CHECKS for note in self.warnings):
            return (
                f"With {treatment}, {outcome} was {'higher' if message.estimate > 0 else 'lower'} "
                f"{size} But the treated units already differed from their comparison, so that "
                "may not be its effect."
            )
        verb = "raised" if message.estimate > 0 else "lowered"
        return f"On average, {treatment} {verb} {outcome} {size}"

    @property
    def period(self) -> str:
        """What a period is called. Earlier releases stored no name."""
        return str(self._message.period_name or "period")

    @property
    def a_period(self) -> str:
        return f"{'an' if self.period == 'hour' else 'a'} {self.period}"

    @property
    def is_proportional(self) -> bool:
        return bool(self._message.scale == "proportional" or self._message.method == "counts")

    @property
    def evidence(self) -> list[str]:
        """What the checks found, a sentence each, with the trend before treatment first."""
        message, found = self._message, []
        if message.HasField("pre_trend"):
            found.append(
                "Before treatment, the gap between the treated units and their comparison moved "
                f"by {self._with_interval(message.pre_trend)} {self.a_period}."
            )
        elif message.method not in ("series", "regression"):
            found.append(f"There are too few {self.period}s before treatment to check the trend.")
        if message.HasField("breakdown_trend"):
            found.append(
                f"A drift of {message.breakdown_trend:+.2g} {self.a_period}, from the start of "
                "treatment, would bring the interval to zero."
            )
        if message.HasField("backdated"):
            found.append(
                "With treatment backdated to before it began, the method finds "
                f"{self._with_interval(message.backdated)}, where there should be nothing."
            )
        if message.HasField("placebo_p_value"):
            found.append(
                f"{self.placebo_design}, {message.placebo_p_value:.1%} of all the estimates are as "
                "large as this."
            )
        return found

    @property
    def placebo_design(self) -> str:
        if self._message.method == "series":
            return f"With {len(self._message.placebos)} made-up starts in the series' past"
        return "With each control put in the treated one's place"

    @property
    def design(self) -> str:
        message, periods = self._message, plural(self._message.periods, self.period)
        units = (
            f"Of {message.treated_units + message.control_units:,} units in {periods}, "
            f"{message.treated_units:,} had the treatment at some time."
        )
        if message.method == "series":
            units = f"It has {periods}, and {message.control_units or 'no'} control series."
        scale = "proportional" if self.is_proportional else "additive"
        method = f"The method is {METHODS[message.method]}, on the {scale} scale."
        return f"{method} {message.reason} {units}"

    @property
    def in_total(self) -> str:
        message = self._message
        if not message.HasField("total"):
            return ""
        cell = self.period if message.treated_units == 1 else f"unit-{self.period}"
        return (
            f"Summed over {plural(message.treated_periods, f'treated {cell}')}, the change is "
            f"{self._with_interval(message.total)}. Without treatment, the mean would have been "
            f"about {rounded(message.counterfactual_mean, message.std_error)}."
        )

    @property
    def details(self) -> list[str]:
        return list(filter(None, [self.verdict, *self.evidence, self.in_total, self.design]))

    @property
    def _lift(self) -> str:
        message, lift = self._message, self._message.lift
        if not message.HasField("lift"):
            return ""
        precision = max(100 * lift.std_error, min(100 * abs(lift.estimate), 1))
        estimate, low, high = (
            f"{'+' * (one > 0)}{rounded(100 * one, precision)}%"
            for one in (lift.estimate, lift.ci_low, lift.ci_high)
        )
        what = "That is"
        if message.mean_amount not in (0, 1):
            what = f"The mean amount, {message.mean_amount:.3g}, gives"
        return f" {what} a change of {estimate} in {self.label(message.outcome)} ({low} to {high})."

    def printed_tables(self) -> dict[str, Rows]:
        shown = ("period", "units", "estimate", "band_low", "band_high")
        rows = [
            {name: row[name] for name in shown}
            for row in self.to_dict()["by_period"]
            if abs(row["period"]) <= MAX_PRINTED_PERIOD
        ]
        return {self.TABLES["by_period"]: rows}

    def _with_interval(self, effect: pb.Impact | pb.ImpactEffect) -> str:
        estimate, low, high = (
            rounded(value, effect.std_error)
            for value in (effect.estimate, effect.ci_low, effect.ci_high)
        )
        return f"{estimate} ({self.interval_name} {low} to {high})"
