"""Jobs under cancellation, crashes and restarts."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import grpc
import psutil
import pytest
from google.rpc.status_pb2 import Status
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

import causecast
from causecast_server.errors import Cancelled
from causecast_server.jobs.scheduler import Scheduler
from causecast_server.settings import Settings
from causecast_server.store import Store, jobs
from tests.harness import (
    CONFOUNDED,
    PATIENCE,
    Server,
    children,
    confounded,
    eventually,
    free_port,
    refused,
    run,
    stored_files,
)


def start_training(client, town, name):
    job = client.train_forecaster(town.events, outcome="unrest", name=name, wait=False)
    eventually(lambda: job.refresh().progress > 0.02)
    assert job.state == "running"
    return job


def test_a_cancelled_job_stores_nothing_and_frees_its_worker(server, cc, town):
    before = server.files
    job = start_training(cc, town, "cancelled")
    assert job.stage == "Learning potential outcomes"
    cc.job(job.name).cancel()
    with refused("CANCELLED"):
        job.wait()

    def is_idle():
        with suppress(psutil.NoSuchProcess):  # A worker that is slow to notice is killed.
            return not any(worker.cpu_percent(0.3) for worker in server.workers)

    eventually(lambda: server.logged(message="attempt ended", job=job.name.partition("/")[2]))
    eventually(is_idle)
    assert server.files == before
    assert "cancelled" not in [model.name for model in cc.models()]
    assert job.refresh().progress < 0.9


def test_a_job_whose_worker_dies_runs_again_a_bounded_number_of_times(tmp_path):
    with Server(tmp_path, max_attempts=2) as server, causecast.connect(server.address) as cc:
        stored = cc.upload(confounded(rows=3000))

        def kill_workers(times):
            with ThreadPoolExecutor(1) as pool:
                known = {job.name for job in cc.jobs()}
                result = pool.submit(cc.train_effect_model, stored, **CONFOUNDED)
                (job,) = eventually(lambda: [job for job in cc.jobs() if job.name not in known])
                with refused("DATASET_IN_USE"):
                    cc.delete_dataset(stored.name)
                for attempt in range(1, times + 1):
                    eventually(lambda n=attempt: job.refresh().attempt == n and job.stage)
                    for worker in server.workers:
                        worker.kill()
                return result.result()

        assert kill_workers(times=1).version == 1
        with refused("TOO_MANY_ATTEMPTS", "2 times"):
            kill_workers(times=2)
        assert len(cc.models()) == 1


def test_a_job_that_runs_out_of_memory_fails_alone(tmp_path):
    with (
        Server(tmp_path, worker_memory_bytes=400 * 10**6) as server,
        causecast.connect(server.address) as cc,
    ):
        wide = confounded(rows=300_000).assign(group=lambda f: (f.index % 500).astype(str))
        with refused("OUT_OF_MEMORY"):
            cc.estimate_effect(wide, **CONFOUNDED)
        assert cc.estimate_effect(confounded(), **CONFOUNDED).treated_rows > 0
        assert [job.attempt for job in cc.jobs()] == [1, 1]


def test_sigterm_lets_a_running_job_finish(tmp_path):
    with (
        Server(tmp_path, drain_seconds=PATIENCE) as server,
        causecast.connect(server.address, retry_for=0) as cc,
        grpc.insecure_channel(server.address) as channel,
        ThreadPoolExecutor(1) as pool,
    ):
        worker = server.hold_next_job()
        pool.submit(cc.train_effect_model, confounded(rows=1000), **CONFOUNDED)
        eventually(lambda: cc.jobs(state="running"))
        server.process.terminate()
        health = HealthStub(channel)
        eventually(lambda: health.Check(HealthCheckRequest()).status != HealthCheckResponse.SERVING)
        worker.resume()
        assert server.process.wait(PATIENCE) == 0
    with causecast.connect(home=tmp_path) as cc:
        assert [(job.state, job.attempt) for job in cc.jobs()] == [("succeeded", 1)]


def test_a_client_rides_out_a_killed_server_and_its_job_runs_again(tmp_path):
    settings = {"listen": f"127.0.0.1:{free_port()}", "lease_seconds": 1}
    with (
        Server(tmp_path, **settings) as first,
        causecast.connect(first.address, retry_for=PATIENCE) as cc,
        ThreadPoolExecutor(1) as pool,
    ):
        result = pool.submit(cc.train_effect_model, confounded(rows=1000), **CONFOUNDED)
        eventually(lambda: any(job.stage for job in cc.jobs()))
        first.kill()
        with Server(tmp_path, **settings):
            assert result.result().version == 1
            assert [job.attempt for job in cc.jobs()] == [2]


def test_everything_is_there_after_a_restart_and_an_interrupted_job_runs_again(tmp_path, town):
    with Server(tmp_path) as first, causecast.connect(first.address) as cc:
        study = cc.estimate_effect(cc.upload(confounded(), "kept"), **CONFOUNDED)
        model = cc.train_forecaster(town.events, outcome="unrest", name="m", treatments=[])
        forecast = model.forecast()
        job = cc.train_forecaster(
            town.events, outcome="unrest", name="m", treatments=["rumour"], wait=False
        )
        eventually(lambda: job.refresh().progress > 0)
    assert first.process.returncode == 0

    with Server(tmp_path) as second, causecast.connect(second.address) as cc:
        assert cc.study(study.name).to_dict() == study.to_dict()
        assert cc.dataset("kept").rows == 400
        assert cc.job(job.name).wait().version == 2
        assert cc.forecaster("m@1").forecast().equals(forecast)
        cc.delete_model("m")
        cc.delete_dataset("kept")
        cc.delete_study(study.name)
        assert (second.files, cc.jobs()) == (set(), [])


def test_a_private_server_is_private_and_ends_with_its_parent(tmp_path, town):
    town.events.to_csv(tmp_path / "events.csv", index=False)
    script = (
        "import causecast, sys; cc = causecast.connect();"
        "print(cc.train_forecaster(sys.argv[1], outcome='unrest', wait=False).name, flush=True);"
        "input()"
    )
    command = [sys.executable, "-c", script, tmp_path / "events.csv"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as parent:
        name = parent.stdout.readline().strip()
        family = psutil.Process(parent.pid).children(recursive=True)
        folder = family[0].cmdline()[-1]
        assert os.stat(folder).st_mode & 0o077 == 0  # noqa: PTH116
        assert not family[0].net_connections("inet")
        parent.kill()
    eventually(
        lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in family)
    )
    with causecast.connect() as cc:
        assert cc.job(name).state == "cancelled"
    assert not stored_files(tmp_path / "home")


def test_only_the_current_attempt_may_publish(tmp_path):
    store = Store(Settings(home=tmp_path, max_queued_jobs=1, lease_seconds=1e-9))
    dead, alive = jobs.Holder("dead", False), jobs.Holder("alive", False)
    job = store.jobs.submit("study", b"", "", [], dead)
    with refused("QUEUE_FULL"):
        store.jobs.submit("study", b"", "", [], dead)
    assert store.jobs.claim(jobs.Holder("private", True)) is None

    stale = store.jobs.claim(dead)
    store.jobs.renew(alive, [])
    assert store.jobs.claim(dead) == jobs.Attempt(job, 2)
    with pytest.raises(Cancelled), store.database.transaction(b"weights") as transaction:
        store.jobs.succeed(transaction, stale, b"", "", transaction.written[0])
    assert not stored_files(tmp_path)

    store.jobs.renew(alive, [])
    store.jobs.claim(dead)
    store.jobs.renew(alive, [])
    assert store.jobs.claim(dead) is None
    assert "interrupted 3 times" in Status.FromString(store.jobs.get(job).result).message


def test_an_attempt_keeps_its_lease_when_its_predecessor_ends_on_the_same_server(tmp_path):
    ended = []

    class Endless:
        def start(self, job, attempt):
            return self

        def wait(self, seconds):
            time.sleep(seconds)

        def stop(self):
            ended.append(time.time())

        is_out_of_memory = bool

    settings, holder = Settings(home=tmp_path, lease_seconds=1), jobs.Holder("one", False)
    store = Store(settings)
    job = store.jobs.submit("study", b"", "", [], holder)
    scheduler = Scheduler(store, settings, holder, Endless())
    eventually(lambda: store.jobs.get(job).attempt == 1)
    store.jobs.interrupt(jobs.Attempt(job, 1))
    eventually(lambda: ended and (store.jobs.get(job).lease_ends or 0) > ended[0] + 2)
    assert store.jobs.is_current(jobs.Attempt(job, 2))
    scheduler.stop(0)


def test_the_express_worker_tries_every_job_briefly_before_any_at_length(tmp_path, monkeypatch):
    class Clock(threading.local):
        """Each worker's time passes only as it waits, however busy the machine is."""

        now = 0

        def monotonic(self):
            return self.now

    class Endless:
        def start(self, job, attempt):
            if job != oldest:  # The ordinary worker has that one.
                started.append((job, store.jobs.get(job).express_seconds))
            store.jobs.report(jobs.Attempt(job, attempt), "Computing", 0)
            return self

        def wait(self, seconds):
            clock.now += seconds
            time.sleep(0.01)

        is_out_of_memory = stop = bool

    monkeypatch.setattr("causecast_server.jobs.scheduler.time", clock := Clock())
    settings, started = Settings(home=tmp_path, workers=1, express_seconds=3), []
    store, holder = Store(settings), jobs.Holder("one", False)
    oldest, *others = sorted(store.jobs.submit("study", b"", "", [], holder) for _ in range(4))
    scheduler = Scheduler(store, settings, holder, Endless())
    eventually(lambda: len(started) >= 4)
    scheduler.stop(0)
    assert started[:4] == [*((job, 0) for job in others), (others[0], 0.5)]
    assert store.jobs.get(others[2]).express_seconds >= settings.express_seconds


def test_a_port_in_use_is_refused(server):
    result = run("serve", "--listen", server.address, check=False, timeout=PATIENCE)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("Error: Cannot listen")


def test_sigterm_stops_the_server_whichever_thread_is_handed_it(tmp_path):
    def signal_a_thread():
        with suppress(ProcessLookupError):  # Some threads last only a moment.
            thread = psutil.Process(server.process.pid).threads()[-1].id
            os.kill(thread, signal.SIGTERM)  # Linux then prefers that thread.
            return True

    with Server(tmp_path) as server:
        eventually(signal_a_thread)
        assert server.process.wait(PATIENCE) == 0


def test_a_killed_private_server_leaves_no_socket_folder():
    with causecast.connect() as cc:
        folder = Path(cc._connection.address.removeprefix("unix:")).parent
        children(str(folder))[0].kill()
    assert not folder.exists()
