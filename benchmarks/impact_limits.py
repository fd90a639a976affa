"""The CPU time and peak memory of impact studies at the edges of their limits, and how the time
grows with the periods. Each shape runs in a process of its own, from a table in memory."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pyarrow as pa

from causecast_models.effects.panel import ImpactOptions, estimate_impact
from causecast_models.tables import Table

# Units, periods, treated units, distinct starts, and anything else about the table or the call.
SHAPES = {
    "long": (20, 2_000, 1, 1, {}),
    "long, tenfold": (20, 20_000, 1, 1, {}),
    "many treated": (200, 500, 100, 5, {}),
    "many treated, tenfold": (200, 5_000, 100, 5, {}),
    "gaps": (200, 500, 100, 100, {"gaps": True}),
    "gaps, tenfold": (200, 5_000, 100, 100, {"gaps": True}),
    "five staggered": (501, 400, 5, 5, {}),
    "longest": (40, 100_000, 5, 5, {}),
    "longest, gaps": (40, 100_000, 20, 20, {"gaps": True}),
    "widest": (200_000, 20, 160_000, 18, {}),
    "widest, on and off": (200_000, 20, 199_000, 0, {}),
    "square, counts": (2_000, 2_000, 1_000, 1_000, {"gaps": True, "counts": True}),
    "most cohorts": (2_000, 2_000, 39, 39, {"controls": "not_yet"}),
    "most synthetic": (520, 7_690, 20, 20, {"method": "sdid"}),
    "most synthetic control": (520, 400, 20, 20, {"method": "synthetic"}),
    "named covariates": (200_000, 20, 100_000, 8, {"columns": 5, "method": "did"}),
    "learned covariates": (160_000, 20, 80_000, 4, {"columns": 5}),
    "prices": (2_000, 2_000, 0, 0, {"price": True, "counts": True}),
    "series": (1, 300, 1, 1, {}),
    "series, tenfold": (1, 3_000, 1, 1, {}),
    "longest series": (1, 7_500, 1, 1, {"columns": 100}),
}


def simulate(units, periods, treated, starts, gaps=False, counts=False, price=False, columns=0):
    rng, time, unit = np.random.default_rng(0), np.arange(periods)[:, None], np.arange(units)
    firsts = np.linspace(2 * periods // 3 if starts < 6 else periods // 10, periods - 1, starts + 1)
    begins = np.resize(firsts[:-1].round(), units) if starts else 0
    is_on = (unit < treated) & (time >= begins) & (rng.random((periods, units)) < (starts or 0.3))
    is_on = rng.uniform(1, 2, is_on.shape) if price else is_on
    y = rng.normal(size=(periods, units)) + np.sin(time / 4) + is_on
    if counts:
        y = rng.poisson(np.exp(y / 5 + rng.normal(2, 1, units)))
    x = rng.normal(size=(columns, periods if units == 1 else 1, units))
    time = np.datetime64("2020-01-01T00", "s") + 3_600 * time if units == 1 else time
    cells = {"unit": unit, "time": time, "treated": is_on, "y": y}
    cells |= {f"x{index}": one for index, one in enumerate(x)}
    is_kept = rng.random(y.shape) >= 0.05 * gaps
    return pa.table({n: np.broadcast_to(one, y.shape)[is_kept] for n, one in cells.items()})


def measure(name):
    *shape, given = SHAPES[name]
    options = {one: given[one] for one in ("method", "controls") if one in given}
    table = Table(simulate(*shape, **{n: one for n, one in given.items() if n not in options}))
    options |= {"unit": "unit" * (shape[0] > 1), "covariates": tuple(table.names[4:])}
    roles = {"time": "time", "treatment": "treated", "outcome": "y", "unbalanced": "keep"}
    estimate_impact(Table(simulate(12, 20, 1, 1)), ImpactOptions("unit", **roles))  # Loads scipy.
    started = time.process_time()
    impact = estimate_impact(table, ImpactOptions(**roles, **options))
    seconds, peak = (
        time.process_time() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    cost = f"{seconds:6.2f} s{peak / 1e6:6.2f} GB"
    return f"{name:24}{shape[0]:8,} by {shape[1]:<8,}{impact.method:11}{cost}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for line in pool.map(measure, parser.parse_args().shapes):
            print(line, flush=True)


if __name__ == "__main__":
    main()
