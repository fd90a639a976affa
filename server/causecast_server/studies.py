"""What the job of every design does: a study of each outcome, stored with the caller's captions.

A design's request has `outcomes` and `captions`. Its message has `name`, `create_time`,
`treatment`, `outcome`, `level`, `p_value`, `warnings` and `captions`, and lists its comparisons in
`contrasts` if it makes several.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from causecast.v1.common_pb2 import Warning as WarningMessage
from causecast.v1.studies_pb2 import OutcomeTest, StudyGroup
from causecast_models.errors import Unanswerable, invalid_option
from causecast_models.progress import Progress, portion
from causecast_models.tables import Table
from causecast_server.jobs.job import Job
from causecast_server.messages import LARGEST_MESSAGE, Options, to_options
from causecast_server.store.studies import pack
from causecast_server.store.tables import encode_table

MOST_OUTCOMES = 50
"""A judgement: each is a whole study, and all come back in one message."""


def run_design(
    job: Job,
    request: Any,
    options: type[Options],
    estimate: Callable[[Table, Options, Progress], Any],
    message: Callable[..., Any],
) -> None:
    """The whole job of a design whose request has a `dataset`, `design`, `options` and
    `table_options`, and whose dataclass of results has the fields of its `message`."""
    table = job.store.datasets.open(request.dataset, "table")
    given = request.design, request.options, request.table_options

    def analyse(outcome: str, progress: Progress) -> Any:
        chosen = to_options(options, *given, outcome=outcome)
        return message(**asdict(estimate(table, chosen, progress)))

    publish_study(job, request, request.design.outcome, analyse)


def publish_study(
    job: Job, request: Any, outcome: str, analyse: Callable[[str, Progress], Any]
) -> None:
    """Store the message that `analyse` gives for `outcome`, or the group of the request's."""
    if not (outcomes := list(dict.fromkeys(request.outcomes))):
        return store_study(job, request, analyse(outcome, job.progress))
    if outcome:
        raise invalid_option("outcomes", "replaces outcome; give one or the other")
    if len(outcomes) > MOST_OUTCOMES or not all(outcomes):
        raise invalid_option("outcomes", f"names from 1 to {MOST_OUTCOMES} columns")
    studies = [
        analyse(name, portion(job.progress, done / len(outcomes), (done + 1) / len(outcomes)))
        for done, name in enumerate(outcomes)
    ]
    for study in studies:
        study.captions.CopyFrom(request.captions)
    return store_study(job, request, _group(studies))


def store_study(
    job: Job, request: Any, study: Any, parts: Mapping[str, pa.Table] | None = None
) -> None:
    """End the job with this message. `parts` are its row-level results, by name."""
    study.captions.CopyFrom(request.captions)
    if study.ByteSize() > LARGEST_MESSAGE:
        message = "The answer is too large to send. Ask for fewer outcomes or covariates."
        raise Unanswerable("ANSWER_TOO_LARGE", message)
    parts = parts or {}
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
