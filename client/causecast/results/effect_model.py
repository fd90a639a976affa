"""A trained model of individual effects."""

from typing import TYPE_CHECKING, Unpack

from causecast.results.policy import Evaluation, Policy
from causecast.results.predictions import Rows, predict
from causecast.results.result import Reportable
from causecast.transport.connection import Connection, build
from causecast.transport.generated.effects import EVALUATE_EFFECT_MODEL, EvaluateEffectModelOptions
from causecast.transport.jobs import run_on
from causecast.transport.records import to_frame
from causecast.transport.uploads import TableLike
from causecast.v1 import effects_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd


class EffectModel(Reportable, message=pb.EffectModel):
    """Predictions come from the model's current version, unless it was opened as `name@version`."""

    def __init__(self, connection: Connection, message: pb.EffectModel, name: str = "") -> None:
        super().__init__(connection, message)
        self._name = name or message.model
        self.name: str = message.model.removeprefix("models/")
        self.version: int = message.version
        self.columns: list[str] = list(message.columns)
        self.heterogeneity_p_value: float = message.heterogeneity.p_value
        self.is_varied = all(note.reason != "NO_HETEROGENEITY" for note in self.warnings)

    def __repr__(self) -> str:
        return f"<EffectModel {self.name}@{self.version} of {self._message.treatment}>"

    @property
    def groups(self) -> "pd.DataFrame":
        """Predicted and observed effects on held-out rows, by fifths of the predicted effect."""
        return to_frame(pb.EffectGroup, self._message.heterogeneity.groups)

    @property
    def uplift(self) -> "pd.DataFrame":
        """The gain from treating the rows with the highest predicted effects, or any."""
        return to_frame(pb.UpliftPoint, self._message.heterogeneity.uplift)

    @property
    def drivers(self) -> "pd.DataFrame":
        """covariate, importance, p_value: what the effect varies with, on held-out rows."""
        return to_frame(pb.EffectDriver, self._message.drivers)

    def policy(self, cost: float = 0, budget: float = 1, goal: str = "increase") -> Policy:
        """Whom to treat, at this cost for each row and for at most this share of the rows."""
        options = build(pb.PolicyOptions, cost=cost, budget=budget, goal=goal)
        request = pb.ChoosePolicyRequest(name=self._name, options=options)
        reply = self._connection.call(self._connection.effects.ChoosePolicy, request)
        return Policy(self._connection, reply, self.predict, options)

    def evaluate(
        self, table: TableLike, **options: Unpack[EvaluateEffectModelOptions]
    ) -> Evaluation:
        """Judge the model, and a `policy`, on new rows whose treatment and outcome are known."""
        method, which = self._connection.effects.EvaluateEffectModel, {"name": self._name}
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
        return predict(
            self._connection,
            rows,
            (effects.PredictEffects, pb.PredictEffectsRequest),
            (effects.PredictEffectsInBulk, pb.PredictEffectsInBulkRequest),
            _to_predictions,
            name=self._name,
            extrapolate=extrapolate,
        )


def _to_predictions(reply: pb.PredictEffectsResponse) -> "pd.DataFrame":
    frame = to_frame(pb.EffectPrediction, reply.rows)
    return frame if any(row.reason for row in reply.rows) else frame.drop(columns="reason")
