"""The TypeScript and Go examples, and grpcurl, against a real server that wants a token."""

import json
import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

import causecast
from tests.harness import Server

CLIENTS = Path(__file__).parents[2] / "client"
TOKEN = secrets.token_hex(16)

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home"), write_tokens=TOKEN) as server:
        yield server


@pytest.fixture
def arguments(town, tmp_path):
    town.events.to_csv(tmp_path / "events.csv", index=False)
    return [tmp_path / "events.csv", "unrest", "dialogue"]


def output_of(*command, cwd=None, **env):
    env = os.environ | {"CAUSECAST_TOKEN": TOKEN} | env
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def agrees_with_python(server, name, output):
    def printed(kind):
        return [float(line.split()[-1]) for line in output.splitlines() if line.startswith(kind)]

    with causecast.connect(server.address, token=TOKEN) as cc:
        model = cc.forecaster(name)
        assert printed("forecast") == model.forecast().probability.tolist()
        assert printed("what-if") == model.what_if("dialogue").effect.tolist()


def test_typescript(guarded, arguments):
    command = ["npm", "run", "example", "--", f"http://{guarded.address}", *arguments]
    agrees_with_python(guarded, "from-typescript", output_of(*command, cwd=CLIENTS / "typescript"))


def test_go(guarded, arguments, tmp_path):
    """Built against Debian's packages of the libraries, so it needs no module proxy."""
    source = shutil.copytree(CLIENTS / "go", tmp_path / "src" / "causecast")
    env = {"GO111MODULE": "off", "GOPATH": f"{tmp_path}:/usr/share/gocode", "GOFLAGS": ""}
    output = output_of("go", "run", "./example", guarded.address, *arguments, cwd=source, **env)
    agrees_with_python(guarded, "from-go", output)


def test_grpcurl_through_reflection(guarded, town):
    with causecast.connect(guarded.address, token=TOKEN) as cc:
        expected = cc.train_forecaster(
            town.events, outcome="unrest", name="unrest", treatments=[]
        ).forecast()
    grpcurl = ["grpcurl", "-plaintext", "-H", f"authorization: Bearer {TOKEN}"]
    assert "causecast.v1.ForecastService" in output_of(*grpcurl, guarded.address, "list")
    request = [
        "-d",
        '{"name": "models/unrest"}',
        guarded.address,
        "causecast.v1.ForecastService/Forecast",
    ]
    rows = json.loads(output_of(*grpcurl, *request))["rows"]
    assert [row["probability"] for row in rows] == expected.probability.tolist()
