import os
import signal
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import pytest

import causecast
from tests.harness import CONFOUNDED, PATIENCE, confounded, eventually, free_port, refused

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


def test_replicas_share_everything_and_keep_nothing_locally(cluster, town):
    with (
        cluster.replica() as first,
        cluster.replica() as second,
        causecast.connect(first.address) as one,
        causecast.connect(second.address) as other,
    ):
        study = other.estimate_effect(one.upload(confounded(), "shared"), **CONFOUNDED)
        assert len(one.study(study.name).rows()) == 400
        early = town.events[town.events.date < town.date(239)]
        model = one.train_forecaster(early, outcome="unrest", name="shared", treatments=[])
        before = model.forecast()
        assert not other.forecaster("shared").append(town.events[len(early) :], "b").duplicate
        assert model.append(town.events[len(early) :], "b").duplicate
        assert (model.forecast().date > before.date).all()

        # Two of them are the forecasts as issued.
        eventually(lambda: len(cluster.s3.glob("causecast/files/*-*")) == 7)
        assert not [*first.home.iterdir(), *second.home.iterdir()]
        other.delete_model("shared")
        other.delete_study(study.name)
        one.delete_dataset("shared")
        assert not cluster.s3.glob("causecast/files/*-*")


def parts_on_both_workers(cluster):
    running = cluster.busy_workers()
    parts = [[key for key in keys if not key.startswith("job-")] for keys in running.values()]
    return sum(map(bool, parts)) == 2 and running


def test_members_and_folds_spread_and_give_the_local_answer(cluster, cc, town):
    options = {"outcome": "unrest", "treatments": ["dialogue"]}
    with cluster.replica() as replica, causecast.connect(replica.address) as remote:
        job = remote.train_forecaster(town.events, **options, wait=False)
        eventually(lambda: parts_on_both_workers(cluster))
        assert job.wait().forecast().equals(cc.train_forecaster(town.events, **options).forecast())

        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(
                remote.backtest,
                town.events,
                outcome="unrest",
                treatments=[],
                test_from=town.date(160),
                refit_every=20,
            )
            eventually(lambda: parts_on_both_workers(cluster))
        assert len(result.result().predictions) == 80 * 9


def test_resamples_and_refinement_spread_and_give_the_local_answer(cluster, cc):
    rows = confounded(rows=100)
    with cluster.replica() as replica, causecast.connect(replica.address) as remote:
        graphs = [client.learn_graph(rows, bootstrap=4) for client in (remote, cc)]
        assert graphs[0].edges.equals(graphs[1].edges)
        remote.delete_graph(graphs[0].name)
        assert (
            len(
                remote.train_network(
                    rows, target="y", columns="x", refine=True, tiers=["x", "y"]
                ).refinement
            )
            == 1
        )


def test_cancelling_frees_the_workers(cluster, town):
    with cluster.replica() as replica, causecast.connect(replica.address) as cc:
        job = cc.train_forecaster(town.events, outcome="unrest", name="cancelled", wait=False)
        eventually(lambda: parts_on_both_workers(cluster))
        job.cancel()
        eventually(lambda: not any(cluster.busy_workers().values()))
        assert "cancelled" not in [model.name for model in cc.models()]


def test_a_job_survives_the_death_of_its_replica_and_its_worker(cluster, town):
    spare = f"127.0.0.1:{free_port()}"
    with (
        cluster.replica(lease_seconds=3) as doomed,
        causecast.connect(f"{doomed.address},{spare}", retry_for=PATIENCE) as cc,
    ):
        job = cc.train_forecaster(
            town.events, outcome="unrest", name="survivor", treatments=["dialogue"], wait=False
        )
        running = eventually(lambda: parts_on_both_workers(cluster))
        (leader,) = (pid for pid in running if any(k.startswith("job-") for k in running[pid]))
        doomed.kill()
        os.kill(leader, signal.SIGKILL)
        with cluster.replica(listen=spare):
            model = job.wait()
            assert (job.attempt, cc.model("survivor").versions.keys()) == (2, {1})
            assert model.what_if("dialogue").effect.notna().any()
    cluster.add_worker()


def test_a_database_outage_is_reported_and_outlived(cluster):
    with (
        cluster.replica(metrics_listen="127.0.0.1:0") as replica,
        causecast.connect(replica.address, retry_for=0) as cc,
    ):

        def is_ready():
            return (
                b"\ncausecast_ready 1"
                in urlopen(f"http://{replica.metrics_address}/metrics").read()
            )

        stored = cc.upload(confounded())
        cluster.database.send_signal(signal.SIGQUIT)
        cluster.database.wait()
        eventually(lambda: not is_ready())
        with refused("STORE_UNAVAILABLE"):
            cc.datasets()
        cluster.start_database()
        eventually(is_ready)
        assert cc.estimate_effect(stored, **CONFOUNDED).treated_rows > 0
        assert cluster.env["CAUSECAST_DATABASE_URL"].split(":")[2].split("@")[0] not in replica.log
