"""Pinball loss on three real panels with strong seasons, beside a seasonal average, quantile
LightGBM and exponential smoothing; and what a long horizon costs the first lead.

Each model is fitted once, before the test period. With --validation, the test period is cut off
and as many periods before it take its place.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.count_accuracy import Case, read_events
from benchmarks.count_peers import exponential_smoothing, quantile_lightgbm, seasonal

PANELS = {
    "aus_retail": ("2015-01-01", (12,), (1, 2, 3, 6, 12)),
    "pedestrians": ("2016-10-01", (24, 168), (1, 6, 24, 168)),
    "flu_bybw": ("2006-12-25", (52,), (1, 2, 3, 4)),
}
"""The first test period, the seasons and the leads."""


def cases(validation: bool) -> list[Case]:
    found = []
    for name, (start, _, leads) in PANELS.items():
        log, graph = read_events(name)
        cut = log.calendar.parse(start, "start") - log.first
        if validation:
            log, cut = log.as_known(cut - 1), 2 * cut - log.periods
        found.append(Case(name, log, graph, cut, leads))
    return found


def measure(case: Case) -> pd.DataFrame:
    seasons, given = PANELS[case.name][1], (case.counts, case.cut, case.leads)

    def losses(quantiles: np.ndarray) -> np.ndarray:
        return case.score(quantiles)[0]

    averages = [losses(seasonal(*given, seasons[-1], moved=moved)) for moved in (False, True)]
    peers = pd.DataFrame(
        {
            "seasonal": np.min(averages, axis=0),
            "lightgbm": losses(quantile_lightgbm(*given, seasons)),
            "smoothing": losses(exponential_smoothing(*given, seasons[-1])),
        },
        pd.Index(case.leads, name="lead"),
    )
    ours, coverage = case.score(case.quantiles(case.train()))
    short = Case(case.name, case.log, case.graph, case.cut, (1,))
    cost = ours[0] / short.score(short.quantiles(short.train()))[0][0]
    print(f"{case.name}: lead 1 loses {cost:.3f} times what it does with a horizon of 1")
    return peers.assign(causecast=ours, to_best=ours / peers.min(axis=1), coverage=coverage)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true")
    results = {case.name: measure(case) for case in cases(parser.parse_args().validation)}
    print(pd.concat(results).round(4).to_string())


if __name__ == "__main__":
    main()
