"""Work that runs in worker processes.

A kind of job is the module of that name here, with `run(job: Job) -> None`. It is imported only by
the worker that runs it, so that a study never loads torch.
"""

from causecast_server.contract import DESIGNS


def module_of(kind: str) -> str:
    """Every design of study shares one, and no module can be called `import`."""
    name = "study" if kind in DESIGNS else "importing" if kind == "import" else kind
    return f"{__name__}.{name}"
