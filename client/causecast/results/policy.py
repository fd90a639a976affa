"""A rule for whom to treat, and an effect model's evaluation on a new table."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from causecast.results.predictions import Rows
from causecast.results.result import Result
from causecast.transport.connection import Connection
from causecast.transport.records import to_frame, to_record
from causecast.v1 import effects_pb2 as pb
from causecast.wording import rounded

if TYPE_CHECKING:
    import pandas as pd


class Policy(Result):
    """A value is the mean benefit less cost for each row, over treating none, on held-out rows."""

    def __init__(
        self,
        connection: Connection,
        message: pb.Policy,
        predict: Callable[[Rows], "pd.DataFrame"],
        rule: pb.PolicyOptions,
    ) -> None:
        super().__init__(connection, message)
        self._predict, self._rule = predict, rule
        self.share, self.value = message.share, message.value
        self.ci_low, self.ci_high = message.ci_low, message.ci_high
        self.value_at_random, self.value_of_all = message.value_at_random, message.value_of_all

    @property
    def headline(self) -> str:
        figures = self.value, self.ci_low, self.ci_high, self.value_at_random, self.value_of_all
        margin = self.ci_high - self.value
        value, low, high, by_lot, of_all = (rounded(one, margin) for one in figures)
        return (
            f"Treating the best {self.share:.0%} gains {value} a row, after costs (95% interval "
            f"{low} to {high}). As many by lot would gain {by_lot}, and all of them {of_all}."
        )

    def assign(self, rows: Rows) -> "pd.DataFrame":
        """The rows' predictions, with `treat`. The budget is a share of these rows."""
        frame, rule = self._predict(rows), self._rule
        benefit = -frame.effect if rule.goal == "reduce" else frame.effect
        most = (rule.budget if rule.HasField("budget") else 1) * len(frame) + 1e-9
        is_within = benefit.rank(ascending=False, method="first") <= most
        return frame.assign(treat=(benefit > rule.cost) & is_within)


class HeldOut:
    """What held-out rows say of a model's predicted effects."""

    _message: Any

    @property
    def heterogeneity_p_value(self) -> float:
        return float(self._message.heterogeneity.p_value)

    @property
    def groups(self) -> "pd.DataFrame":
        """Predicted and observed effects, by fifths of the predicted effect."""
        return to_frame(pb.EffectGroup, self._message.heterogeneity.groups)

    @property
    def uplift(self) -> "pd.DataFrame":
        """The gain from treating the rows with the highest predicted effects, or any."""
        return to_frame(pb.UpliftPoint, self._message.heterogeneity.uplift)


class Evaluation(HeldOut):
    def __init__(self, message: pb.EffectEvaluation, policy: Policy) -> None:
        self._message, self.policy, self.warnings = message, policy, policy.warnings
        self.rows: int = message.rows
        self.average: float = message.heterogeneity.average

    def __repr__(self) -> str:
        return f"{self.policy!r}\n{self.groups.to_string(index=False)}"

    def to_dict(self) -> dict[str, Any]:
        return to_record(self._message)
