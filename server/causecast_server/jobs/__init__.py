"""Work that runs in worker processes.

A kind of job is a module with `run(job: Job) -> None`, listed here. It is imported only by the
worker that runs it, so that a study never loads torch.
"""

KINDS = {
    "study": "causecast_server.jobs.study",
    "effect_model": "causecast_server.jobs.effect_model",
    "forecaster": "causecast_server.jobs.forecaster",
    "retraining": "causecast_server.jobs.retraining",
    "import": "causecast_server.jobs.importing",
    "backtest": "causecast_server.jobs.backtest",
}
