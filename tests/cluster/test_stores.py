"""The databases and file stores that people really have."""

import os
import subprocess
import sys

import psycopg
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import make_url

import causecast
from causecast_server.store import migrations
from causecast_server.store.engines import postgresql_engine
from tests.cluster.gateway import gateway
from tests.cluster.services import PROGRAMS
from tests.harness import CONFOUNDED, Server, confounded, eventually, free_port, refused, run

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


@pytest.fixture
def database(cluster, request):
    """The address of a new, empty database."""
    url = make_url(cluster.env["CAUSECAST_DATABASE_URL"])
    ask(url, f"CREATE DATABASE {(name := request.node.name[:40])}")
    return url.set(database=name)


def ask(url, statement):
    with psycopg.connect(url.render_as_string(hide_password=False), autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def serve(home, url, **settings):
    return Server(home, database_url=url.render_as_string(hide_password=False), **settings)


def runs_a_study(server):
    with causecast.connect(server.address) as cc:
        study = cc.estimate_effect(confounded(), **CONFOUNDED)
        assert study.ci_low < 2 < study.ci_high
        cc.delete_study(study.name)
    return True


def test_a_list_of_hosts_finds_the_one_that_answers(database, tmp_path):
    role = f"{database.database[:30]}_role"
    ask(database, f"CREATE ROLE {role} LOGIN SUPERUSER PASSWORD 'un/escaped+100%='")
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{database.port}"
    url = f"postgresql://{role}:un/escaped+100%=@{hosts}/{database.database}"
    with Server(tmp_path, database_url=url) as server:
        assert runs_a_study(server)
    refusal = run("serve", "--set", f"database_url={url}?colour=red", check=False).stderr
    assert "database_url is malformed" in refusal
    assert "escaped" not in refusal


def test_the_tables_of_the_last_release_are_migrated(database):
    with postgresql_engine(database.render_as_string(hide_password=False)).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", migrations.__path__[0])
        command.upgrade(config, "0002")
        for statement in (
            "INSERT INTO models VALUES ('m', 'forecaster', 1, 1)",
            "INSERT INTO event_logs VALUES ('log', 'm', 0, 'a', 0)",
            "INSERT INTO model_versions VALUES ('m', 1, 'b', 'log', 0)",
            "INSERT INTO issued_forecasts VALUES ('m', '2024-01-01', 1, 'c')",
            "INSERT INTO jobs (id, kind, request, state, stage, progress, attempt, private, "
            "interruptions, made, created) "
            "VALUES ('j', 'forecaster', '', 'succeeded', '', 1, 1, false, 0, 'models/m@1', 0)",
        ):
            connection.exec_driver_sql(statement)
        migrations.migrate(connection)
    assert ask(database, "SELECT event_log, was_current FROM issued_forecasts") == [("log", True)]
    assert ask(database, "SELECT model FROM jobs") == [("m",)]


def test_sqlite_as_old_as_rhel_9s(tmp_path, town):
    # This Python was built for a newer one, so the system's library supplies two unused symbols.
    probe = "import sqlite3; print(sqlite3.sqlite_version, open('/proc/self/maps').read())"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    system = next(word for word in loaded if "libsqlite3" in word)
    env = {"LD_PRELOAD": f"{PROGRAMS.parent}/sqlite/lib/libsqlite3.so.0 {system}"}
    version = subprocess.check_output([sys.executable, "-c", probe], env=os.environ | env)
    assert version.startswith(b"3.34.")

    with Server(tmp_path, env=env) as server, causecast.connect(server.address) as cc:
        assert runs_a_study(server)
        early = town.events[town.events.date < town.date(239)]
        model = cc.train_forecaster(early, outcome="unrest", name="old", treatments=[])
        before = model.forecast()
        model.append(town.events[len(early) :], "b")
        assert (model.forecast().date > before.date).all()
        cc.delete_model("old")
        assert not server.files


def test_pgbouncer_pooling_by_transaction(cluster, database, tmp_path):
    port, folder = free_port(), cluster.folder
    (folder / "users.txt").write_text(f'"{database.username}" "{database.password}"')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={database.port}\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        "auth_type = scram-sha-256\nauth_file = users.txt\n"
    )
    cluster.run("/usr/sbin/pgbouncer", "pgbouncer.ini", user=cluster.owner)
    eventually(lambda: f"listening on 127.0.0.1:{port}" in (folder / "services.log").read_text())
    with serve(tmp_path, database.set(port=port)) as server:
        # psycopg would prepare a statement on its sixth use.
        assert all(runs_a_study(server) for _ in range(7))


