"""How often a comparison on a few weeks promotes a sound candidate, and a damaged one.

The true change is that over all the test periods. Each window of them gives a verdict.
"""

from collections import Counter

import numpy as np

from benchmarks.panels import read_frames, read_panel
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.comparison import HELD_OUT, NO_WORSE, compare
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import train_forecaster
from causecast_models.simulation.city import City, Mechanism

WINDOWS, STALE_PERIODS = 20, 30


def measure(name, log, graph, outcome, horizon):
    cut = log.last - WINDOWS * HELD_OUT

    def trained(until, seed):
        label = log.calendar.label(until)
        options = ForecasterOptions(outcome, {}, horizon=horizon, train_until=label, seed=seed)
        return train_forecaster(log, graph, options)

    def losing(share):
        return log.recounted(np.random.default_rng(0).binomial(log.counts, 1 - share))

    current, retrained = trained(cut - STALE_PERIODS, 0), trained(cut, 1)
    logs = {"retrained": log, "loses 20% of events": losing(0.2), "loses 50%": losing(0.5)}
    ends = cut - log.first + HELD_OUT * np.arange(1, WINDOWS + 1)
    baselines = [LiveForecaster(current, log.as_known(end)) for end in ends]
    for label, own in logs.items():
        candidate = LiveForecaster(retrained, own)
        truth = compare(candidate, baselines[-1])
        found = [
            compare(candidate, one, log.calendar.label(one.log.last - HELD_OUT + 1))
            for one in baselines
        ]
        verdicts = Counter(one.verdict for one in found)
        covered = sum(one.ci_low <= truth.change <= one.ci_high for one in found)
        print(
            f"{name}, horizon {horizon}, {label}: {truth.score} {truth.change:+.1%}; promoted in "
            f"{sum(verdicts[one] for one in NO_WORSE)} of {WINDOWS}, called worse in "
            f"{verdicts['worse']}, covered in {covered}",
            flush=True,
        )


def main() -> None:
    city = City(Mechanism(periods=700))
    measure("city", *read_frames(city.events, city.edges), "unrest", 1)
    measure("chicago_crime", *read_panel("chicago_crime"), "theft", 3)


if __name__ == "__main__":
    main()
