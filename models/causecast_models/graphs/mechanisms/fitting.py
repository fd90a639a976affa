"""Fitting each variable's mechanism, on the rows that hold it and its parents."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from causecast_models.arrays import Bools, Ints
from causecast_models.errors import Unanswerable, listing, quote
from causecast_models.graphs.design_effect import constant_within, of_means, student_ratio
from causecast_models.graphs.graph import Graph
from causecast_models.graphs.mechanisms.families import fit_family, fit_mechanism
from causecast_models.graphs.mechanisms.mechanism import Mechanism
from causecast_models.graphs.orientation import extension
from causecast_models.graphs.variables import Variable, complete_rows
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.stats.clusters import mean_cluster_size

# Judgements: the missingness model's most predictors, and a floor that caps weights at 50.
MAX_PREDICTORS, MIN_PROBABILITY = 3, 0.02
MIN_FREEDOM = 4  # A judgement. Below it, Student's t grows without bound.


def fit_mechanisms(
    graph: Graph,
    variables: Mapping[str, Variable],
    progress: Progress = silent,
    dag: Bools | None = None,
    clusters: Ints | None = None,
) -> dict[str, Mechanism]:
    """Undirected edges take the directions of `dag` or, by default, of any equivalent DAG.
    Questions whose answers depend on that choice are refused later."""
    if graph.has_hidden_causes:
        raise Unanswerable(
            "HIDDEN_CAUSES",
            "A graph with hidden causes has no parameters that a table could give. It can still "
            "be tested, and choose an adjustment.",
        )
    dag = extension(graph.arcs, graph.undirected) if dag is None else dag
    complete, mechanisms = [v for v in variables.values() if not v.missing.any()], {}
    for node, name in enumerate(graph.nodes):
        progress("Fitting parameters", node / len(dag))
        family = [variables[graph.nodes[n]] for n in (node, *np.flatnonzero(dag[:, node]))]
        family[0] = replace(family[0], clusters=clusters)
        child, *parents = reweight_complete_cases(family, complete)
        if clusters is not None:
            # The first fit weighs each cluster as one row. A more flexible one would absorb the
            # cluster effects, and leave residuals that look independent.
            as_clusters = replace(child, design_effect=mean_cluster_size(clusters))
            stiff = fit_mechanism(as_clusters, parents)
            child = replace(child, design_effect=_design_effect(stiff, family, clusters))
        mechanisms[name] = fit_mechanism(child, parents)
    return mechanisms


def _design_effect(fitted: Mechanism, family: Sequence[Variable], clusters: Ints) -> float:
    """The design effect of the residuals' mean, which bounds that of any coefficient. It is
    raised for the degrees of freedom that the fit takes from the clusters."""
    whole = complete_rows(family)
    child, *parents = (variable.take(whole) for variable in family)
    predicted = fitted.predict([parent.values for parent in parents], len(child.values))
    means = predicted[:, 1:] if child.states else predicted[:, :1]
    clusters = clusters[whole]
    widths = [p.width for p in parents if constant_within(p.values[None], clusters)[0]]
    used = math.prod(width + 1 for width in widths) if fitted.table else 1 + sum(widths)
    count = len(np.unique(clusters))
    freedom = max(count - used, MIN_FREEDOM)
    factor = of_means(child.embedded() - means.T, clusters)
    return factor * max(count / freedom, 1) * student_ratio(freedom) ** 2


def gap_notes(variables: Iterable[Variable]) -> list[Note]:
    if not (gaps := {v.name: share for v in variables if (share := float(v.missing.mean()))}):
        return []
    worst = max(sorted(gaps), key=gaps.__getitem__)
    message = (
        f"There are gaps in {listing(sorted(gaps), 4)}, up to {gaps[worst]:.0%} of {quote(worst)}. "
        "The results hold if whether a value is missing depends only on columns that have no gaps."
    )
    return [Note("MISSING_AT_RANDOM", message)]


def reweight_complete_cases(family: list[Variable], complete: Sequence[Variable]) -> list[Variable]:
    """Inverse probability weighting for gaps, by systematic resampling. If `complete` columns
    predict which rows hold the whole family, those rows are resampled with weights w = 1 / P(no
    gap), to Kish's effective size (sum w)^2 / sum w^2. Otherwise the family is left as it is."""
    whole = complete_rows(family)
    if whole.all() or not whole.any():
        return family
    p_values = [_association_p_value(whole, variable) for variable in complete]
    strongest = np.argsort(p_values)[:MAX_PREDICTORS]
    predictors = [complete[n] for n in strongest if p_values[n] < 0.01 / len(complete)]
    if not predictors:
        return family
    model = fit_family(Variable("", whole.astype(np.int8), ("no", "yes")), predictors)[0]
    chances = model.predict([one.values for one in predictors], len(whole))[whole, 1]
    weights = 1 / np.maximum(chances, MIN_PROBABILITY)
    size = int(weights.sum() ** 2 / (weights @ weights))
    order = np.argsort(family[0].values[whole], kind="stable")
    picks = np.searchsorted(weights[order].cumsum(), (np.arange(size) + 0.5) * weights.sum() / size)
    return [variable.take(np.flatnonzero(whole)[order[picks]]) for variable in family]


def _association_p_value(flags: Bools, variable: Variable) -> float:
    """Pearson's chi-squared test, against a category's states or a number's quintiles."""
    groups = variable.values
    if not variable.states:
        groups = np.searchsorted(np.quantile(groups, [0.2, 0.4, 0.6, 0.8]), groups)
    sizes, share = np.bincount(groups), flags.mean()
    excess = (np.bincount(groups, flags) - share * sizes)[sizes > 0]
    statistic = np.sum(excess**2 / sizes[sizes > 0]) / (share * (1 - share))
    return float(chdtrc(max(len(excess) - 1, 1), statistic))
