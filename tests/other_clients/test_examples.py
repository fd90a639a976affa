"""The TypeScript and Go clients, and grpcurl, against a real server that wants a token."""

import json
import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

import causecast
from tests.contract import OWN_METHODS
from tests.harness import Server
from tests.other_clients.go_modules import go_application

HERE = Path(__file__).parent
CLIENTS = HERE.parents[1] / "client"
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


def reached_every_call(output):
    """Each line is a method and the status number that an empty request got."""
    statuses = dict(line.split() for line in output.splitlines())
    assert statuses.keys() == {method.full_name for method in OWN_METHODS}
    assert set(statuses.values()) <= {"0", "3", "5"}  # OK, INVALID_ARGUMENT, NOT_FOUND


def test_a_new_project_imports_the_packed_typescript_client(guarded, arguments, tmp_path):
    output_of("npm", "pack", "--pack-destination", tmp_path, cwd=CLIENTS / "typescript")
    (tmp_path / "package.json").write_text('{"type": "module"}')
    programs = [shutil.copy(program, tmp_path) for program in HERE.glob("*.ts")]
    packages = [*tmp_path.glob("*.tgz"), "typescript@5", "@types/node@20"]
    output_of("npm", "install", *packages, cwd=tmp_path)
    output_of("npx", "tsc", "--strict", "--module", "nodenext", *programs, cwd=tmp_path)
    reached_every_call(output_of("node", "every_call.js", guarded.address, cwd=tmp_path))

    with causecast.connect(guarded.address, token=TOKEN) as cc:
        before = len(cc.datasets())
        seen = json.loads(
            output_of("node", "helpers.js", guarded.address, arguments[0], cwd=tmp_path)
        )
        paths = cc.forecaster("fed").paths(1000)
    assert [row["count"] for row in seen["paths"]["rows"]] == paths["count"].tolist()
    assert [(one["events"], one["duplicate"]) for one in seen["appends"]] == [(2, False), (2, True)]
    assert (seen["version"], seen["uploaded"], seen["long"]) == (1, 2, 3_000_000)
    assert (seen["failedJob"], seen["failedCall"]) == ("UNKNOWN_EVENT_TYPE", "MODEL_NOT_FOUND")
    assert "absent.csv" in seen["noFile"]
    assert seen["stored"] == before + 4


def test_another_module_imports_the_go_client(guarded, arguments, tmp_path):
    application = go_application(tmp_path, CLIENTS / "go")
    shutil.copytree(CLIENTS / "go" / "example", application / "example")
    shutil.copy(HERE / "every_call.go", application)
    services = dict.fromkeys(method.containing_service for method in OWN_METHODS)
    entries = [f'"{s.full_name}": causecast.New{s.name}Client,' for s in services]
    (application / "services.go").write_text(
        'package main\nimport causecast "causecast/v1"\n'
        f"var services = map[string]any{{{''.join(entries)}}}"
    )

    def go_run(*rest):
        env = {"GOPROXY": "off", "GOFLAGS": "-mod=mod"}
        return output_of("go", "run", *rest, cwd=application, **env)

    agrees_with_python(guarded, "from-go", go_run("./example", guarded.address, *arguments))
    reached_every_call(go_run(".", guarded.address))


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
