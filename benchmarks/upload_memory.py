"""The memory that a large CSV adds to the server and its workers, and how much of it stays."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil

import causecast
from tests.harness import Server

COLUMNS = 40
MAX_TIMES_SIZE = 1
PEER = "import pandas, sys; pandas.read_csv(sys.argv[1])"


def write_csv(path: Path, kind: str, size: float) -> None:
    random = np.random.default_rng(0)
    shape = (50_000, COLUMNS)
    cells = random.integers(0, 2, shape) if kind == "flags" else random.normal(size=shape).round(4)
    header, rows = pd.DataFrame(cells).add_prefix("x").to_csv(index=False).split("\n", 1)
    with path.open("w") as file:
        file.write(f"{header}\n")
        while file.tell() < size:
            file.write(rows)


def resident(process: psutil.Process) -> int:
    """With its children's, and with the pages of mapped files."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for one in (process, *process.children(recursive=True)):
            total += one.memory_info().rss
    return total


def peak_during(process: psutil.Process, work: Callable[[], object]) -> int:
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while not running.done():
            peak = max(peak, resident(process))
            time.sleep(0.02)
        running.result()
    return peak


def measure(folder: Path, kind: str, megabytes: float, at_once: int, http: bool) -> bool:
    write_csv(path := folder / "table.csv", kind, megabytes * 1e6)
    size = path.stat().st_size
    with (
        Server(folder / "home", http="127.0.0.1:0") as server,
        causecast.connect(server.address) as cc,
    ):

        def post(path: Path) -> None:
            with path.open("rb") as file:
                url = f"{server.url}/v1/datasets"
                httpx.post(url, content=file, timeout=600, trust_env=False).raise_for_status()

        process = psutil.Process(server.process.pid)
        cc.upload(pd.DataFrame({"a": [1]}))
        idle, started = resident(process), sum(process.cpu_times()[:2])
        with ThreadPoolExecutor(at_once) as pool:
            peak = (
                peak_during(
                    process, lambda: list(pool.map(post if http else cc.upload, [path] * at_once))
                )
                - idle
            )
        seconds = (sum(process.cpu_times()[:2]) - started) / at_once
        time.sleep(1)
        kept = resident(process) - idle
    peer = psutil.Process((reading := subprocess.Popen([sys.executable, "-c", PEER, path])).pid)
    print(
        f"{at_once} x {size / 1e6:.0f} MB of {kind}: {peak / 1e6:.0f} MB more at the peak "
        f"({peak / size / at_once:.2f} times the size), {kept / 1e6:.0f} MB kept, "
        f"{seconds:.1f} CPU seconds each. "
        f"pandas.read_csv holds {peak_during(peer, reading.wait) / size:.1f} times."
    )
    return peak <= MAX_TIMES_SIZE * size * at_once


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=500)
    parser.add_argument("--at-once", type=int, default=1)
    parser.add_argument("--http", action="store_true", help="in place of gRPC")
    parser.add_argument("--kinds", nargs="+", default=["numbers", "flags"])
    arguments = parser.parse_args()
    met = []
    for kind in arguments.kinds:
        with tempfile.TemporaryDirectory() as folder:
            met.append(
                measure(Path(folder), kind, arguments.megabytes, arguments.at_once, arguments.http)
            )
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
