"""The result of planning a trial or a panel experiment."""

from typing import ClassVar

from causecast.results.study_result import StudyResult
from causecast.v1 import planning_pb2
from causecast.wording import rounded


class ExperimentPlan(StudyResult, message=planning_pb2.ExperimentPlan):
    """`detectable_effect` is the smallest effect that an experiment of this `size` would detect
    with the chance `power`. `sizes` has the same for other sizes."""

    TABLES: ClassVar = {"sizes": "The smallest detectable effect at each size"}

    @property
    def detectable_lift(self) -> float | None:
        """As a share of the outcome's past mean, if that is above zero."""
        return self.detectable_effect / self.baseline if self.baseline > 0 else None

    @property
    def verdict(self) -> str:
        plan = self._message
        what = "the chance of " * plan.yes_or_no + self.label(plan.outcome)
        verdict = (
            f"An experiment of {plan.size:,} {plan.size_unit}, {plan.design}, has "
            f"{'an' if 0.8 <= plan.power < 0.9 else 'a'} {100 * plan.power:g}% chance of "
            f"detecting a change in {what} of {self.with_share(plan.detectable_effect)}."
        )
        if not plan.effect:
            return f"{verdict} It may well miss a smaller one."
        needed = f"{plan.needed_size:,} {plan.size_unit}"
        return f"{verdict} To detect a change of {self.with_share(plan.effect)}, it needs {needed}."

    def with_share(self, effect: float) -> str:
        """An effect in words, as in "0.5 kg (2.0% of its usual level)"."""
        plan = self._message
        amount = self.amount(effect, plan.outcome, is_chance=plan.yes_or_no)
        if not 0 < abs(effect) < plan.baseline:
            return amount
        share = 100 * abs(effect) / plan.baseline
        return f"{amount} ({rounded(share, share)}% of its usual level)"

    @property
    def details(self) -> list[str]:
        plan = self._message
        lines = [
            f"An effect counts as detected if its {self.interval_name}, by {self._method}, "
            f"excludes zero. The smallest detectable is {plan.detectable_effect:.4g}, and the past "
            f"mean is {plan.baseline:.4g}."
        ]
        if plan.explained_share >= 0.005:
            lines.append(f"The covariates take out {plan.explained_share:.0%} of the variance.")
        return lines
