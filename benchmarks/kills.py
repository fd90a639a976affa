"""kill -9 of the server or a worker at random moments under mixed load, then an audit.

Exits with 1 if anything acknowledged is lost or doubled, a job is stuck, or a model is corrupt.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pandas as pd
import psutil

import causecast
from causecast_models.simulation.city import City, Mechanism
from tests.harness import CONFOUNDED, Server, confounded, free_port

TOWN = City(Mechanism(rows=2, columns=3, periods=2_000))
HISTORY = 100


def events_of(day: int) -> pd.DataFrame:
    return TOWN.events[TOWN.events.date == TOWN.date(day)]


def work(client: causecast.Client) -> dict[str, Callable[[int], object]]:
    """Each kind of load. The client retries by itself, so every call must in the end succeed."""
    model = client.forecaster("live")
    return {
        "uploads": lambda turn: client.upload(confounded(turn, 1_000 + turn), f"table-{turn}"),
        "appends": lambda turn: model.append(events_of(HISTORY + turn)),
        "studies": lambda turn: client.estimate_effect(confounded(turn), **CONFOUNDED),
        "effect models": lambda turn: client.train_effect_model(
            confounded(turn), **CONFOUNDED, name="uplift"
        ),
        "forecasters": lambda _: client.forecaster("retrained").retrain(),
    }


def audit(client: causecast.Client, done: dict[str, list]) -> dict[str, bool]:
    days = HISTORY + len(done["appends"])
    whole = TOWN.events[TOWN.events.date < TOWN.date(days)]
    again = client.train_forecaster(
        whole, outcome="unrest", treatments=[], train_until=TOWN.date(HISTORY - 1)
    )
    rows = confounded(rows=5)
    effects = [
        client.effect_model(f"uplift@{v}").predict(rows, True).effect
        for v in client.model("uplift").versions
    ]
    forecasts = [
        client.forecaster(f"retrained@{v}").forecast() for v in client.model("retrained").versions
    ]
    studies = {study.name: study.estimate for study in client.studies()}
    return {
        "uploads are whole": all(
            client.estimate_effect(dataset, **CONFOUNDED, method="ipw").treated_rows
            == confounded(turn, 1_000 + turn).t.sum()
            for turn, dataset in enumerate(done["uploads"])
        ),
        "each batch counts once": client.forecaster("live").forecast().equals(again.forecast()),
        "each study is stored once": studies
        == {study.name: study.estimate for study in done["studies"]},
        "each training made one version": (len(effects), len(forecasts) - 1)
        == (len(done["effect models"]), len(done["forecasters"])),
        "every version answers": all(e.notna().all() for e in effects)
        and all(f.equals(forecasts[0]) for f in forecasts),
        "every job succeeded": all(job.state == "succeeded" for job in client.jobs()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills, chance, stop = parser.parse_args().kills, random.Random(0), threading.Event()
    warnings.simplefilter("ignore", causecast.DataWarning)
    settings = {
        "listen": f"127.0.0.1:{free_port()}",
        "lease_seconds": 1,
        "max_attempts": kills + 1,
        "workers": 3,
    }

    def repeat(step: Callable[[int], object]) -> list:
        results = []
        for turn in count():
            results.append(step(turn))
            if stop.wait(0.3):
                break
        return results

    with (
        tempfile.TemporaryDirectory() as home,
        causecast.connect(settings["listen"], retry_for=120) as client,
    ):
        server, victims = Server(Path(home), **settings), []
        try:
            for name in ("live", "retrained"):
                history = TOWN.events[TOWN.events.date < TOWN.date(HISTORY)]
                client.train_forecaster(history, outcome="unrest", name=name, treatments=[])
            with ThreadPoolExecutor() as pool:
                running = {name: pool.submit(repeat, step) for name, step in work(client).items()}
                for _ in range(kills):
                    time.sleep(chance.uniform(0, 5))
                    if chance.random() < 0.5 and (workers := server.workers):
                        with suppress(psutil.NoSuchProcess):
                            chance.choice(workers).kill()
                        victims.append("worker")
                    else:
                        server.kill()
                        server = Server(Path(home), **settings)
                        victims.append("server")
                stop.set()
            done = {name: future.result() for name, future in running.items()}
            print("Killed:", dict(Counter(victims)))
            print(
                "Acknowledged:", ", ".join(f"{len(items)} {name}" for name, items in done.items())
            )
            print("Jobs that ran again:", sum(job.attempt > 1 for job in client.jobs()))
            verdicts = audit(client, done)
        finally:
            stop.set()
            server.kill()
    for claim, holds in verdicts.items():
        print(f"{claim}: {holds}")
    sys.exit(not all(verdicts.values()))


if __name__ == "__main__":
    main()
