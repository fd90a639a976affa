"""Work that runs in worker processes.

A kind of job is the module of that name here, with `run(job: Job) -> None`. It is imported only by
the worker that runs it, so that a study never loads torch.
"""


def module_of(kind: str) -> str:
    # No module can be called `import`.
    return f"{__name__}.{'importing' if kind == 'import' else kind}"


KINDS = {
    "description": "causecast_server.jobs.description",
    "study": "causecast_server.jobs.study",
    "effect_model": "causecast_server.jobs.effect_model",
    "forecaster": "causecast_server.jobs.forecaster",
    "retraining": "causecast_server.jobs.retraining",
    "import": "causecast_server.jobs.importing",
    "graph": "causecast_server.jobs.graph",
    "graph_fit": "causecast_server.jobs.graph_fit",
    "graph_check": "causecast_server.jobs.graph_check",
    "network": "causecast_server.jobs.network",
    "ranking": "causecast_server.jobs.ranking",
    "direction": "causecast_server.jobs.direction",
    "backtest": "causecast_server.jobs.backtest",
}
