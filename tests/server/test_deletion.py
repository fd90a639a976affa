"""What is deleted is gone from the records of jobs too."""

import time

import pytest
from google.rpc.status_pb2 import Status

import causecast
from causecast_server.settings import Settings
from causecast_server.store import Store
from tests.harness import CONFOUNDED, Server, confounded, refused

SECRET = "Ada Lovelace"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with (
        Server(tmp_path_factory.mktemp("home")) as server,
        causecast.connect(server.address) as client,
    ):
        yield server, client


def fail_quoting(cc, table):
    with refused("NOT_BINARY"):
        cc.estimate_effect(table, **CONFOUNDED)
    return cc.jobs()[-1]


def naming(secret):
    return confounded().assign(t=lambda f: f.group.replace({"a": secret}))


def is_on_disk(home, text):
    return any(text.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_an_error_that_quotes_cells_is_erased_with_its_table(own):
    server, cc = own
    erased = fail_quoting(cc, cc.upload(naming(SECRET), "people"))
    kept = fail_quoting(cc, cc.upload(naming("Alan Turing"), "people-2"))
    assert SECRET in str(erased.error)
    assert is_on_disk(server.home, SECRET)

    cc.delete_dataset("people")
    assert erased.refresh().error.reason == "NOT_BINARY"
    assert SECRET not in str(erased.error)
    assert not is_on_disk(server.home, SECRET)
    assert "Alan Turing" in str(kept.refresh().error)


def test_an_error_outlives_a_table_sent_for_one_job_by_an_hour(own, monkeypatch):
    server, cc = own
    job = fail_quoting(cc, naming("Grace Hopper"))
    kept = fail_quoting(cc, cc.upload(naming("Emmy Noether")))
    store = Store(Settings(home=server.home))
    store.jobs.expire()
    assert "Grace Hopper" in str(job.refresh().error)

    later = time.time() + 3_700
    monkeypatch.setattr(time, "time", lambda: later)
    store.jobs.expire()
    assert not is_on_disk(server.home, "Grace Hopper")
    assert (
        "Emmy Noether" in Status.FromString(store.jobs.get(kept.name.split("/")[1]).result).message
    )
