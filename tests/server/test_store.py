import shutil
import subprocess
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

import causecast
from causecast_server.settings import Settings
from causecast_server.store import Store, migrations, schema
from tests.harness import (
    CONFOUNDED,
    Server,
    confounded,
    eventually,
    is_on_disk,
    refused,
    stored_files,
)

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


def test_the_migrations_build_the_schema_and_a_newer_one_is_refused(tmp_path):
    with Store(Settings(home=tmp_path)).database.transaction() as transaction:
        context = MigrationContext.configure(transaction.connection)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == migrations.HEAD
        transaction.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with refused("FORMAT_TOO_NEW"):
        Store(Settings(home=tmp_path))


def test_a_database_and_files_that_do_not_belong_together_are_refused(tmp_path):
    for name in ("one", "other"):
        Store(Settings(home=tmp_path / name)).files.write(b"a model")
    shutil.copytree(tmp_path / "one" / "files", tmp_path / "new" / "files")
    shutil.copytree(tmp_path / "one" / "files", tmp_path / "other" / "files", dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "one" / "files")
    for name in ("new", "other", "one"):
        with refused("STORE_MISMATCH"):
            Store(Settings(home=tmp_path / name))


def test_a_damaged_file_gives_an_error_and_no_number(server, cc):
    before = server.files
    stored = cc.upload(confounded())
    (file,) = server.files - before
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    with refused("FILE_DAMAGED"):
        cc.estimate_effect(stored, **CONFOUNDED)
    cc.delete_dataset(stored.name)


def test_models_move_as_one_file_with_their_events_and_batches(cc, town, tmp_path):
    early = town.events[town.events.date < town.date(239)]
    model = cc.train_forecaster(early, outcome="unrest", name="moving", treatments=[])
    model.append(town.events[len(early) :], batch_id="last")
    uplift = cc.train_effect_model(confounded(), **CONFOUNDED, name="moving-uplift")
    for name in (model.name, uplift.name):
        cc.export_model(name, tmp_path / name)

    assert cc.import_model(tmp_path / "moving", "moved").versions.keys() == {1}
    assert cc.forecaster("moved").forecast().equals(model.forecast())
    assert cc.forecaster("moved").append(town.events[len(early) :], batch_id="last").duplicate
    with causecast.connect() as other:
        other.import_model(tmp_path / uplift.name)
        assert (
            other.effect_model(uplift.name)
            .predict(confounded())
            .equals(uplift.predict(confounded()))
        )
        (tmp_path / "cut").write_bytes((tmp_path / "moving").read_bytes()[:-100])
        with refused("UNREADABLE_FILE"):
            other.import_model(tmp_path / "cut")
        assert len(stored_files(tmp_path / "home")) == 1


def test_deleting_leaves_no_trace_on_disk(tmp_path):
    with causecast.connect() as cc:
        stored = cc.upload(confounded().replace({"group": {"a": "Confidential"}}))
        study, model = (
            cc.estimate_effect(stored, **CONFOUNDED),
            cc.train_effect_model(stored, **CONFOUNDED),
        )
        for table in (stored, confounded().assign(group="Confidential")):
            assert "Confidential" in cc.describe(table).to_string()
        cc.delete_dataset(stored.name)
        assert len(model.predict({"x": 0, "z": 0, "group": "b"})) == 1
        assert is_on_disk(tmp_path / "home", "Confidential")
        cc.delete_model(model.name)
        cc.delete_study(study.name)
        assert not is_on_disk(tmp_path / "home", "Confidential")


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=3m", "none", tmp_path]
    if (
        not shutil.which("mount")
        or subprocess.run(mount, capture_output=True, check=False).returncode
    ):
        pytest.skip("this user cannot mount a small disk")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_is_named_and_stores_nothing_by_halves(small_disk):
    with Server(small_disk) as server, causecast.connect(server.address) as cc:
        stored = cc.upload(confounded(rows=1500))
        with refused("DISK_FULL"):
            cc.upload(confounded(rows=100_000))
        filler = small_disk / "filler"
        filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - 150_000))
        with refused("DISK_FULL"):
            cc.train_effect_model(stored, **CONFOUNDED, name="m")
        assert (cc.models(), len(server.files)) == ([], 1)

        filler.unlink()
        assert cc.train_effect_model(stored, **CONFOUNDED, name="m").version == 1


def test_readiness_follows_the_store(tmp_path):
    def status():
        try:
            return urlopen(f"http://{server.metrics_address}/ready").status
        except HTTPError as error:
            return error.code

    with Server(tmp_path, metrics_listen="127.0.0.1:0") as server:
        assert status() == 200
        (tmp_path / "files").rename(tmp_path / "away")
        eventually(lambda: status() == 503)
        (tmp_path / "away").rename(tmp_path / "files")
        eventually(lambda: status() == 200)
