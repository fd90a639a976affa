"""A trained model of individual effects."""

from typing import TYPE_CHECKING, Unpack

from causecast.results.policy import Evaluation, HeldOut, Policy
from causecast.results.predictions import Predictor, Rows
from causecast.transport.connection import Connection, build
from causecast.transport.generated.effects import EVALUATE_EFFECT_MODEL, EvaluateEffectModelOptions
from causecast.transport.jobs import run_on
from causecast.transport.records import to_frame
from causecast.transport.uploads import TableLike
from causecast.v1 import effects_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd


class EffectModel(Predictor, HeldOut, message=pb.EffectModel):
    def __init__(self, connection: Connection, message: pb.EffectModel, name: str = "") -> None:
        super().__init__(connection, message, name)
        self.columns: list[str] = list(message.columns)
        self.is_varied = all(note.reason != "NO_HETEROGENEITY" for note in self.warnings)

    def __repr__(self) -> str:
        return f"<EffectModel {self.name}@{self.version} of {self._message.treatment}>"

    @property
    def drivers(self) -> "pd.DataFrame":
        """covariate, importance, p_value: what the effect varies with, on held-out rows."""
        return to_frame(pb.EffectDriver, self._message.drivers)

    def policy(self, cost: float = 0, budget: float = 1, goal: str = "increase") -> Policy:
        """Whom to treat, at this cost for each row and for at most this share of the rows."""
        options = build(pb.PolicyOptions, cost=cost, budget=budget, goal=goal)
        request = pb.ChoosePolicyRequest(name=self.resource_name, options=options)
        reply = self._connection.call(self._connection.effects.ChoosePolicy, request)
        return Policy(self._connection, reply, self.predict, options)

    def evaluate(
        self, table: TableLike, **options: Unpack[EvaluateEffectModelOptions]
    ) -> Evaluation:
        """Judge the model, and a `policy`, on new rows whose treatment and outcome are known."""
        method, which = self._connection.effects.EvaluateEffectModel, {"name": self.resource_name}
        reply = run_on(self._connection, method, EVALUATE_EFFECT_MODEL, which, table, options)
        given = {name: one for name, one in options.items() if name in ("cost", "budget", "goal")}
        rule = build(pb.PolicyOptions, **given)
        return Evaluation(reply, Policy(self._connection, reply.policy, self.predict, rule))

    def predict(self, rows: Rows, extrapolate: bool = False) -> "pd.DataFrame":
        """y0, y1, effect, ci_low, ci_high, propensity, supported, on a frame's own index.

        One mapping, or a list of them, is answered in a single call with no upload. If a row has
        a level that training did not see, a last column gives that `reason`.
        """
        effects = self._connection.effects
        typed = effects.PredictEffects, pb.PredictEffectsRequest
        bulk = effects.PredictEffectsInBulk, pb.PredictEffectsInBulkRequest
        return self._predict(rows, typed, bulk, _to_predictions, extrapolate=extrapolate)


def _to_predictions(reply: pb.PredictEffectsResponse) -> "pd.DataFrame":
    frame = to_frame(pb.EffectPrediction, reply.rows)
    return frame if any(row.reason for row in reply.rows) else frame.drop(columns="reason")
