"""Real servers and commands, and the few shortcuts that many tests share."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest

import causecast
from causecast_models.errors import Refusal
from causecast_models.tables import Table

COMMAND = [sys.executable, "-m", "causecast"]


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
        self.process.wait(timeout=60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    @property
    def lines(self):
        return [json.loads(line) for line in self.log.splitlines()]

    @property
    def workers(self):
        return self.children("causecast_server.jobs.worker")

    def children(self, argument):
        found = psutil.Process(self.process.pid).children()
        return [child for child in found if argument in _command_of(child)]

    @property
    def files(self):
        return stored_files(self.home)

    def run(self, *arguments, check=True):
        return run(*arguments, check=check, env=os.environ | {"CAUSECAST_ADDRESS": self.address})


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
    return set((home / "files").glob("*-*"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=90):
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
