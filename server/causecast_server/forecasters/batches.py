"""The tables of an append or a forecast, from stored datasets, inline files and rows."""

import hashlib
import io
import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from google.protobuf.struct_pb2 import Struct

from causecast.v1.forecasts_pb2 import AppendEventsRequest, ForecastRequest
from causecast_models.errors import Refusal, TooLarge, invalid_option, listing
from causecast_models.forecasting.data.batches import Batch
from causecast_models.tables import Table
from causecast_models.tables.reader import read_batches
from causecast_server.predictors import MAX_TYPED_ROWS
from causecast_server.services.uploads import HEADER_OPTIONS, reading
from causecast_server.store import Store
from causecast_server.store.fingerprints import fingerprint


def read_batch(store: Store, request: AppendEventsRequest) -> Batch:
    named = {request.events, *request.covariates, request.interventions, request.locations}
    if unused := set(request.files) - named:
        raise invalid_option("files", f"holds {listing(sorted(unused))}, which no field names")
    table = partial(_table, store, request)
    return Batch(
        events=table("events", request.events, request.rows),
        covariates=read_covariates(store, request),
        interventions=table("interventions", request.interventions, request.intervention_rows),
        locations=table("locations", request.locations),
        observed_until=request.observed_until,
        replace=tuple(request.replace),
        quiet=tuple(request.quiet),
    )


def read_covariates(store: Store, request: AppendEventsRequest | ForecastRequest) -> list[Table]:
    tables = [_table(store, request, "covariates", name) for name in request.covariates]
    tables.append(_table(store, request, "covariates", "", request.covariate_rows))
    return [table for table in tables if table is not None]


def _table(
    store: Store, request: Any, role: str, name: str, rows: Sequence[Struct] = ()
) -> Table | None:
    def parse(content: bytes, **options: str) -> Table:
        with reading(store.settings) as limits:
            batches = read_batches(io.BytesIO(content), limits, **options)
            return Table(pa.Table.from_batches(list(batches)), role)

    if name and rows:
        raise invalid_option(role, "is given twice, as a table and as rows")
    if rows:
        return parse(_as_json(rows))
    if name not in request.files:
        return store.datasets.open(name, role) if name else None
    try:
        return parse(request.files[name].content, **_options(request.files[name]))
    except Refusal as error:
        error.args = (f"{name}: {error}",)
        raise


def digest_of(batch: Batch) -> str:
    """The same rows give the same digest, in any order and however they were sent."""
    tables = (batch.events, batch.interventions, batch.locations, *batch.covariates)
    content = [None if one is None else fingerprint(one.data) for one in tables]
    periods = [batch.observed_until, sorted(batch.replace), sorted(batch.quiet)]
    return hashlib.sha256(json.dumps([content, periods]).encode()).hexdigest()


def digest_of_bytes(store: Store, request: AppendEventsRequest) -> str:
    """What releases up to 9d52fa2 stored for a batch, which may be resent after an upgrade."""

    def of(name: str) -> str:
        if name not in request.files:
            return name and store.datasets.digest(name)
        file = request.files[name]
        return hashlib.sha256(file.content + "".join(_options(file).values()).encode()).hexdigest()

    digested = AppendEventsRequest(
        events=of(request.events),
        covariates=map(of, request.covariates),
        interventions=of(request.interventions),
        locations=of(request.locations),
        observed_until=request.observed_until,
        replace=request.replace,
        quiet=request.quiet,
        rows=request.rows,
        covariate_rows=request.covariate_rows,
        intervention_rows=request.intervention_rows,
    )
    return hashlib.sha256(digested.SerializeToString(deterministic=True)).hexdigest()


def _options(file: Any) -> dict[str, str]:
    return {name: getattr(file.options, name) for name in HEADER_OPTIONS}


def _as_json(rows: Sequence[Struct]) -> bytes:
    """So that rows are read as a file of them is. A Struct holds every number as a float."""
    if len(rows) > MAX_TYPED_ROWS:
        message = f"Up to {MAX_TYPED_ROWS:,} rows fit in a request. Upload more as a table."
        raise TooLarge("TOO_MANY_ROWS", message)
    cells = [{name: _cell(name, row[name]) for name in sorted(row)} for row in rows]
    return json.dumps(cells).encode()


def _cell(name: str, value: object) -> object:
    if not isinstance(value, str | float | int | None):
        raise invalid_option("rows", f"has a list or an object in {listing([name])}")
    return int(value) if isinstance(value, float) and value.is_integer() else value
