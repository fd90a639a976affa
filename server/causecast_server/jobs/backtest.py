"""Backtesting. The forecasts are kept in a file that expires with the job."""

import pyarrow as pa

from causecast.v1.forecasts_pb2 import Backtest, BacktestRow, RunBacktestRequest
from causecast_models.forecasting.backtest import backtest
from causecast_server.forecasters.amounts import with_exact
from causecast_server.forecasters.requests import read_options, read_sources
from causecast_server.jobs.job import Job
from causecast_server.messages import as_messages, records
from causecast_server.store.tables import encode_table


def run(job: Job) -> None:
    request = RunBacktestRequest.FromString(job.request)
    options = read_options(job.store, request.options)
    log, graph, notes = read_sources(job.store, request.source, request.options)
    result = backtest(
        log, graph, options, request.test_from, request.refit_every, job.progress, job.spread
    )
    response = Backtest(
        name=f"operations/{job.attempt.job}",
        scores=as_messages(result.scores),
        calibration=records(result.calibration),
        cuts=result.cuts,
        outcome=options.outcome,
        threshold=options.threshold,
        is_amount=log.is_amount(options.outcome),
        period=str(log.calendar),
        warnings=as_messages((*result.notes, *notes)),
    )
    rows = with_exact(result.predictions, BacktestRow)
    with job.store.database.transaction(encode_table(pa.table(rows))) as transaction:
        job.publish(transaction, response, file=transaction.written[0])
