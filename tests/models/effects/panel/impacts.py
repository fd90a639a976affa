"""Shorthand for the tests of impact studies."""

import pyarrow as pa

from causecast_models.effects.panel import ImpactOptions, estimate_impact
from causecast_models.tables import Table

ROLES = {"unit": "unit", "time": "time", "treatment": "treated", "outcome": "y"}


def impact_of(rows, **options):
    table = Table(pa.Table.from_pandas(rows, preserve_index=False))
    return estimate_impact(table, ImpactOptions(**ROLES | options))


def reasons(impact):
    return {note.reason for note in impact.warnings}


def covers(impact, truth):
    return impact.ci_low <= truth <= impact.ci_high
