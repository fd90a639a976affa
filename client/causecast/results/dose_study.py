"""The result of `estimate_dose_response`."""

from collections.abc import Mapping
from typing import ClassVar

from causecast.results.study_result import StudyResult
from causecast.v1 import doses_pb2 as pb
from causecast.wording import rounded


class DoseStudy(StudyResult, message=pb.DoseStudy):
    """`curve` has the mean outcome at each dose. `estimate` is its change from `low_dose` to
    `high_dose`, and `p_value` tests whether the curve is flat."""

    TABLES: ClassVar[Mapping[str, str]] = {
        "curve": "The mean outcome if all rows had each dose",
        "coefficients": "The polynomial",
        "balance": "Correlations with the dose, before and after weighting",
    }

    @property
    def verdict(self) -> str:
        message = self._message
        low, high = self._dose(message.low_dose), self._dose(message.high_dose)
        span = f"from {low} to {high} {self.unit(message.treatment)}".rstrip()
        change = self.change(message, message.outcome, is_chance=message.binary_outcome)
        return f"Raising {self.label(message.treatment)} {span} {change}.{self._shape()}"

    def _shape(self) -> str:
        """What the two ends leave unsaid."""
        message = self._message
        points = [one for one in message.curve if one.HasField("estimate")]
        ends = [one for one in points if one.dose in (message.low_dose, message.high_dose)]
        for word, sign in (("peaks", 1), ("is lowest", -1)) if len(ends) == 2 else ():
            turn = max(points, key=lambda one: sign * one.estimate)
            nearest = min(sign * turn.ci_low, sign * turn.ci_high)
            if all(nearest > max(sign * end.ci_low, sign * end.ci_high) for end in ends):
                return f" In between, it {word} near {self._dose(turn.dose)}."
        if message.ci_low <= 0 <= message.ci_high and message.p_value < 1 - message.level:
            return " It does differ between some other doses."
        return ""

    def _dose(self, dose: float) -> str:
        """To three digits of the range of doses, with no zeros after the point."""
        text = rounded(dose, (self._message.high_dose - self._message.low_dose) / 10)
        return text.rstrip("0").rstrip(".") if "." in text else text

    @property
    def details(self) -> list[str]:
        message = self._message
        shape = f"a spline with {message.knots} knots" if message.knots else "a polynomial"
        return [
            f"By {self._method} and {shape}, on {message.rows:,} rows (effectively "
            f"{message.effective_rows:,.0f}); {message.dropped_rows:,} were dropped.",
            f"Against a flat curve, p = {message.p_value:.2g}.",
            *self._added_terms(),
        ]
