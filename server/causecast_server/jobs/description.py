"""Describing a table's columns."""

from causecast.v1.datasets_pb2 import DatasetDescription, DescribeDatasetRequest
from causecast_models.progress import portion
from causecast_models.tables.audit.survey import survey
from causecast_models.tables.description import describe_columns
from causecast_server.jobs.job import Job
from causecast_server.messages import as_messages


def run(job: Job) -> None:
    dataset = DescribeDatasetRequest.FromString(job.request).dataset
    table = job.store.datasets.open(dataset, "table")
    columns = as_messages(describe_columns(table, portion(job.progress, 0, 0.5)))
    findings = survey(table, portion(job.progress, 0.5, 1))
    notes = as_messages(dict.fromkeys([*findings, *table.notes]))
    job.finish(
        DatasetDescription(format=table.form, row_count=len(table), rows=columns, warnings=notes),
        about=dataset,
    )