def test_another_applications_tables_are_left_alone(database, tmp_path):
    ask(database, "CREATE TABLE alembic_version AS SELECT 'f3a9' AS version_num")
    ask(database, "CREATE TABLE jobs AS SELECT 'theirs' AS id")
    with serve(tmp_path, database) as server, causecast.connect(server.address) as cc:
        cc.upload(confounded(), "kept")
    with serve(tmp_path, database) as server, causecast.connect(server.address) as cc:
        assert [dataset.name for dataset in cc.datasets()] == ["datasets/kept"]
        assert runs_a_study(server)
    assert ask(database, "SELECT * FROM public.alembic_version, public.jobs") == [
        ("f3a9", "theirs")
    ]


def test_a_database_with_no_encoding_gives_text_back(cluster, tmp_path):
    url = make_url(cluster.env["CAUSECAST_DATABASE_URL"])
    ask(url, "CREATE DATABASE plain ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    with serve(tmp_path, url.set(database="plain")) as server:
        assert runs_a_study(server)


def test_options_in_the_url_are_kept(database, tmp_path):
    ask(database, "CREATE SCHEMA risk")
    with serve(tmp_path, database.set(query={"options": "-csearch_path=risk"})):
        assert ask(database, "SELECT schemaname FROM pg_tables WHERE tablename = 'jobs'") == [
            ("risk",)
        ]


def test_scoped_keys_a_cut_download_and_revoked_keys(cluster, database, tmp_path):
    with gateway(cluster.env["AWS_ENDPOINT_URL"], "causecast", "scoped") as s3:
        env = cluster.env | {"AWS_ENDPOINT_URL": s3.url}
        with (
            serve(tmp_path, database, env=env, files_url="s3://causecast/scoped") as server,
            causecast.connect(server.address, retry_for=0) as cc,
        ):
            stored = cc.upload(confounded())
            # More than s3fs's own five tries.
            s3.cuts = 6
            assert cc.estimate_effect(stored, **CONFOUNDED).treated_rows > 0
            assert s3.cuts == 0
            s3.is_revoked = True
            with refused("STORE_UNAVAILABLE", "refuses access", "AWS_ACCESS_KEY_ID"):
                cc.upload(confounded())


def test_the_client_reads_a_file_or_a_folder_in_a_bucket(cluster, cc, monkeypatch):
    for name in (name for name in cluster.env if name.startswith("AWS_")):
        monkeypatch.setenv(name, cluster.env[name])
    frame, options = confounded(), CONFOUNDED | {"method": "regression"}
    cluster.s3.pipe_file("causecast/in/table.csv", frame.to_csv(index=False).encode())
    for name, part in (("0.parquet", frame[:100]), ("1.parquet", frame[100:])):
        cluster.s3.pipe_file(f"causecast/in/parts/{name}", part.to_parquet(index=False))
    expected = cc.estimate_effect(frame, **options).estimate
    for url in ("table.csv", "parts", "parts/"):
        found = cc.estimate_effect(f"s3://causecast/in/{url}", **options).estimate
        assert found == pytest.approx(expected)

    # A nightly job's folder gains a part, and the same process reads it again.
    cluster.s3.pipe_file("causecast/in/parts/2.parquet", frame[:7].to_parquet(index=False))
    assert cc.upload("s3://causecast/in/parts").rows == len(frame) + 7
    with refused("UNREADABLE_FILE", "s3://causecast/in/absent.csv", "no such file"):
        cc.upload("s3://causecast/in/absent.csv")
