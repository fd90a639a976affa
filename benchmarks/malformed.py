"""Seeded malformed requests and files. Exits with 1 unless each gets a specific status."""

import argparse
import sys
import tempfile
from pathlib import Path

import causecast
from causecast_models.simulation.city import City, Mechanism
from tests.harness import Server
from tests.malformed import send_malformed

VAGUE = ("UNKNOWN", "INTERNAL", "UNAVAILABLE", "ABORTED", "DEADLINE_EXCEEDED")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=1_000)
    arguments = parser.parse_args()
    town = City(Mechanism(rows=3, columns=3, periods=240))
    with (
        tempfile.TemporaryDirectory() as home,
        Server(Path(home)) as server,
        causecast.connect(server.address) as cc,
    ):
        cc.train_forecaster(
            town.events, outcome="unrest", name="town", treatments=["dialogue"], edges=town.edges
        )
        statuses = send_malformed(server.address, "town", arguments.count, arguments.seed)
        is_up = server.process.poll() is None
        failures = [line for line in server.log.splitlines() if "traceback" in line]
    for status, examples in sorted(statuses.items()):
        print(
            status,
            len(examples),
            *(examples if status in VAGUE else ()),
            sep="\n  " if status in VAGUE else " ",
        )
    print(*failures, f"The server stayed up: {is_up}", sep="\n")
    sys.exit(not is_up or any(status in statuses for status in VAGUE))


if __name__ == "__main__":
    main()
