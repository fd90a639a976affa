"""Each design against its Python peers, on a million rows by 20 covariates, in the same run.

Each contender has a process of its own and one thread. It first runs on a small table, so that no
import is timed, and is then timed in CPU seconds from a table in memory. The peak memory is the
whole process's, with the table.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pyarrow as pa

from benchmarks.designs.cases import find
from causecast_models.tables import Table

OURS = "causecast"
WARM_UP_ROWS = 5_000


def run(name: str, contender: str, rows: int) -> tuple[float, float, object]:
    race = find("SPEED", [name])[name]
    contend = race.ours if contender == OURS else race.peers[contender]
    for size in (WARM_UP_ROWS, rows):
        table = race.make(size)
        if contender == OURS:
            table = Table(pa.Table.from_pandas(table))
        started = time.process_time()
        answer = contend(table)
    seconds = time.process_time() - started
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--alone", action="store_true", help="Leave out the peers.")
    parser.add_argument("cases", nargs="*", help="Parts of the names of the cases to run.")
    arguments = parser.parse_args()
    # A spawned process would inherit the peak memory of this one.
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        for name, race in find("SPEED", arguments.cases).items():
            ours = None
            for contender in (OURS, *(() if arguments.alone else race.peers)):
                seconds, peak, answer = pool.submit(run, name, contender, arguments.rows).result()
                ours = ours or seconds
                estimate = f"{answer:9.4f}" if isinstance(answer, float) else ""
                figures = f"{seconds:6.2f} s {seconds / ours:5.1f}x {peak:5.2f} GB {estimate}"
                print(f"{name:32}{contender:14}{figures}", flush=True)


if __name__ == "__main__":
    main()
