"""The job of every design: a study of each outcome, stored with the caller's captions.

A design's request has a `dataset`, `captions` and messages of options, and may have `outcomes` and
a `graph`. Its result has `name`, `create_time` and `captions`. To be grouped it also needs
`treatment`, `outcome`, `level`, `p_value` and `warnings`, and `contrasts` if it makes several.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib import import_module
from typing import Any

import pyarrow as pa
from google.protobuf.message import Message

from causecast.v1.common_pb2 import Warning as WarningMessage
from causecast.v1.studies_pb2 import OutcomeTest, StudyGroup
from causecast_models.errors import Unanswerable, invalid_option
from causecast_models.progress import portion
from causecast_server.contract import DESIGNS
from causecast_server.jobs.job import Job
from causecast_server.messages import MAX_MESSAGE_BYTES, to_options
from causecast_server.store.studies import pack
from causecast_server.store.tables import encode_table

NOT_OPTIONS = ("graph", "captions")
MAX_OUTCOMES = 50
"""A judgement: each is a whole study, and all come back in one message."""


def run(job: Job) -> None:
    declared = DESIGNS[job.kind]
    design = import_module(f"causecast_models.effects.{declared.folder}").DESIGN
    request = declared.request.FromString(job.request)
    options = _options_by_outcome(design.Options, request)
    table, graph = job.store.datasets.open(request.dataset, "table"), None
    if hasattr(request, "graph") and request.HasField("graph"):
        from causecast_server.graphs.messages import read_source

        graph = read_source(job.store, request.graph)

    studies = []
    for done, chosen in enumerate(options):
        progress = portion(job.progress, done / len(options), (done + 1) / len(options))
        found = design.run(table, chosen, progress, graph)
        studies.append(declared.result(**asdict(found.study), captions=request.captions))
    if getattr(request, "outcomes", None):
        _store(job, _group(studies), {})
    else:
        _store(job, studies[0], found.parts)


def _options_by_outcome(kind: type[Any], request: Any) -> list[Any]:
    fields = [name for name in request.DESCRIPTOR.fields_by_name if name not in NOT_OPTIONS]
    messages = [one for name in fields if isinstance(one := getattr(request, name), Message)]
    if not (outcomes := list(dict.fromkeys(getattr(request, "outcomes", ())))):
        return [to_options(kind, *messages)]
    if any(getattr(message, "outcome", "") for message in messages):
        raise invalid_option("outcomes", "replaces outcome; give one or the other")
    if len(outcomes) > MAX_OUTCOMES or not all(outcomes):
        raise invalid_option("outcomes", f"names from 1 to {MAX_OUTCOMES} columns")
    return [to_options(kind, *messages, outcome=outcome) for outcome in outcomes]


def _store(job: Job, study: Any, parts: Mapping[str, pa.Table]) -> None:
    """End the job with this message. `parts` are its row-level results, by name."""
    if study.ByteSize() > MAX_MESSAGE_BYTES:
        message = "The answer is too large to send. Ask for fewer outcomes or covariates."
        raise Unanswerable("ANSWER_TOO_LARGE", message)
    with job.store.database.transaction(*map(encode_table, parts.values())) as transaction:
        files = dict(zip(parts, transaction.written, strict=True))
        job.store.studies.add(transaction, study, files)
        job.publish(transaction, study, made=study.name)


def _group(studies: Sequence[Any]) -> StudyGroup:
    """Holm's adjustment holds whatever the tests' dependence, so outcomes may differ in rows."""
    from statsmodels.stats.multitest import multipletests

    tests = [
        OutcomeTest(**_figures(contrast), outcome=study.outcome)
        for study in studies
        for contrast in getattr(study, "contrasts", [study])
    ]
    adjusted = multipletests([test.p_value for test in tests], method="holm")[1]
    for test, p_value in zip(tests, adjusted, strict=True):
        test.adjusted_p_value = p_value
    return StudyGroup(
        treatment=studies[0].treatment,
        level=studies[0].level,
        captions=studies[0].captions,
        tests=tests,
        studies=map(pack, studies),
        warnings=_warnings(studies),
    )


def _warnings(studies: Sequence[Any]) -> list[WarningMessage]:
    """Each once, after the outcomes that it concerns unless it concerns them all."""
    concerns: dict[tuple[str, str], list[str]] = {}
    for study in studies:
        label = study.captions.labels.get(study.outcome, study.outcome)
        for note in study.warnings:
            concerns.setdefault((note.reason, note.message), []).append(label)
    return [
        WarningMessage(
            reason=reason,
            message=message if len(names) == len(studies) else f"{', '.join(names)}: {message}",
        )
        for (reason, message), names in concerns.items()
    ]


def _figures(message: Any) -> dict[str, Any]:
    wanted = {"arm", "estimate", "std_error", "ci_low", "ci_high", "p_value"}
    return {
        field.name: getattr(message, field.name)
        for field in message.DESCRIPTOR.fields
        if field.name in wanted and (not field.has_presence or message.HasField(field.name))
    }
