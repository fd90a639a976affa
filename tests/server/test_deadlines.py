"""Every call in the contract lets go at its deadline, or when its caller leaves."""

import threading
import time

import grpc
import psutil
import pytest

import causecast
from tests.contract import METHODS
from tests.harness import Server, eventually
from tests.heavy import call, heavy_requests


def logged(server, request_id):
    return [line for line in server.lines if line.get("request_id") == request_id]


def test_every_call_ends_at_its_deadline_if_its_request_never_comes(server):
    done = threading.Event()
    with grpc.insecure_channel(server.address) as channel:
        # A call whose deadline passes before it is sent never reaches the server.
        grpc.channel_ready_future(channel).result(60)
        calls = [
            call(channel, name)(iter(done.wait, True), 4, [("x-request-id", f"silent-{name}")])
            for name in METHODS
        ]
        assert {one.code().name for one in calls} == {"DEADLINE_EXCEEDED"}
        eventually(lambda: all(f"silent-{name}" in server.log for name in METHODS))
    done.set()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::causecast.DataWarning")
def test_every_call_that_can_run_long_stops_when_it_is_not_wanted(tmp_path):
    """Together these would run for hours, so the server goes idle only if each has stopped."""
    with (
        Server(tmp_path, max_long_calls=20) as server,
        causecast.connect(server.address) as cc,
        grpc.insecure_channel(server.address) as channel,
    ):
        for name, request in heavy_requests(cc).items():
            late = call(channel, name)(iter([request]), 0.3, [("x-request-id", f"late-{name}")])
            assert late.code().name == "DEADLINE_EXCEEDED", name
            left = call(channel, name)(iter([request]), None, [("x-request-id", f"left-{name}")])
            time.sleep(0.3)
            left.cancel()
            for how in ("late", "left"):
                (line,) = eventually(lambda: logged(server, f"{how}-{name}"))  # noqa: B023
                assert line["code"] in ("CANCELLED", "DEADLINE_EXCEEDED"), line
        family = [parent := psutil.Process(server.process.pid), *parent.children()]
        eventually(lambda: sum(one.cpu_percent(0.3) for one in family) < 5)
