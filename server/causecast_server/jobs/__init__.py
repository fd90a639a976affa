"""Work that runs in worker processes.

A kind of job is the module of that name here, with `run(job: Job) -> None`. It is imported only by
the worker that runs it, so that a study never loads torch.
"""


def module_of(kind: str) -> str:
    # No module can be called `import`.
    return f"{__name__}.{'importing' if kind == 'import' else kind}"
