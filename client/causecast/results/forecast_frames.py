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


def place_names(locations: Names | None) -> list[str]:
    places = texts(locations)
    if locations is not None and not places:
        message = "locations is empty. Leave it out to mean all."
        raise Error.invalid("INVALID_OPTION", message, "locations")
    return places


def answer_frame(kind: type[Message], parts: Sequence[Any]) -> "pd.DataFrame":
    frame = to_frame(kind, (row for part in parts for row in part.rows))
    return annotate(frame, parts[0].source, to_notes(parts[0].warnings), stacklevel=3)


def annotate(
    frame: "pd.DataFrame", source: pb.AnswerSource, notes: list[Note], stacklevel: int
) -> "pd.DataFrame":
    frame.attrs.update(to_record(source).items(), warnings=notes)
    warn(notes, stacklevel + 1)
    return frame
