"""A trained network, and the answer to a question of causal direction."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from causecast.arguments import settings
from causecast.errors import Error
from causecast.results.predictions import Predictor, Rows
from causecast.results.result import Result
from causecast.transport.connection import Connection, build
from causecast.transport.records import to_frame
from causecast.v1 import networks_pb2 as pb
from causecast.v1.graphs_pb2 import Edge

if TYPE_CHECKING:
    import pandas as pd


class Network(Predictor, message=pb.Network):
    def __init__(self, connection: Connection, message: pb.Network, name: str = "") -> None:
        super().__init__(connection, message, name)
        self.target: str = message.target
        self.positive: str = message.positive
        """Of two classes, the one that probabilities speak of."""
        self.inputs: list[str] = list(message.inputs)
        self.loss: float = message.loss
        self.augmented: bool = message.augmented

    def __repr__(self) -> str:
        return f"<Network {self.name}@{self.version} of {self.target}>"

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

        networks = self._connection.networks
        typed = networks.PredictTarget, pb.PredictTargetRequest
        bulk = networks.PredictTargetInBulk, pb.PredictTargetInBulkRequest
        frame = self._predict(rows, typed, bulk, _to_predictions, **fields)
        classes = [name.removeprefix("p_") for name in frame.columns if name.startswith("p_")]
        if values := _typed_classes(classes):
            frame["prediction"] = frame.prediction.map(values)
        return frame


def _to_predictions(reply: pb.PredictTargetResponse) -> "pd.DataFrame":
    from causecast.transport.frames import from_structs

    return from_structs(reply.columns, reply.rows)


def _typed_classes(classes: Iterable[str]) -> dict[str, object]:
    """Classes that were whole numbers or booleans come back as such."""
    if set(classes) == {"false", "true"}:
        return {name: name == "true" for name in classes}
    are_whole = all(re.fullmatch("0|-?[1-9][0-9]*", name) for name in classes)
    return {name: int(name) for name in classes} if are_whole else {}


class Direction(Result, message=pb.Direction):
    def __init__(self, connection: Connection, message: pb.Direction) -> None:
        super().__init__(connection, message)
        self.label: str = message.label
        self.probabilities = {way: message.probabilities[way] for way in ("x->y", "y->x", "none")}
        self.consistency = message.consistency if message.HasField("consistency") else None
        self.method: str = message.method

    @property
    def headline(self) -> str:
        chances = ", ".join(f"{name} {chance:.0%}" for name, chance in self.probabilities.items())
        return f"{self.label} ({chances})"
