"""Every call in the contract lets go at its deadline, or when its caller leaves."""

import threading
import time
from functools import partial

import grpc
import psutil
import pytest

import causecast
from tests.contract import METHODS
from tests.harness import Server, eventually, taken_up
from tests.heavy import call, heavy_requests


def test_every_call_ends_at_its_deadline_if_its_request_never_comes(server):
    def have_all_ended():
        """A call whose deadline passes before the server takes it up is not logged, and so is
        made again. One that the server never lets go of is never logged."""
        ended = {line["request_id"] for line in server.lines}
        calls = [
            call(channel, name)(iter(done.wait, True), 1, [("x-request-id", f"silent-{name}")])
            for name in METHODS
            if f"silent-{name}" not in ended
        ]
        assert {one.code().name for one in calls} <= {"DEADLINE_EXCEEDED"}
        return not calls

    done = threading.Event()
    with grpc.insecure_channel(server.address) as channel:
        eventually(have_all_ended)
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

        def ask(name, request, seconds):
            metadata = [("x-request-id", f"{name}-{'late' if seconds else 'left'}")]
            return taken_up(
                channel, lambda: call(channel, name)(iter([request]), seconds, metadata)
            )

        for name, request in heavy_requests(cc).items():
            assert ask(name, request, 0.3).code().name == "DEADLINE_EXCEEDED", name
            left = ask(name, request, None)
            time.sleep(0.3)  # So that it is usually stopped in mid-work.
            left.cancel()
            for how in ("late", "left"):
                for line in eventually(partial(server.logged, request_id=f"{name}-{how}")):
                    assert line["code"] in ("CANCELLED", "DEADLINE_EXCEEDED"), line
        family = [parent := psutil.Process(server.process.pid), *parent.children()]
        eventually(lambda: sum(one.cpu_percent(0.3) for one in family) < 5)
