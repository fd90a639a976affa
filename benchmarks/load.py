"""Sixteen clients asking without pause on chicago_crime, alone and then while models train."""

import argparse
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pandas as pd
import psutil

import causecast
from benchmarks.panels import DATA
from causecast.v1 import forecasts_pb2 as pb
from causecast.v1.forecasts_pb2_grpc import ForecastServiceStub
from tests.harness import Server

CLIENTS = 16
DAYS = list(pd.date_range(end="2018-01-01", periods=200).astype(str))
"""More days than the server keeps answers for, so many are computed afresh."""


def ask(address: str, seed: int, until: float) -> tuple[list[float], int]:
    """Half the next forecast, four in ten another day's, and the rest what-ifs."""
    chance, times, errors = random.Random(seed), [], 0
    with grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        stub = ForecastServiceStub(channel)
        while (started := time.perf_counter()) < until:
            draw, day = chance.random(), chance.choice(DAYS)
            dates = {"start": day, "end": day} if draw > 0.5 else {}
            try:
                if draw > 0.9:
                    list(
                        stub.WhatIf(
                            pb.WhatIfRequest(name="models/m", treatment="theft", **dates),
                            timeout=30,
                        )
                    )
                else:
                    list(stub.Forecast(pb.ForecastRequest(name="models/m", **dates), timeout=30))
                    times.append(time.perf_counter() - started)
            except grpc.RpcError:
                errors += 1
    return times, errors


def phase(server: Server, seconds: float, title: str) -> float:
    until, process, memory = time.perf_counter() + seconds, psutil.Process(server.process.pid), []
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(ask, server.address, seed, until) for seed in range(CLIENTS)]
        for _ in range(int(seconds)):
            time.sleep(1)
            memory.append(process.memory_info().rss / 1e6)
    times = np.concatenate([client.result()[0] for client in clients])
    median, p99 = np.quantile(times, [0.5, 0.99]) * 1000
    errors = sum(client.result()[1] for client in clients)
    print(
        f"{title}: {len(times):,} forecasts, {errors} errors, median {median:.0f} ms, "
        f"p99 {p99:.0f} ms"
    )
    fifths = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(memory, 5))
    print(f"  The server's median MB in each fifth: {fifths}; peak {max(memory):.0f}", flush=True)
    return p99


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--home", type=Path, help="keep the model here, to train only once")
    seconds = (arguments := parser.parse_args()).seconds
    folder, stop = DATA / "events" / "chicago_crime", threading.Event()
    with (
        tempfile.TemporaryDirectory() as home,
        Server(arguments.home or Path(home)) as server,
        causecast.connect(server.address) as cc,
    ):

        def train(name: str) -> causecast.Job:
            return cc.train_forecaster(
                folder / "events.csv.gz",
                outcome="assault",
                edges=folder / "edges.csv",
                name=name,
                wait=False,
            )

        def keep_training() -> int:
            finished, job = 0, train("other")
            while not stop.wait(0.5):
                if job.refresh().done:
                    finished, job = finished + 1, (job.wait(), train("other"))[1]
            return finished

        (cc.forecaster("m") if cc.models() else train("m").wait()).forecast(DAYS[0])
        alone = phase(server, seconds / 5, "Alone")
        with ThreadPoolExecutor(1) as pool:
            trainer = pool.submit(keep_training)
            try:
                busy = phase(server, seconds, "While training")
            finally:
                stop.set()
        print(
            f"Trainings finished meanwhile: {trainer.result()}. Ratio of p99s: {busy / alone:.2f}"
        )


if __name__ == "__main__":
    main()
