"""A quick call's p99 when idle, and beside waiting clients, stalled uploads and the heaviest
calls."""

import argparse
import multiprocessing
import tempfile
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

import grpc
import numpy as np
from google.longrunning.operations_proto_pb2 import WaitOperationRequest

import causecast
from causecast.v1 import forecasts_pb2 as pb
from causecast.v1.datasets_pb2 import UploadDatasetRequest
from causecast.v1.forecasts_pb2_grpc import ForecastServiceStub
from causecast.v1.graphs_pb2 import LearnGraphRequest
from causecast.v1.graphs_pb2_grpc import GraphServiceStub
from tests.harness import Server, confounded
from tests.heavy import call, heavy_requests

WAITING, STALLED, CALLS, SETTLE_SECONDS = 100, 8, 1_500, 25


def probe(address: str, model: str) -> tuple[float, float, int]:
    """The median and p99 in milliseconds, and the errors. It runs in a process of its own."""
    stub, times, errors = ForecastServiceStub(grpc.insecure_channel(address)), [], 0
    for _ in range(CALLS):
        time.sleep(0.01)
        started = time.perf_counter()
        try:
            list(stub.Forecast(pb.ForecastRequest(name=model), timeout=30))
        except grpc.RpcError:
            errors += 1
        times.append(time.perf_counter() - started)
    median, p99 = 1000 * np.quantile(times[20:], [0.5, 0.99])
    return median, p99, errors


def prepared(cc: causecast.Client, home: Path) -> dict[str, bytes]:
    """The heavy requests, whose models are trained only if the home lacks them."""
    if not (folder := home / "requests").exists():
        requests = heavy_requests(cc)
        folder.mkdir()
        for name, request in requests.items():
            (folder / name).write_bytes(request)
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, help="keep the models here, to train only once")
    kept = parser.parse_args().home
    warnings.simplefilter("ignore", causecast.DataWarning)
    done = threading.Event()

    def stalled():
        yield UploadDatasetRequest(header={}).SerializeToString()
        done.wait()

    def keep_calling(name: str, request: bytes) -> None:
        while not done.wait(0.5):
            with suppress(grpc.RpcError, ValueError):
                list(call(channel, name)(iter([request]), 120))

    with (
        tempfile.TemporaryDirectory() as home,
        Server(kept or Path(home), max_long_calls=16) as server,
        causecast.connect(server.address) as cc,
        grpc.insecure_channel(server.address) as channel,
        multiprocessing.get_context("spawn").Pool(1) as prober,
    ):
        requests = prepared(cc, server.home)
        arguments = server.address, pb.ForecastRequest.FromString(requests["Forecast"]).name
        idle = prober.apply(probe, arguments)
        endless = LearnGraphRequest(
            dataset=cc.upload(confounded(rows=200_000)).name, options={"bootstrap": 1000}
        )
        wait = WaitOperationRequest(name=GraphServiceStub(channel).LearnGraph(endless).name)
        held = [call(channel, "UploadDataset")(stalled()) for _ in range(STALLED)]
        for item in [*requests.items(), *[("WaitOperation", wait.SerializeToString())] * WAITING]:
            threading.Thread(target=keep_calling, args=item, daemon=True).start()
        time.sleep(SETTLE_SECONDS)
        busy = prober.apply(probe, arguments)
        print(
            f"Uploads still stalled at the end: {sum(not one.done() for one in held)} of "
            f"{len(held)}"
        )
        done.set()
        cc.job(wait.name).cancel()
    for name, figures in (("Idle", idle), ("Crowded", busy)):
        print("{}: median {:.1f} ms, p99 {:.1f} ms, {} errors".format(name, *figures))
    print(f"Ratio of p99s: {busy[1] / idle[1]:.1f}")


if __name__ == "__main__":
    main()
