"""How one version of a forecaster did beside another."""

from typing import TYPE_CHECKING

from causecast.results.result import Result
from causecast.transport.connection import Connection
from causecast.transport.records import to_frame
from causecast.v1 import forecasts_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd


class VersionComparison(Result, message=pb.VersionComparison):
    """`verdict` is better, no_worse, worse or undecided. `change` is the share by which the loss
    of `version` exceeds that of `against`. Like its interval, it is None with too few `periods`."""

    def __init__(self, connection: Connection, message: pb.VersionComparison) -> None:
        super().__init__(connection, message)
        record = self.to_dict()
        self.version: int = message.source.version
        self.against: int = message.against
        self.verdict: str = message.verdict
        self.is_no_worse: bool = self.verdict in ("better", "no_worse")
        self.periods: int = message.periods
        self.change: float | None = record["change"]
        self.ci_low: float | None = record["ci_low"]
        self.ci_high: float | None = record["ci_high"]

    def __repr__(self) -> str:
        return self.headline

    @property
    def headline(self) -> str:
        return str(self._message.summary)

    @property
    def scores(self) -> "pd.DataFrame":
        """Both versions' scores at each lead, with the columns of `validation`."""
        return to_frame(pb.Score, self._message.rows)
