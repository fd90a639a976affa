"""How often each panel method's 95% interval covers the true effect, by the number treated."""

import argparse

import numpy as np
import pandas as pd
import pyarrow as pa

from causecast_models.effects.panel import ImpactOptions
from causecast_models.effects.panel.comparable import comparable
from causecast_models.effects.panel.impact import ESTIMATORS
from causecast_models.effects.panel.inference import summarise
from causecast_models.effects.panel.reading import read_panel, select_panel
from causecast_models.effects.panel.tabulation import effects
from causecast_models.effects.panel.timing import OVERALL, Timing
from causecast_models.progress import silent
from causecast_models.simulation.panels import KnownPanel, count_panel, level_panel
from causecast_models.tables import Table

TOGETHER, STAGGERED = (10,), (8, 10, 12)


def clustered_panel(starts: np.ndarray, **settings: float) -> KnownPanel:
    """A cluster of four units for each start and for 20 controls, with noise that they share."""
    rows, truth = level_panel(np.repeat(starts, 4), 80, **settings)
    rows["cluster"] = rows.unit // 4
    shared = np.random.default_rng([1, settings["seed"]]).normal(size=(16, len(starts) + 20))
    return KnownPanel(rows.assign(y=rows.y + shared[rows.time, rows.cluster]), truth)


# The starts, the simulator and its settings, and the study's options.
DESIGNS = {
    "did": (TOGETHER, level_panel, {}, {"method": "did"}),
    "did, staggered": (STAGGERED, level_panel, {"growth": 0.1}, {"method": "did"}),
    "did, not yet treated": (STAGGERED, level_panel, {}, {"method": "did", "controls": "not_yet"}),
    "did, covariate": (
        TOGETHER,
        level_panel,
        {"confounding": 0.3},
        {"method": "did", "covariates": ("x",)},
    ),
    "did, covariate, clusters": (
        STAGGERED,
        clustered_panel,
        {"confounding": 0.3},
        {"method": "did", "covariates": ("x",), "cluster": "cluster"},
    ),
    "sdid": (TOGETHER, level_panel, {"factor": 0.5}, {"method": "sdid"}),
    "synthetic": (TOGETHER, level_panel, {"factor": 0.5}, {"method": "synthetic"}),
    "imputation, spells": (STAGGERED, level_panel, {"length": 3}, {"method": "imputation"}),
    "counts": (TOGETHER, count_panel, {}, {"method": "counts"}),
    "counts, spells": (STAGGERED, count_panel, {"length": 3}, {"method": "counts"}),
    "counts, large treated": (TOGETHER, count_panel, {"treated_size": 4}, {"method": "counts"}),
}


def covers(design: str, treated: int, seed: int) -> bool:
    """The overall interval alone, without the checks and bands that take most of a study's time."""
    starts, simulate, settings, chosen = DESIGNS[design]
    rows, truth = simulate(np.resize(starts, treated), **settings, seed=seed)
    options = ImpactOptions("unit", "time", "treated", "y", **chosen)
    panel = read_panel(select_panel(Table(pa.Table.from_pandas(rows)), options), options, [])
    timing = Timing.of(comparable(panel, options.method, options, []), options)
    summaries = summarise(timing, ESTIMATORS[options.method](timing, silent))
    (effect,) = effects(summaries, [OVERALL], options.level)
    return effect.ci_low <= truth <= effect.ci_high


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=200_000)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS))
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.simulations)
    results = {
        design: {n: np.mean([covers(design, n, seed) for seed in seeds]) for n in (1, 3, 30)}
        for design in arguments.designs
    }
    print(pd.DataFrame(results).T.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
