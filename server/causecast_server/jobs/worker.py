"""A worker process: it reads `JOB ATTEMPT` lines, runs each and answers with an empty line."""

import importlib
import logging
import os
import queue
import sys
import threading

from causecast_server import tracing
from causecast_server.jobs import module_of
from causecast_server.jobs.job import execute
from causecast_server.logs import start_logging
from causecast_server.store.jobs import Attempt

logger = logging.getLogger("causecast_server.jobs.worker")


def main() -> None:
    start_logging(os.environ["CAUSECAST_LOG_LEVEL"])
    # Whatever a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    attempts: queue.SimpleQueue[Attempt] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            job, number = line.split()
            attempts.put(Attempt(job, int(number)))
        tracing.flush()
        os._exit(0)  # The server has gone, so stop at once, even in mid-job.

    threading.Thread(target=listen, daemon=True).start()
    # While the server starts. Arrow would otherwise load pandas in the middle of the first job.
    for module in (module_of("study"), "causecast_models.effects.binary", "pandas"):
        importlib.import_module(module)
    while True:
        try:
            execute(attempts.get())
        except Exception:
            logger.exception("A job's end could not be recorded")
        answers.write(b"\n")


if __name__ == "__main__":
    main()
