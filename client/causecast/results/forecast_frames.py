"""A forecaster's answers as frames, with their source and warnings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from google.protobuf.message import Message

from causecast.arguments import Names, texts
from causecast.errors import Error, Note, to_notes, warn
from causecast.transport.records import to_frame, to_record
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
    frame = to_frame(kind, (row for part in parts for row in part.rows))
    return annotate(frame, parts[0].source, to_notes(parts[0].warnings), stacklevel=3)


def with_quantiles(frame: "pd.DataFrame", parts: Sequence[Any]) -> "pd.DataFrame":
    """Add a column for each quantile after `expected_count`, and for each crossed region."""
    import numpy as np

    rows, levels = [row for part in parts for row in part.rows], parts[0].quantiles
    lists = [[*(row.exact_quantiles or row.quantiles)] or [np.nan] * len(levels) for row in rows]
    after = list(frame.columns).index("expected_count") + 1
    for at, column in enumerate(np.reshape(lists, (len(rows), len(levels))).T):
        frame.insert(after + at, f"q{levels[at] * 100:g}", column)
    for at, name in enumerate(parts[0].regions):
        heading = f"{name}_region" if name in frame else name
        frame.insert(2 + at, heading, [row.regions[at] for row in rows])
    return frame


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
