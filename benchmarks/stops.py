"""SIGTERM just after a new client's call. Exits with 1 unless every server stops cleanly."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import causecast
from tests.harness import Server


def stops(home: Path) -> bool:
    server = Server(home)
    with causecast.connect(server.address) as cc:
        cc.models()
        server.process.terminate()
    try:
        return server.process.wait(timeout=20) == 0
    except subprocess.TimeoutExpired:
        server.kill()
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    count = parser.parse_args().count
    with tempfile.TemporaryDirectory() as home:
        stopped = sum(stops(Path(home)) for _ in range(count))
    print(f"{stopped} of {count} stopped")
    sys.exit(stopped < count)


if __name__ == "__main__":
    main()
