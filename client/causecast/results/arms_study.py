"""The result of `estimate_arms`."""

from collections.abc import Mapping
from copy import copy
from typing import ClassVar

from causecast.results.study_result import StudyResult
from causecast.v1 import arms_pb2 as pb
from causecast.wording import listed

MAX_IN_VERDICT = 3
"""With more arms than this, the verdict groups them by their direction."""


class ArmsStudy(StudyResult, message=pb.ArmsStudy):
    """`contrasts` has each arm's effect against the control, and `means` each arm's outcome."""

    TABLES: ClassVar[Mapping[str, str]] = {
        "contrasts": "Each arm against the control",
        "means": "The mean outcome if all rows were in each arm",
        "balance": "The largest difference between arms, in standard deviations",
    }

    def arm_label(self, arm: str) -> str:
        """A bare code means little without its column's name."""
        label = self.label(arm)
        return label if any(map(str.isalpha, label)) else f"{self.label(self.treatment)} = {label}"

    @property
    def verdict(self) -> str:
        """Its limits are the band's, since the reader takes in every arm at once."""
        message = self._message
        among = " and among rows that could have been in any arm" * (message.estimand == "ato")
        opening = f"Against {self.arm_label(message.control)}{among},"
        if len(message.contrasts) > MAX_IN_VERDICT:
            return f"{opening} {self._directions()}."
        findings = []
        for one in message.contrasts:
            jointly = copy(one)
            jointly.ci_low, jointly.ci_high = one.band_low, one.band_high
            change = self.change(jointly, message.outcome, is_chance=message.binary_outcome)
            findings.append(f"{self.arm_label(one.arm)} {change}.")
        return f"{opening} {' Against the same, '.join(findings)}"

    def _directions(self) -> str:
        message = self._message
        what = "the chance of " * message.binary_outcome + self.label(message.outcome)
        groups: dict[str, list[str]] = {"higher": [], "lower": [], "not clearly different": []}
        for one in message.contrasts:
            clear = "higher" if one.band_low > 0 else "lower" if one.band_high < 0 else None
            groups[clear or "not clearly different"].append(self.arm_label(one.arm))
        parts = (f"{how} with {listed(arms)}" for how, arms in groups.items() if arms)
        unclear = [one for one in message.contrasts if one.band_low <= 0 <= one.band_high]
        weakest = max(unclear, key=lambda one: one.detectable_effect, default=None)
        reach = self.detectable(weakest, message.outcome, is_chance=message.binary_outcome)
        return f"{what} is {'; '.join(parts)}{reach}"

    @property
    def details(self) -> list[str]:
        message = self._message
        rows = sum(one.rows for one in message.means)
        return [
            f"The {message.estimand.upper()} by {self._method}, on {rows:,} rows in "
            f"{len(message.means)} arms; {message.dropped_rows:,} were dropped.",
            "The verdict's limits are the band's, which hold for all arms together.",
            f"Against equal means in all arms, p = {message.p_value:.2g}.",
            *self._added_terms(),
        ]
