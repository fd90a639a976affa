"""A forecaster's answers as frames, with their source and warnings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from google.protobuf.message import Message

from causecast.arguments import Names, texts
from causecast.errors import Error, Note, to_notes, warn
from causecast.transport.columns import Columns, rows_of
from causecast.transport.records import to_record
from causecast.v1 import forecasts_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

COUNTS = (
    *("count0", "count1", "count_change", "count_naive", "count_ate", "count_low", "count_high"),
    *("rate_ratio", "rate_ratio_low", "rate_ratio_high"),
)
CHANCES = (
    *(
        "p0",
        "p1",
        "effect",
        "naive",
        "ate",
        "ci_low",
        "ci_high",
        "att",
        "att_ci_low",
        "att_ci_high",
    ),
    *(
        "spillover",
        "spillover_low",
        "spillover_high",
        "history_only",
        "placebo",
        "placebo_std_error",
    ),
)


def place_names(locations: Names | None) -> list[str]:
    places = texts(locations)
    if locations is not None and not places:
        message = "locations is empty. Leave it out to mean all."
        raise Error.invalid("INVALID_OPTION", message, "locations")
    return places


def answer_frame(kind: type[Message], parts: Sequence[Any]) -> "pd.DataFrame":
    return answer_columns(kind, parts).frame()


def answer_columns(kind: type[Message], parts: Sequence[Any]) -> Columns:
    columns = Columns(kind, rows_of(parts), parts[0])
    columns.attrs = to_record(parts[0].source) | {"warnings": to_notes(parts[0].warnings)}
    warn(columns.attrs["warnings"], stacklevel=4)
    return columns


def counts_first(frame: "pd.DataFrame", model: pb.Forecaster) -> "pd.DataFrame":
    """For a busy outcome, whose chance is 1 whatever is done, the chance's columns go last."""
    if not model.is_busy:
        return frame
    names = [name for name in frame.columns if name not in (*COUNTS, *CHANCES)]
    at = next(index for index, name in enumerate(frame.columns) if name in CHANCES)
    return frame[[n for n in (*names[:at], *COUNTS, *names[at:], *CHANCES) if n in frame]]


def annotate(
    frame: "pd.DataFrame", source: pb.AnswerSource, notes: list[Note], stacklevel: int
) -> "pd.DataFrame":
    frame.attrs.update(to_record(source).items(), warnings=notes)
    warn(notes, stacklevel + 1)
    return frame
