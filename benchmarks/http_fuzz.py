"""schemathesis on the published OpenAPI. Exits with 1 on any 5xx, or any reply unlike its schema.

Most routes are given the name of something that exists, so that requests get past NOT_FOUND.
schemathesis is not a dependency: install it anywhere, and name it with --program.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import causecast
from causecast_models.simulation.city import City, Mechanism
from tests.harness import CONFOUNDED, Server, confounded
from tests.malformed import train_shops

NAMES = {
    "ForecastService": "town",
    "ModelService": "town",
    "EffectService": "uplift",
    "GraphService": "graph",
    "NetworkService": "network",
    "DatasetService": "table",
}
CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"
SPARED = "^(Delete|Retrain|GetResponseCurve)"
"""These would remove what others ask about, spend the run on training, or need another model."""
CURVE = """[[operations]]
include-operation-id-regex = "^GetResponseCurve"
parameters = { "path.id" = "shops", "query.treatment" = "price" }
"""


def prepare(cc: causecast.Client) -> None:
    town, table = City(Mechanism(rows=2, columns=2, periods=120)), confounded(rows=300)
    cc.train_forecaster(town.events, outcome="unrest", name="town", treatments=["dialogue"])
    train_shops(cc, "shops")
    cc.upload(table, "table")
    cc.train_effect_model(table, **CONFOUNDED, name="uplift")
    graph = cc.import_graph("x -> y <- z, x -> t -> y", name="graph").fit(table)
    cc.train_network(table, target="y", graph=graph, name="network")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="schemathesis")
    parser.add_argument("--examples", default="50", help="random requests for each operation")
    parser.add_argument("--phases", default="coverage,fuzzing")
    parser.add_argument("--seed", default="1")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "home"), http="127.0.0.1:0") as server,
    ):
        with causecast.connect(server.address) as cc:
            prepare(cc)
        Path(folder, "schemathesis.toml").write_text(
            "".join(
                f'[[operations]]\ninclude-tag = "{service}"\n'
                f'exclude-operation-id-regex = "{SPARED}"\n'
                f'parameters = {{ "path.id" = "{name}" }}\n'
                for service, name in NAMES.items()
            )
            + CURVE
        )
        command = [
            *(arguments.program, "run", f"{server.url}/openapi.json", "--checks", CHECKS),
            *("--phases", arguments.phases, "-n", arguments.examples, "--seed", arguments.seed),
            *("--no-shrink", "--continue-on-failure", "--suppress-health-check", "all"),
            *("--warnings", "off", "--request-timeout", "300", "--max-redirects", "0"),
        ]
        status = subprocess.call(command, cwd=folder, env=os.environ | {"no_proxy": "*"})
        codes = [line["code"] for line in server.lines if line["message"] == "call"]
        print({code: codes.count(code) for code in sorted(set(codes))})
        print(*(line for line in server.lines if line["level"] != "info"), sep="\n")
    sys.exit(status)


if __name__ == "__main__":
    main()
