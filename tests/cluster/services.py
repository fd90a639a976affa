"""PostgreSQL, SeaweedFS and Dask, as real processes on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import distributed
import psutil
import s3fs

from tests.harness import PATIENCE, Server, eventually, free_port

PROGRAMS = Path(__file__).parents[2] / ".tools" / "programs"
WEED_OPTIONS = (
    "-master.telemetry=false",
    "-master.electionTimeout=1s",
    "-master.volumeSizeLimitMB=64",
    "-s3.port.iceberg=0",
    "-volume.max=20",
)


class Cluster(ExitStack):
    def __enter__(self):
        super().__enter__()
        try:
            self.folder = Path(
                self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            )
            self.folder.chmod(0o755)
            self.env = {"AWS_EC2_METADATA_DISABLED": "true", "OMP_NUM_THREADS": "1"}
            self._start_s3()
            self._create_database()
            self._start_dask()
            eventually(self._make_bucket)
        except BaseException:
            self.close()
            raise
        return self

    def replica(self, **settings):
        settings = {"dask_scheduler": self.scheduler} | settings
        return Server(Path(tempfile.mkdtemp(dir=self.folder)), env=self.env, **settings)

    def add_worker(self):
        options = [
            "--nthreads=1",
            "--no-nanny",
            "--host=127.0.0.1",
            "--dashboard-address=127.0.0.1:0",
        ]
        self.workers.append(
            self.run(sys.executable, "-m", "dask", "worker", self.scheduler, *options)
        )

    def busy_workers(self):
        """The process ids of the workers, with the names of the tasks that each is running."""
        return dict(
            self.dask.run(
                lambda dask_worker: (
                    os.getpid(),
                    [t.key for t in dask_worker.state.all_running_tasks],
                )
            ).values()
        )

    def start_database(self):
        options = ["-h", "127.0.0.1", "-p", self._database_port, "-k", ""]
        self.database = self.run(
            self._postgres / "postgres", "-D", self.folder / "records", *options, user=self.owner
        )
        ready = [
            self._postgres / "pg_isready",
            "-q",
            "-h",
            "127.0.0.1",
            "-p",
            str(self._database_port),
        ]
        eventually(lambda: subprocess.run(ready, check=False).returncode == 0)

    def run(self, *command, user=None):
        log = self.enter_context((self.folder / "services.log").open("a"))
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=log,
            stderr=log,
            cwd=self.folder,
            env=os.environ | self.env,
            user=user,
        )
        self.callback(_end, process)
        return process

    def _create_database(self):
        # PostgreSQL refuses to run as root, and another user may not reach a root's checkout.
        self.owner = "nobody" if os.geteuid() == 0 else None
        self._postgres, self._database_port = PROGRAMS / "bin", free_port()
        (self.folder / "records").mkdir(mode=0o700)
        (self.folder / "password").write_text(password := secrets.token_hex(16))
        if self.owner:
            shutil.chown(self.folder / "records", self.owner)
            shutil.copytree(
                PROGRAMS,
                self.folder / "programs",
                symlinks=True,
                ignore=shutil.ignore_patterns("weed", "docker*", "include"),
            )
            self._postgres = self.folder / "programs" / "bin"
        options = [
            "-U",
            "causecast",
            "-A",
            "scram-sha-256",
            "--pwfile",
            "password",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        assert (
            self.run(self._postgres / "initdb", "-D", "records", *options, user=self.owner).wait()
            == 0
        ), (self.folder / "services.log").read_text()
        self.start_database()
        self.env["CAUSECAST_DATABASE_URL"] = (
            f"postgresql://causecast:{password}@127.0.0.1:{self._database_port}/postgres"
        )

    def _start_s3(self):
        port = free_port()
        self.env |= {
            "AWS_ACCESS_KEY_ID": "causecast",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "CAUSECAST_FILES_URL": "s3://causecast/files",
        }
        (self.folder / "files").mkdir()
        ports = [
            f"-{part}.port{kind}={free_port()}"
            for part in ("master", "volume", "filer")
            for kind in ("", ".grpc")
        ]
        ports += [f"-s3.port={port}", f"-s3.port.grpc={free_port()}"]
        self.run(
            PROGRAMS / "bin" / "weed",
            "server",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-dir=files",
            "-s3",
            *ports,
            *WEED_OPTIONS,
        )
        self._s3_port = port

    def _make_bucket(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._s3_port)):
            names = {
                "key": "AWS_ACCESS_KEY_ID",
                "secret": "AWS_SECRET_ACCESS_KEY",
                "endpoint_url": "AWS_ENDPOINT_URL",
            }
            self.s3 = s3fs.S3FileSystem(
                **{k: self.env[v] for k, v in names.items()}, use_listings_cache=False
            )
            self.s3.makedirs("causecast", exist_ok=True)
            self.s3.pipe_file("causecast/probe", b"up")
            return True

    def _start_dask(self):
        self.scheduler, self.workers = f"tcp://127.0.0.1:{(port := free_port())}", []
        options = [
            "--host=127.0.0.1",
            f"--port={port}",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
        ]
        self.run(sys.executable, "-m", "dask", "scheduler", *options)
        self.add_worker()
        self.add_worker()
        self.dask = self.enter_context(
            distributed.Client(self.scheduler, timeout=PATIENCE, set_as_default=False)
        )
        self.dask.wait_for_workers(2, timeout=PATIENCE)


def _end(process):
    if process.poll() is None:
        for member in (process, *psutil.Process(process.pid).children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()
