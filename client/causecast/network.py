"""A trained network, and the answer to a question of causal direction."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from causecast.arguments import settings
from causecast.connection import Connection, build
from causecast.errors import Error, to_notes
from causecast.predictions import Rows, predict
from causecast.records import to_frame, to_record
from causecast.reports import Reportable
from causecast.v1 import networks_pb2 as pb
from causecast.v1.graphs_pb2 import Edge

if TYPE_CHECKING:
    import pandas as pd


class Network(Reportable):
    """Predictions come from the model's current version, unless it was opened as `name@version`."""

    def __init__(self, connection: Connection, message: pb.Network, name: str = "") -> None:
        self._connection, self._message = connection, message
        self.resource_name = name or message.model
        self.name: str = message.model.removeprefix("models/")
        self.version: int = message.version
        self.target: str = message.target
        self.positive: str = message.positive
        """Of two classes, the one that probabilities speak of."""
        self.inputs: list[str] = list(message.inputs)
        self.loss: float = message.loss
        self.augmented: bool = message.augmented
        self.warnings = to_notes(message.warnings)

    def __repr__(self) -> str:
        return f"<Network {self.name}@{self.version} of {self.target}>"

    def to_dict(self) -> dict[str, Any]:
        return to_record(self._message)

    @property
    def subject(self) -> str:
        return f"the chance that {self.target} is {self.positive}" if self.positive else self.target

    @property
    def headline(self) -> str:
        message, others = self._message, len(self._message.variables) - 1
        measure = "log loss" if message.classes else "root mean squared error"
        return (
            f"It predicts {self.subject} from {len(self.inputs)} of {others} other variables, with "
            f"a held-out {measure} of {self.loss:.3g} against {message.baseline_loss:.3g} for a "
            "constant."
        )

    @property
    def strengths(self) -> "pd.DataFrame":
        """source, target, strength, for each permitted edge"""
        return to_frame(pb.EdgeStrength, self._message.strengths)

    @property
    def violations(self) -> "pd.DataFrame":
        """statement, share: how many held-out rows break each stated sign and range."""
        return to_frame(pb.Violation, self._message.violations)

    @property
    def refinement(self) -> "pd.DataFrame":
        """threshold, edges, inputs, loss. It is empty unless trained with `refine=True`."""
        return to_frame(pb.RefinementPoint, self._message.refinement)

    def refined_edges(self, threshold: float) -> "pd.DataFrame":
        """source, target, origin: an acyclic graph to edit and train with.

        It counts as learned until you drop `origin`, which says that you vouch for it.
        """
        name = f"{self._message.model}@{self.version}"
        request = build(pb.GetRefinedGraphRequest, name=name, threshold=threshold)
        graph = self._connection.call(self._connection.networks.GetRefinedGraph, request)
        return to_frame(Edge, graph.edges)[["source", "target", "origin"]]

    def predict(self, rows: Rows) -> "pd.DataFrame":
        """prediction, with low and high or each class's probability, and supported"""
        return self._ask(rows)

    def what_if(
        self, rows: Rows, do: Mapping[str, object], extrapolate: bool = False
    ) -> "pd.DataFrame":
        """factual, prediction, effect, ci_low, ci_high, supported: each row, had `do` been set."""
        if not (forced := settings(do, "do")):
            raise Error.invalid("INVALID_OPTION", "do must set a variable.", "do")
        return self._ask(rows, do=forced, extrapolate=extrapolate)

    def _ask(self, rows: Rows, **fields: object) -> "pd.DataFrame":
        from causecast.frames import from_structs

        networks = self._connection.networks
        frame = predict(
            self._connection,
            rows,
            (networks.PredictTarget, pb.PredictTargetRequest),
            (networks.PredictTargetInBulk, pb.PredictTargetInBulkRequest),
            lambda reply: from_structs(reply.columns, reply.rows),
            name=self.resource_name,
            **fields,
        )
        classes = [name.removeprefix("p_") for name in frame.columns if name.startswith("p_")]
        if values := _typed_classes(classes):
            frame["prediction"] = frame.prediction.map(values)
        return frame


def _typed_classes(classes: Iterable[str]) -> dict[str, object]:
    """Classes that were whole numbers or booleans come back as such."""
    if set(classes) == {"false", "true"}:
        return {name: name == "true" for name in classes}
    are_whole = all(
        name.removeprefix("-").isdecimal() and str(int(name)) == name for name in classes
    )
    return {name: int(name) for name in classes} if are_whole else {}


class Direction:
    def __init__(self, message: pb.Direction) -> None:
        self._message = message
        self.label: str = message.label
        self.probabilities = {
            name: message.probabilities[name] for name in ("x->y", "y->x", "none")
        }
        self.consistency = message.consistency if message.HasField("consistency") else None
        self.method: str = message.method
        self.warnings = to_notes(message.warnings)

    def to_dict(self) -> dict[str, Any]:
        return to_record(self._message)

    def __repr__(self) -> str:
        chances = ", ".join(f"{name} {chance:.0%}" for name, chance in self.probabilities.items())
        return "\n".join(
            [*(f"Warning: {note}" for note in self.warnings), f"{self.label} ({chances})"]
        )
