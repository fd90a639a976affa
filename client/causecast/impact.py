"""The result of `estimate_impact`, and of a forecaster's `impact`."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from causecast.arguments import text
from causecast.connection import Connection, build
from causecast.errors import to_notes
from causecast.jobs import Job, start_job
from causecast.records import to_frame, to_record
from causecast.reports import Reportable
from causecast.study_result import RESULTS
from causecast.v1 import impacts_pb2 as pb
from causecast.wording import rounded

if TYPE_CHECKING:
    import pandas as pd

METHODS = {
    "did": "difference in differences",
    "synthetic": "synthetic control",
    "sdid": "synthetic difference in differences",
    "counts": "the count model",
    "imputation": "imputation",
}
FAILED_CHECKS = {"PRE_TREND", "PLACEBO_FAILED", "POOR_FIT"}


class Impact(Reportable):
    """Has every field of the `Impact` message as an attribute, and its tables as frames."""

    def __init__(self, connection: Connection, message: pb.Impact) -> None:
        self._message = message
        self.name: str = message.name
        self.warnings = to_notes(message.warnings)

    def __getattr__(self, name: str) -> Any:
        if name not in pb.Impact.DESCRIPTOR.fields_by_name:
            raise AttributeError(f"An impact has no {name!r}.")
        return self.to_dict()[name]

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *pb.Impact.DESCRIPTOR.fields_by_name}

    def __repr__(self) -> str:
        return "\n".join([*(f"Warning: {note}" for note in self.warnings), self.headline])

    def to_dict(self) -> dict[str, Any]:
        return to_record(self._message)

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
        treatment, outcome, error = message.treatment, message.outcome, message.std_error
        if message.ci_low <= 0 <= message.ci_high:
            return (
                f"There is no clear sign that {treatment} changed {outcome}: the estimate is "
                f"{self._with_interval(message)}."
            )
        least, most = sorted((abs(message.ci_low), abs(message.ci_high)))
        size = (
            f"by {rounded(abs(message.estimate), error)} a period in each treated unit "
            f"({100 * message.level:g}% interval {rounded(least, error)} to {rounded(most, error)})"
        )
        if any(note.reason in FAILED_CHECKS for note in self.warnings):
            return (
                f"With {treatment}, {outcome} was {'higher' if message.estimate > 0 else 'lower'} "
                f"{size}. But the treated units already differed from their comparison, so that "
                "may not be its effect."
            )
        verb = "raised" if message.estimate > 0 else "lowered"
        return f"On average, {treatment} {verb} {outcome} {size}."

    @property
    def evidence(self) -> list[str]:
        """What the checks found, a sentence each, with the trend before treatment first."""
        message, found = self._message, []
        if message.HasField("pre_trend"):
            found.append(
                "Before treatment, the gap between the treated units and their comparison moved "
                f"by {self._with_interval(message.pre_trend)} a period."
            )
        else:
            found.append("There are too few periods before treatment to check the trend.")
        if message.HasField("breakdown_trend"):
            found.append(
                f"A drift of {message.breakdown_trend:+.2g} a period, from the start of treatment, "
                "would bring the interval to zero."
            )
        if message.HasField("backdated"):
            found.append(
                "With treatment backdated to before it began, the method finds "
                f"{self._with_interval(message.backdated)}, where there should be nothing."
            )
        if message.HasField("placebo_p_value"):
            found.append(
                "With each control put in the treated one's place, "
                f"{message.placebo_p_value:.1%} of all the estimates are as large as this."
            )
        return found

    @property
    def design(self) -> str:
        message = self._message
        return (
            f"The method is {METHODS[message.method]}. {message.reason} Of "
            f"{message.treated_units + message.control_units:,} units in {message.periods:,} "
            f"periods, {message.treated_units:,} had the treatment at some time."
        )

    @property
    def in_total(self) -> str:
        message = self._message
        return (
            f"Summed over {message.treated_periods:,} treated unit-periods, the change is "
            f"{self._with_interval(message.total)}. Without treatment, their mean would have been "
            f"about {rounded(message.counterfactual_mean, message.std_error)}."
        )

    @cached_property
    def by_period(self) -> "pd.DataFrame":
        """The event study: a row for each period since treatment began, which is 0."""
        return to_frame(pb.PeriodEffect, self._message.by_period)

    @cached_property
    def by_cohort(self) -> "pd.DataFrame":
        """A row for each time at which treatment began."""
        return to_frame(pb.CohortEffect, self._message.by_cohort)

    @cached_property
    def path(self) -> "pd.DataFrame":
        """A row for each time: the outcome with and without, the effect, and its running total."""
        return to_frame(pb.PathPoint, self._message.path)

    @cached_property
    def placebos(self) -> "pd.DataFrame":
        return to_frame(pb.ControlValue, self._message.placebos)

    @cached_property
    def unit_weights(self) -> "pd.DataFrame":
        return to_frame(pb.ControlValue, self._message.unit_weights)

    @cached_property
    def time_weights(self) -> "pd.DataFrame":
        return to_frame(pb.ControlValue, self._message.time_weights)

    def _with_interval(self, effect: pb.Impact | pb.ImpactEffect) -> str:
        estimate, low, high = (
            rounded(value, effect.std_error)
            for value in (effect.estimate, effect.ci_low, effect.ci_high)
        )
        return f"{estimate} ({100 * self._message.level:g}% interval {low} to {high})"


def impact_in_log(connection: Connection, model: str, treatment: str, **options: Any) -> Impact:
    asked = build(pb.LogImpactOptions, treatment=text(treatment), **options)
    request = pb.EstimateLogImpactRequest(name=model, options=asked)
    operation = start_job(connection, connection.impacts.EstimateLogImpact, request)
    return Job(connection, operation, lambda found: Impact(connection, found)).wait_or_cancel()


RESULTS[pb.Impact] = Impact
