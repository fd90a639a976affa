"""A trained model of individual effects."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from causecast.connection import Connection, build
from causecast.errors import Error, to_notes, warn
from causecast.records import to_frame, to_record
from causecast.uploads import Inputs, TableLike
from causecast.v1 import effects_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

Row = Mapping[str, object]


class EffectModel:
    """Predictions come from the model's current version, unless it was opened as `name@version`."""

    def __init__(self, connection: Connection, message: pb.EffectModel, name: str = "") -> None:
        self._connection, self._message, self._name = connection, message, name or message.model
        self.name: str = message.model.removeprefix("models/")
        self.version: int = message.version
        self.columns: list[str] = list(message.columns)
        self.heterogeneity_p_value: float = message.heterogeneity.p_value
        self.warnings = to_notes(message.warnings)

    def __repr__(self) -> str:
        return f"<EffectModel {self.name}@{self.version} of {self._message.treatment}>"

    def to_dict(self) -> dict[str, Any]:
        return to_record(self._message)

    @property
    def groups(self) -> "pd.DataFrame":
        """Predicted and observed effects on held-out rows, by fifths of the predicted effect."""
        return to_frame(pb.EffectGroup, self._message.heterogeneity.groups)

    @property
    def uplift(self) -> "pd.DataFrame":
        """The gain from treating the rows with the highest predicted effects, or any."""
        return to_frame(pb.UpliftPoint, self._message.heterogeneity.uplift)

    def predict(
        self, rows: TableLike | Row | list[Row], extrapolate: bool = False
    ) -> "pd.DataFrame":
        """y0, y1, effect, ci_low, ci_high, propensity, supported, on a frame's own index.

        One mapping, or a list of them, is answered in a single call with no upload.
        """
        from causecast.frames import from_arrow_chunks

        connection, effects = self._connection, self._connection.effects
        source: pb.PredictEffectsResponse | pb.PredictEffectsInBulkResponse
        if isinstance(rows, Mapping | list):
            plain = [_plain(row) for row in (rows if isinstance(rows, list) else [rows])]
            request = build(
                pb.PredictEffectsRequest, name=self._name, rows=plain, extrapolate=extrapolate
            )
            source = connection.call(effects.PredictEffects, request)
            frame = to_frame(pb.EffectPrediction, source.rows)
        else:
            with Inputs(connection, for_job=False) as inputs:
                bulk = build(
                    pb.PredictEffectsInBulkRequest,
                    name=self._name,
                    dataset=inputs.name(rows),
                    extrapolate=extrapolate,
                )
                source, *chunks = connection.stream(effects.PredictEffectsInBulk, bulk)
            frame = from_arrow_chunks(chunk.data for chunk in chunks)
            if isinstance(rows, type(frame)):
                frame.index = rows.index
        frame.attrs.update(
            model=source.model, version=source.version, warnings=to_notes(source.warnings)
        )
        warn(frame.attrs["warnings"], stacklevel=2)
        return frame


def _plain(row: Row) -> dict[str, object]:
    """numpy's scalars become Python's."""
    if not isinstance(row, Mapping):
        raise Error.invalid("INVALID_TABLE", "Each row is a mapping from column to value.", "rows")
    return {str(name): v.item() if hasattr(v, "item") else v for name, v in row.items()}
