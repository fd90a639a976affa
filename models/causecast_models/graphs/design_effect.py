"""Design effects and the bootstrap for a graph's variables, when rows come in clusters."""

from collections.abc import Sequence

import numpy as np

from causecast_models.arrays import Z_95, Bools, Floats, Ints
from causecast_models.errors import Unanswerable
from causecast_models.graphs.variables import Variable
from causecast_models.stats.clusters import mean_cluster_size, moulton_factor
from causecast_models.stats.encoding import by_appearance
from causecast_models.stats.influence import critical_value

MIN_CLUSTERS = 10  # A judgement.


def check_clusters(clusters: Ints | None) -> None:
    if clusters is not None and (count := len(np.unique(clusters))) < MIN_CLUSTERS:
        message = f"There are {count} clusters, and this needs {MIN_CLUSTERS}."
        advice = "With so few, make their column a category instead."
        raise Unanswerable("TOO_FEW_CLUSTERS", f"{message} {advice}", field="cluster")


def bootstrap_rows(rows: int, clusters: Ints | None, random: np.random.Generator) -> Ints:
    """The rows of one resample, in order. Clusters are drawn whole, whatever their labels."""
    units = np.arange(rows) if clusters is None else by_appearance(clusters)
    count = int(units.max()) + 1
    times = np.bincount(random.integers(count, size=count), minlength=count)
    return np.repeat(np.arange(rows), times[units])


def of_associations(variables: Sequence[Variable], clusters: Ints | None) -> tuple[float, Floats]:
    """Moulton's (1986) factor 1 + (m - 1) r_x r_y, for intraclass correlations r. Returns the
    smallest factor of any pair, and [x, y]: each pair's factor divided by it."""
    if clusters is None:
        return 1, np.ones((len(variables), len(variables)))
    correlations = [
        _intraclass(one.embedded()[:, ~one.missing], clusters[~one.missing]) for one in variables
    ]
    factors = moulton_factor(clusters, np.outer(correlations, correlations))
    least = float(factors[np.triu_indices(len(variables), 1)].min())
    return least, factors / least


def of_means(columns: Floats, clusters: Ints) -> float:
    """Kish's factor 1 + (m - 1) r, for the most clustered of these columns [column, row]."""
    return float(moulton_factor(clusters, _intraclass(columns, clusters)))


def constant_within(columns: Floats, clusters: Ints) -> Bools:
    """Which of these columns [column, row] are constant within every cluster."""
    _, firsts, units = np.unique(clusters, return_index=True, return_inverse=True)
    return np.asarray(np.all(columns == columns[:, firsts[units]], axis=1))


def student_ratio(freedom: int) -> float:
    """How much wider Student's 95% interval is than the normal one."""
    return critical_value(0.95, max(freedom, 1)) / Z_95


def _intraclass(columns: Floats, clusters: Ints) -> float:
    """The greatest of the columns' correlations between two rows of one cluster, from 0 to 1."""
    pairs, greatest = len(clusters) * (mean_cluster_size(clusters) - 1), 0.0
    for column in columns if pairs > 0 else ():
        scaled = (column - column.mean()) / (column.std() + 1e-300)
        sums = np.bincount(clusters, scaled)
        greatest = max(greatest, float(sums @ sums - scaled @ scaled) / pairs)
    return min(greatest, 1)
