"""Real servers and commands, and the few shortcuts that many tests share."""

import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

import causecast
from causecast_models.errors import Refusal
from causecast_models.tables import Table
from causecast_server.store import schema

COMMAND = [sys.executable, "-m", "causecast"]
PATIENCE = 300
"""Seconds to wait for what must happen. Only a test that fails waits so long, on any machine."""
_reserved = []


class Server:
    """`causecast serve` on a loopback port, by default a free one. Its log goes to a file."""

    def __init__(self, home, *, env=None, prefix=(), **settings):
        self.home, self._log = home, tempfile.NamedTemporaryFile("a")  # noqa: SIM115
        # At their usual low priority, workers starve on a busy machine.
        usual = {"listen": "127.0.0.1:0", "home": home, "drain_seconds": 0, "niceness": 0}
        settings = usual | {"shutdown_delay_seconds": 0} | settings
        self.process = subprocess.Popen(
            [*prefix, *COMMAND, "serve"],
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            env=os.environ
            | (env or {})
            | {f"CAUSECAST_{k.upper()}": str(v) for k, v in settings.items()},
        )
        where, _, self.url = self.process.stdout.readline().strip().partition(", with HTTP on ")
        addresses = re.findall(r"(?:127\.0\.0\.\d|\[::1\]):\d+", where)
        assert addresses, self.log
        self.address, self.metrics_address = addresses[0], addresses[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    @property
    def lines(self):
        """Those that are whole. The last may still be being written."""
        return [json.loads(line) for line in self.log.split("\n")[:-1]]

    def logged(self, **fields):
        return [line for line in self.lines if fields.items() <= line.items()]

    @property
    def workers(self):
        return self.children("causecast_server.jobs.worker")

    def children(self, argument):
        return children(argument, self.process.pid)

    def hold_next_job(self):
        """Pause a new server's only worker, so that its job runs until it is stopped."""
        (worker,) = self.workers
        worker.suspend()
        return worker

    @property
    def files(self):
        return stored_files(self.home)

    def begin(self, request):
        """A bare HTTP connection that has sent this text, whose first line is a verb and a path."""
        connection = socket.create_connection(("127.0.0.1", urlsplit(self.url).port), PATIENCE)
        connection.sendall(request.replace("\n", " HTTP/1.1\r\nHost: localhost\r\n", 1).encode())
        return connection

    def run(self, *arguments, check=True):
        return run(*arguments, check=check, env=os.environ | {"CAUSECAST_ADDRESS": self.address})


def children(argument, parent=None):
    return [one for one in psutil.Process(parent).children() if argument in _command_of(one)]


def _command_of(process):
    with suppress(psutil.NoSuchProcess):
        return process.cmdline()
    return []


def run(*arguments, check=True, **options):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def stored_files(home):
    """Once they are at rest. A job is seen to end a moment before its worker removes its tables."""

    def is_at_rest():
        query = " UNION ".join(
            f"SELECT file FROM {table.name}"
            for table in schema.metadata.sorted_tables
            if "file" in table.c
        )
        with closing(sqlite3.connect(home / "causecast.db", PATIENCE)) as database:
            named = {home / "files" / str(key) for (key,) in database.execute(query)}
        return set((home / "files").glob("*-*")) <= named

    eventually(is_at_rest)
    return set((home / "files").glob("*-*"))


def is_on_disk(home, text):
    stored_files(home)
    return any(text.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


def free_port():
    """It stays bound, so that the system gives it to no one else. A server can still listen on it,
    as they all set SO_REUSEADDR."""
    _reserved.append(holder := socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def taken_up(channel, start):
    """A call from `start` that has reached the server, as it outlived a later call's round trip.
    One that ends sooner, as at a short deadline, may never be seen there, and is made again."""

    def attempt():
        call = start()
        HealthStub(channel).Check(HealthCheckRequest())
        return call.is_active() and call

    return eventually(attempt)


def holding_slots(start, slots):
    """Calls that hold all of a server's slots. Of one more than fit, in whatever order they
    arrive, one is turned away only once the others are in."""
    calls = [start() for _ in range(slots + 1)]
    calls.remove(extra := eventually(lambda: next((one for one in calls if one.done()), None)))
    assert extra.code().name == "RESOURCE_EXHAUSTED"
    return calls


def eventually(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


@contextmanager
def refused(reason, *words):
    """The models or the client must refuse for this reason, and mention these words."""
    with pytest.raises((Refusal, causecast.Error)) as caught:
        yield caught
    assert caught.value.reason == reason, str(caught.value)
    for word in words:
        assert word in str(caught.value)


def table(frame):
    return Table(pa.Table.from_pandas(pd.DataFrame(frame), preserve_index=False))


def confounded(seed=0, rows=400, slope=0.0):
    """The ATE is 2, and the effect grows with `x` at this slope."""
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, rows))
    group = random.choice(["a", "b", "c"], rows)
    t = random.random(rows) < 1 / (1 + np.exp(0.5 - 0.7 * x + 0.4 * z - 0.5 * (group == "b")))
    y = 2 * x - z + (group == "b") + t * (2 + slope * x) + random.normal(size=rows)
    return pd.DataFrame({"t": t.astype(int), "y": y, "x": x, "z": z, "group": group})


CONFOUNDED = {"treatment": "t", "outcome": "y", "covariates": ("x", "z", "group")}
