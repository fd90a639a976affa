import os
import secrets
import subprocess
import sys

import pytest
import trustme

from tests.cluster.compose import DOCKER
from tests.cluster.services import PROGRAMS

# Every process in it ends with the first, and none can reach beyond loopback.
PRIVATE_NETWORK = (
    "bwrap --dev-bind / / --proc /proc --unshare-user --uid 1000 --unshare-net --unshare-pid "
    "--die-with-parent"
)


def write_certificates(folder):
    """The files that docs/deployment.md lists."""
    (certs := folder / "certs").mkdir()
    public, dask = trustme.CA(), trustme.CA()
    public.cert_pem.write_to_path(folder / "clients-ca.pem")
    server = public.issue_cert("localhost")
    server.cert_chain_pems[0].write_to_path(certs / "server.pem")
    server.private_key_pem.write_to_path(certs / "server.key")
    dask.cert_pem.write_to_path(certs / "dask-ca.pem")
    dask.issue_cert("dask").private_key_and_cert_chain_pem.write_to_path(certs / "dask.pem")
    return certs


@pytest.mark.parametrize("file", ["compose.yaml", "compose.cluster.yaml"])
def test_the_services_run_as_the_file_says(file, tmp_path):
    run_privately("tests.cluster.compose", file, tmp_path)


def run_privately(module, file, tmp_path):
    """Run a module on a network of its own, with a compose file's configuration as its input."""
    names = ("CAUSECAST_WRITE_TOKENS", "POSTGRES_PASSWORD", "S3_SECRET_KEY")
    env = {name: secrets.token_hex(16) for name in names}
    env["CAUSECAST_CERTS"] = str(write_certificates(tmp_path))
    compose = [PROGRAMS / "bin" / "docker-compose", "--file", DOCKER / file]
    config = subprocess.check_output([*compose, "config", "--format=json"], env=os.environ | env)
    result = subprocess.run(
        [*PRIVATE_NETWORK.split(), sys.executable, "-m", module, tmp_path],
        input=config,
        cwd=DOCKER.parent,
        timeout=900,
        check=False,
    )
    logs = [f"{log.name}: {log.read_text()[-2_000:]}" for log in tmp_path.glob("*.log")]
    assert result.returncode == 0, "\n".join(logs)
