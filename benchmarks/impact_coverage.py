"""How often an impact study's 95% interval covers the true effect, by design and number treated."""

import argparse
from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa

from benchmarks.impact_worlds import cross_sections, panel, series
from causecast_models.effects.panel import ImpactOptions, estimate_impact
from causecast_models.effects.panel.impact import choose, estimate
from causecast_models.effects.panel.reading import read_panel, select_panel
from causecast_models.effects.panel.timing import OVERALL
from causecast_models.simulation.panels import count_panel, level_panel
from causecast_models.tables import Table

TOGETHER, STAGGERED = (10,), (8, 10, 12)


def named(starts, simulate, method, settings=None, **options):
    """A named method, on a panel that meets its assumptions."""

    def world(seed, treated):
        rows, truth = simulate(np.resize(starts, treated), **settings or {}, seed=seed)
        return rows, truth, {"unit": "unit", "method": method, **options}

    return world


def clustered_panel(starts, **settings):
    """A cluster of four units for each start and for 20 controls, with noise that they share."""
    rows, truth = level_panel(np.repeat(starts, 4), 80, **settings)
    rows["cluster"] = rows.unit // 4
    shared = np.random.default_rng([1, settings["seed"]]).normal(size=(16, len(starts) + 20))
    return rows.assign(y=rows.y + shared[rows.time, rows.cluster]), truth


def alone(world, **settings):
    return lambda seed, treated: world(seed, **settings)


CONFOUNDED = {"settings": {"confounding": 0.3}, "covariates": ("x",)}
BY_NUMBER = {
    "revenue": panel,
    "revenue, units leave": partial(panel, leave=True, staggered=True),
    "counts, units leave": partial(panel, kind="counts", leave=True, staggered=True),
    "scores": partial(panel, kind="scores"),
    "scores, units leave": partial(panel, kind="scores", leave=True, staggered=True),
    "weights": partial(panel, kind="scores", weights=True, leave=True),
    "doses": partial(panel, kind="scores", amount="dose", leave=True),
    "cross-sections": cross_sections,
    "did": named(TOGETHER, level_panel, "did"),
    "did, not yet treated": named(STAGGERED, level_panel, "did", controls="not_yet"),
    "did, covariate, clusters": named(
        STAGGERED, clustered_panel, "did", cluster="cluster", **CONFOUNDED
    ),
    "synthetic": named(TOGETHER, level_panel, "synthetic", {"factor": 0.5}),
    "counts": named(TOGETHER, count_panel, "counts", {"treated_size": 4}),
}
SINGLE = {
    "prices": alone(panel, treated=0, amount="price", leave=True),
    "two groups": alone(cross_sections, treated=1, controls=1, periods=2),
    "series": alone(series),
    "series, counts": alone(series, kind="counts"),
    "series, random walk": alone(series, kind="scores", correlation=0.3, walk=0.5),
    "series, controls": alone(series, controls=3),
    "series, few units": alone(panel, treated=1, controls=4, periods=48),
}


def trial(design, treated, seed):
    """Whether it covers, the interval's width, and what was chosen. This leaves out the checks and
    bands, which take most of a study's time."""
    rows, truth, chosen = (BY_NUMBER | SINGLE)[design](seed, treated)
    options = ImpactOptions(time="time", treatment="treated", outcome="y", **chosen)
    table = Table(pa.Table.from_pandas(rows, preserve_index=False))
    read = read_panel(select_panel(table, options), options, [])
    if read.amounts is None:
        method, scale, _ = choose(read, options)
        summaries = estimate(read, options, method, scale, [])
        (effect,), name = summaries.effects([OVERALL]), f"{method}, {summaries.scale.name}"
    else:
        name = f"{(effect := estimate_impact(table, options)).method}, {effect.scale}"
    return effect.ci_low <= truth <= effect.ci_high, (effect.ci_high - effect.ci_low) / truth, name


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=1_000)
    parser.add_argument("--first-seed", type=int, default=300_000)
    parser.add_argument("--treated", type=int, action="append")
    parser.add_argument("designs", nargs="*", default=[*BY_NUMBER, *SINGLE])
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.simulations)
    for design in arguments.designs:
        for treated in [1] if design in SINGLE else arguments.treated or (1, 3, 30):
            covered, widths, names = zip(
                *(trial(design, treated, one) for one in seeds), strict=True
            )
            figures = f"{np.mean(covered):6.1%}, {np.median(np.abs(widths)):.2f} effects wide"
            print(f"{design:26}{treated:3} {figures}", dict(Counter(names)), flush=True)


if __name__ == "__main__":
    main()
