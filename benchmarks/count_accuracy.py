"""Pinball loss of count forecasts over leads 1 to 4, beside the last value, quantile LightGBM
and the last release.

Each model is fitted once, before the test period. With --validation, the real panels end where
their first test period begins, and the simulated ones have another seed. Design choices are made
on that, never on the default run.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.count_panels import Panel
from benchmarks.count_peers import LEADS, LEVELS, last_value, quantile_lightgbm
from benchmarks.panels import DATA, read_frames
from benchmarks.released import in_release
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.scores import pinball
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import train_forecaster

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
    leads: tuple[int, ...] = LEADS

    def train(self) -> LiveForecaster:
        until = self.log.calendar.label(self.log.first + self.cut - 1)
        options = ForecasterOptions(self.log.types[0], horizon=max(self.leads), train_until=until)
        return LiveForecaster(train_forecaster(self.log, self.graph, options), self.log)

    @cached_property
    def counts(self) -> np.ndarray:
        """[period, place]. The weekly panels' peers take a missing report for the 0 that it was
        published as, and so it is scored. The hourly panel's gaps are NaN."""
        cells = sorted(self.log.places, key=str.casefold), self.log.types[0]
        is_known = self.log.reported(*cells) | (self.log.calendar.unit != "h")
        return np.where(is_known, self.log.exact(*cells), np.nan)

    @property
    def origins(self) -> np.ndarray:
        return np.arange(self.cut - 1, len(self.counts) - 1)

    def quantiles(self, live: LiveForecaster) -> np.ndarray:
        predicted = live.predicted(self.origins)[:, :, np.array(self.leads) - 1]
        return live.task.measured(live.distribution(predicted).quantiles(LEVELS))

    def score(self, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss of [origin, place, lead, level], and the 90% coverage, at each lead."""
        losses, coverage = [], []
        for at, lead in enumerate(self.leads):
            counts = self.counts[self.cut - 1 + lead :]
            known, counts = quantiles[: len(counts), :, at][counts >= 0], counts[counts >= 0]
            losses.append(pinball(known, counts, LEVELS).mean())
            coverage.append(np.mean((known[..., 0] <= counts) & (counts <= known[..., -1])))
        return np.array(losses), np.array(coverage)

    def peers(self) -> list[float]:
        forecasts = (peer(self.counts, self.cut) for peer in (last_value, quantile_lightgbm))
        return [self.score(quantiles)[0].mean() for quantiles in forecasts]


def read_events(folder: str, end: str = "9999") -> tuple[EventLog, PlaceGraph]:
    events = pd.read_csv(DATA / "events" / folder / "events.csv.gz")
    if "event_type" not in events:
        events = events.melt(["date", "location"], var_name="event_type", value_name="count")
    edges = DATA / "events" / folder / "edges.csv"
    period = "1h" if events.date.str.contains(":").any() else ""
    return read_frames(
        events[events.date <= end], pd.read_csv(edges) if edges.exists() else None, period
    )


def cases(validation: bool) -> Iterator[Case]:
    for name, (folder, start, end) in (VALIDATION if validation else TEST).items():
        log, graph = read_events(folder, end)
        yield Case(name, log, graph, log.calendar.parse(start, "start") - log.first)
    for pattern, mean in product(PATTERNS, MEANS):
        panel = Panel(pattern, mean, seed=0 if validation else 100)
        yield Case(f"{pattern} {mean:,}", *read_frames(panel.events, None), SIMULATED_CUT)


def measure(case: Case, released: float) -> dict[str, float]:
    losses, coverage = case.score(case.quantiles(case.train()))
    loss, (last, trees) = losses.mean(), case.peers()
    row = {"lightgbm": trees / last, "causecast": loss / last, "to best": loss / min(last, trees)}
    row["to release"], is_busy = loss / released, case.counts.mean() >= BUSY
    return row | {f"covers {h}": coverage[h - 1] if is_busy else np.nan for h in LEADS}


def released_losses(validation: bool) -> dict[str, float]:
    loss = "case.score(quantiles_of(case.train().predicted(case.origins)))[0]"
    imports = "from benchmarks.count_accuracy import cases, quantiles_of"
    return in_release(imports, f"{{case.name: {loss} for case in cases({validation})}}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true")
    validation = parser.parse_args().validation
    released = released_losses(validation)
    results = pd.DataFrame(
        {one.name: measure(one, released[one.name]) for one in cases(validation)}
    )
    print("The first two are ratios to the last value's loss.\n", results.T.round(3).to_string())
    logs = np.log(results.iloc[:4])
    simulated = logs.iloc[:, -len(PATTERNS) * len(MEANS) :]
    means = {"all": logs.mean(axis=1), "simulated": simulated.mean(axis=1)}
    print("Geometric means\n", np.exp(pd.DataFrame(means)).round(3).T)


if __name__ == "__main__":
    main()
