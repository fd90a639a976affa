"""An answer's frame, as the fields of its messages."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd
from google.protobuf.message import Message

from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.notes import Note
from causecast_server.forecasters.descriptions import answer_source
from causecast_server.messages import as_messages, in_replies
from causecast_server.store.models import Version

Answers = dict[type, Callable[[LiveForecaster, Version, Any], Iterator[Any]]]
"""For each type of request, the function that gives its replies."""


def given(request: Message, **required: object) -> dict[str, Any]:
    """The fields that are set, but for the model's name. The rest keep the library's defaults."""
    fields = {field.name: value for field, value in request.ListFields() if field.name != "name"}
    return fields | required


def heading(live: LiveForecaster, version: Version, notes: Iterable[Note]) -> dict[str, Any]:
    warnings = as_messages(dict.fromkeys((*notes, *live.notes)))
    return {"source": answer_source(version, live.log), "warnings": warnings}


def parts(
    live: LiveForecaster,
    version: Version,
    frame: pd.DataFrame,
    notes: Iterable[Note] = (),
    extra_bytes: int = 0,
) -> Iterator[dict[str, Any]]:
    """Only the first has the source and the warnings."""
    first = heading(live, version, notes)
    for part in in_replies(frame, extra_bytes):
        yield first | part
        first = {}
