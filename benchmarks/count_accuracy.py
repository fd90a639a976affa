"""Pinball loss of count forecasts over leads 1 to 4, beside the last value and quantile LightGBM.

Each model is fitted once, before the test period. With --validation, the real panels end where
their first test period begins, and the simulated ones have another seed. Design choices are made
on that, never on the default run.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.count_peers import LEADS, LEVELS, last_value, quantile_lightgbm
from benchmarks.panels import DATA, read_frames
from causecast_models.forecasting.components.counts import CountForecast
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.scores import pinball
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import train_forecaster
from causecast_models.simulation.count_panels import Panel

TEST = {
    "covid 2021": ("us_covid", "2021-08-02", "2022-06-27"),
    "covid 2022": ("us_covid", "2022-05-02", "2023-03-13"),
    "chickenpox": ("hungary_chickenpox", "2013-01-07", "2014-12-29"),
}
VALIDATION = {
    "covid": ("us_covid", "2021-05-10", "2021-07-26"),
    "chickenpox": ("hungary_chickenpox", "2011-01-03", "2012-12-31"),
}
PATTERNS = ("waves", "trends", "steps", "seasons")
MEANS = (0.05, 1, 30, 1_000, 1_000_000)
SIMULATED_CUT = 125
BUSY = 20
"""Coverage is judged from this mean count. Below it, whole numbers make an interval cover more."""


@dataclass(frozen=True)
class Case:
    name: str
    log: EventLog
    graph: PlaceGraph
    cut: int
    """The first row of the log that training may not see."""

    def train(self) -> LiveForecaster:
        until = self.log.calendar.label(self.log.first + self.cut - 1)
        options = ForecasterOptions(self.log.types[0], horizon=len(LEADS), train_until=until)
        return LiveForecaster(train_forecaster(self.log, self.graph, options), self.log)

    @property
    def counts(self) -> np.ndarray:
        return self.log.exact(sorted(self.log.places, key=str.casefold), self.log.types[0])

    @property
    def origins(self) -> np.ndarray:
        return np.arange(self.cut - 1, len(self.counts) - 1)

    def score(self, quantiles: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean loss of [origin, place, lead, level], and the 90% coverage at each lead."""
        losses, coverage = [], []
        for lead in LEADS:
            counts = self.counts[self.cut - 1 + lead :]
            known = quantiles[: len(counts), :, lead - 1]
            losses.append(pinball(known, counts, LEVELS).mean())
            coverage.append(np.mean((known[..., 0] <= counts) & (counts <= known[..., -1])))
        return float(np.mean(losses)), np.array(coverage)

    def peers(self) -> list[float]:
        forecasts = (peer(self.counts, self.cut) for peer in (last_value, quantile_lightgbm))
        return [self.score(quantiles[self.origins])[0] for quantiles in forecasts]


def cases(validation: bool) -> Iterator[Case]:
    for name, (folder, start, end) in (VALIDATION if validation else TEST).items():
        events = pd.read_csv(DATA / "events" / folder / "events.csv.gz")
        edges = DATA / "events" / folder / "edges.csv"
        log, graph = read_frames(
            events[events.date <= end], pd.read_csv(edges) if edges.exists() else None
        )
        yield Case(name, log, graph, log.calendar.parse(start, "start") - log.first)
    for pattern, mean in product(PATTERNS, MEANS):
        panel = Panel(pattern, mean, seed=0 if validation else 100)
        yield Case(f"{pattern} {mean:,}", *read_frames(panel.events, None), SIMULATED_CUT)


def quantiles_of(predicted: np.ndarray) -> np.ndarray:
    return CountForecast.of(predicted, 1).quantiles(LEVELS)


def measure(case: Case) -> dict[str, float]:
    loss, coverage = case.score(quantiles_of(case.train().predicted(case.origins)))
    last, trees = case.peers()
    row = {"lightgbm": trees / last, "causecast": loss / last, "to best": loss / min(last, trees)}
    is_busy = case.counts.mean() >= BUSY
    return row | {f"covers {h}": coverage[h - 1] if is_busy else np.nan for h in LEADS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true")
    validation = parser.parse_args().validation
    results = pd.DataFrame({case.name: measure(case) for case in cases(validation)}).T
    print("Losses are ratios to the last value's.\n", results.round(3).to_string())
    simulated = results.iloc[-len(PATTERNS) * len(MEANS) :, :3]
    print("Geometric means of the simulated panels\n", np.exp(np.log(simulated).mean()).round(3))


if __name__ == "__main__":
    main()
