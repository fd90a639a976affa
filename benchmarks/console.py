"""How long the console's pages take on chicago_crime, from the request to the last byte."""

import statistics
import tempfile
import time
from collections.abc import Callable
from urllib.parse import quote, urlencode
from urllib.request import urlopen

import causecast
from benchmarks.panels import DATA
from tests.harness import Server

TURNS = 9


def seconds(url: str) -> float:
    started = time.perf_counter()
    urlopen(url).read()
    return time.perf_counter() - started


def measure(url: str, places: list[str]) -> None:
    def plan(first: int) -> str:
        fields = {"treatment": "theft", "place": places[first : first + 8], "periods": 14}
        return urlencode(fields, True)

    model = "/models/chicago"
    pages: dict[str, Callable[[int], str]] = {
        "The list": lambda _: "/",
        "The forecast, with its map": lambda _: model,
        "A new place": lambda turn: f"{model}?{urlencode({'place': places[turn]})}",
        "The track record": lambda _: f"{model}/record",
        "The what-if form": lambda _: f"{model}/ask",
        "A new plan": lambda turn: f"{model}/ask?leads=21&{plan(turn)}",
        "Two new plans": lambda n: (
            f"{model}/ask?leads=21&{plan(20 + n)}&against={quote(plan(40 + n))}"
        ),
        "A new budget": lambda turn: f"{model}/budget?treatment=theft&budget={3 + turn}",
    }
    print("Page: first after the server starts; then the median and the slowest of the rest")
    for name, path in pages.items():
        first, *rest = (seconds(url + path(turn)) for turn in range(1 + TURNS))
        print(f"{name}: {first:.2f} s; {statistics.median(rest):.2f} s, {max(rest):.2f} s")


def main() -> None:
    folder = DATA / "events" / "chicago_crime"
    tables = {"edges": folder / "edges.csv", "locations": folder / "locations.csv"}
    with tempfile.TemporaryDirectory() as home:
        with causecast.connect(home=home) as client:
            places = client.train_forecaster(
                folder / "events.csv.gz", outcome="battery", horizon=7, name="chicago", **tables
            ).locations
        started = time.perf_counter()
        with Server(home, http="127.0.0.1:0") as server:
            print(f"The server started in {time.perf_counter() - started:.1f} s")
            measure(server.url, places)


if __name__ == "__main__":
    main()
