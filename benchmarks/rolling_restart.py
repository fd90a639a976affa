"""Both of two replicas are replaced, under load, behind a balancer that learns of it from probes.

The callers never retry. Exits with 1 if a call failed, an append was lost or a job did not succeed.
"""

import argparse
import asyncio
import itertools
import json
import sys
import tempfile
import threading
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import grpc

import causecast
from causecast.v1 import forecasts_pb2 as pb
from causecast.v1.forecasts_pb2_grpc import ForecastServiceStub
from causecast_models.simulation.city import City, Mechanism
from tests.harness import CONFOUNDED, Server, confounded, eventually, free_port

PROBE_SECONDS, PAUSE_SECONDS, SETTLE_SECONDS, DEADLINE = 2, 0.02, 3, 60


class Balancer:
    """Deals connections among the replicas that were ready when last probed, as kube-proxy does."""

    def __init__(self) -> None:
        self.replicas, self.ready, self._turns = [], [], itertools.count()
        self.grpc, self.http = free_port(), free_port()
        threading.Thread(target=asyncio.run, args=[self._run()], daemon=True).start()

    async def _run(self) -> None:
        for port, field in ((self.grpc, "address"), (self.http, "url")):
            await asyncio.start_server(
                lambda *ends, f=field: self._join(f, *ends), "127.0.0.1", port
            )
        while True:
            self.ready = await asyncio.to_thread(lambda: list(filter(is_ready, self.replicas)))
            await asyncio.sleep(PROBE_SECONDS)

    async def _join(self, field, reader, writer) -> None:
        async def pour(source, sink):
            with suppress(OSError):
                while data := await source.read(2**16):
                    sink.write(data)
            sink.close()

        replica = self.ready[next(self._turns) % len(self.ready)]
        port = int(getattr(replica, field).rpartition(":")[2])
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))
        writer.close()


def is_ready(replica: Server) -> bool:
    with suppress(OSError, HTTPException):
        (connection := HTTPConnection(replica.metrics_address)).request("GET", "/ready")
        return connection.getresponse().status == 200
    return False


def callers(balancer: Balancer, city: City):
    """Each is a name, and a function that makes one call on a connection of its own."""
    address = f"127.0.0.1:{balancer.grpc}"
    for _ in range(4):
        channel = grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
        method, request = ForecastServiceStub(channel).Forecast, pb.ForecastRequest(name="models/m")
        yield "gRPC forecasts", lambda call=method, r=request: list(call(r, timeout=DEADLINE))
    for _ in range(4):
        connection = HTTPConnection("127.0.0.1", balancer.http, timeout=DEADLINE)
        yield "HTTP forecasts", lambda kept=connection: forecast_over_http(kept)
    cc = causecast.connect(address, retry_for=0, timeout=DEADLINE)
    row = [{"date": city.date(0), "location": city.places[0], "event_type": "unrest"}]
    yield "appends", lambda: (cc.feed("m").append(row), time.sleep(0.5))
    yield "studies", lambda: (cc.estimate_effect(confounded(), **CONFOUNDED), time.sleep(0.5))


def forecast_over_http(connection: HTTPConnection) -> None:
    try:
        connection.request("GET", "/v1/models/m:forecast")
        json.load(connection.getresponse())["rows"]
    except Exception:
        connection.close()
        raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay", type=float, default=5, help="shutdown_delay_seconds")
    settings = {"shutdown_delay_seconds": parser.parse_args().delay, "drain_seconds": 20}
    settings["preload"] = True
    warnings.simplefilter("ignore", causecast.DataWarning)
    balancer, done, tally = Balancer(), threading.Event(), []
    city = City(Mechanism(rows=3, columns=3, periods=200))

    def start() -> Server:
        replica = Server(Path(home), http="127.0.0.1:0", metrics_listen="127.0.0.1:0", **settings)
        balancer.replicas.append(replica)
        eventually(lambda: replica in balancer.ready)
        return replica

    def keep_calling(name, call) -> None:
        while not done.wait(PAUSE_SECONDS):
            try:
                call()
                tally.append((name, "answered"))
            except Exception as error:
                tally.append((name, f"failed: {' '.join(repr(error).split())[:130]}"))

    with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(16) as pool:
        try:
            old = [start(), start()]
            events = city.events[city.events.event_type == "unrest"]
            causecast.connect(old[0].address).train_forecaster(events, outcome="unrest", name="m")
            running = [pool.submit(keep_calling, *one) for one in callers(balancer, city)]
            eventually(lambda: len({name for name, _ in tally}) == 4)
            for leaving in old:
                time.sleep(SETTLE_SECONDS)
                newest = start()
                leaving.__exit__()
            time.sleep(SETTLE_SECONDS)
            done.set()
            [one.result() for one in running]
            stored = causecast.connect(newest.address).forecaster("m").forecast().attrs["revision"]
        finally:
            done.set()
            for replica in balancer.replicas:
                replica.kill()
    counts = Counter(tally)
    for (name, outcome), count in sorted(counts.items()):
        print(f"{count:,} {name} {outcome}")
    print(f"{stored} appends are stored")
    sys.exit(stored != counts["appends", "answered"] or any(o != "answered" for _, o in counts))


if __name__ == "__main__":
    main()
