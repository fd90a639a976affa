"""A new request gets its options from a .proto and a dataclass, and nothing else."""

import runpy
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import pytest

import causecast_models
from causecast import v1
from causecast.cli.flags import Flags
from causecast_server.messages import to_options

PROTO = """
syntax = "proto3";
package causecast.v1;
import "causecast/v1/common.proto";
message TrialGaps {
  // Codes for missing values.
  map<string, Values> codes = 1;
}
message TrialSettings {
  option (defaults) = "TrialSettings";
  TrialGaps gaps = 1;
  // Where to evaluate.
  repeated double doses = 2;
  // The confidence level.
  optional double level = 3;
}
message TrialRequest {
  option (signature) = "dataset";
  // datasets/{id}
  string dataset = 1 [(form) = "table"];
  TrialSettings options = 2;
}
"""


@dataclass(frozen=True)
class TrialSettings:
    codes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    doses: tuple[float, ...] = ()
    level: float = 0.95


@pytest.fixture
def generate(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    monkeypatch.setattr(causecast_models, "TrialSettings", TrialSettings, raising=False)
    protos = import_module("protos")

    def generate(proto):
        protos.stage(tree := tmp_path / "proto")
        (tree / "causecast/v1/trial.proto").write_text(proto)
        module = dict(protos.modules(protos.described(tree)))["trial.py"]
        protos.protoc(tree, f"--python_out={tmp_path}")
        monkeypatch.setattr(v1, "__path__", [*v1.__path__, str(tmp_path / "causecast/v1")])
        (tmp_path / "trial.py").write_text(module)
        return runpy.run_path(tmp_path / "trial.py")["TRIAL"]

    return generate


def test_nested_lists_and_maps_arrive_from_python_and_from_flags(generate):
    table = generate(PROTO)
    typed = Flags(table)(codes=["age=999,age=-1", "sex=9"], doses=["1,2.5"], level=None)
    for given in (typed, {"codes": {"age": [999, -1], "sex": 9}, "doses": [1, 2.5]}):
        read = to_options(TrialSettings, table.to_request(given, None).options)
        assert read == TrialSettings({"age": ("999", "-1"), "sex": ("9",)}, (1, 2.5), 0.95)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("optional double", "double", "must be optional"), ("level = 3", "lvl = 3", "not a field")],
)
def test_an_option_that_would_be_lost_stops_the_generator(generate, old, new, message):
    with pytest.raises(SystemExit, match=message):
        generate(PROTO.replace(old, new))
