"""What is deleted is gone from the records of jobs too."""

import secrets
import time

import pytest

import causecast
from causecast_server.settings import Settings
from causecast_server.store import Store
from tests.harness import CONFOUNDED, Server, confounded, eventually, is_on_disk, refused

SECRET = "Ada Lovelace"
READ, WRITE = secrets.token_hex(16), secrets.token_hex(16)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with (
        Server(tmp_path_factory.mktemp("home"), read_tokens=READ, write_tokens=WRITE) as server,
        causecast.connect(server.address, token=WRITE) as client,
    ):
        yield server, client


def fail_quoting(cc, table):
    with refused("NOT_BINARY"):
        cc.estimate_effect(table, **CONFOUNDED)
    return cc.jobs()[-1].refresh()


def naming(secret):
    return confounded().assign(t=lambda f: f.group.replace({"a": secret}))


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


def test_an_error_that_quotes_a_table_sent_for_one_job_is_told_once_and_erased(own):
    server, cc = own
    with refused("NOT_BINARY", "Grace Hopper"):
        cc.estimate_effect(naming("Grace Hopper"), **CONFOUNDED)
    assert cc.jobs()[-1].refresh().error.reason == "NOT_BINARY"
    assert not is_on_disk(server.home, "Grace Hopper")


def test_until_then_no_reader_and_no_list_shows_it_and_it_goes_after_an_hour(own, monkeypatch):
    server, cc = own
    rows = [{"date": "Mary Somerville", "location": "a"}]
    job = cc.train_forecaster(rows, outcome="event", wait=False)
    eventually(lambda: job.refresh().done)
    kept = fail_quoting(cc, cc.upload(naming("Emmy Noether")))
    with causecast.connect(server.address, token=READ) as reader:
        with refused(job.error.reason) as waited:
            reader.job(job.name).wait()
        seen = [waited.value, reader.job(job.name).error, *(one.error for one in cc.jobs())]
    assert not any("Somerville" in str(error) for error in seen)

    store = Store(Settings(home=server.home))
    store.jobs.expire()
    assert "Somerville" in str(job.refresh().error)
    later = time.time() + 3_700
    monkeypatch.setattr(time, "time", lambda: later)
    store.jobs.expire()
    assert not is_on_disk(server.home, "Somerville")
    assert "Emmy Noether" in str(kept.refresh().error)
