"""Letting a causal graph choose a study's covariates."""

from dataclasses import replace

from causecast_models.effects.options import StudyOptions
from causecast_models.effects.terms import parse_term
from causecast_models.errors import invalid_option
from causecast_models.graphs.adjustment import Adjustment, choose_adjustment
from causecast_models.graphs.stored import StoredGraph
from causecast_models.tables import Table


def adjust_by_graph(
    table: Table, options: StudyOptions, stored: StoredGraph
) -> tuple[StudyOptions, Adjustment]:
    """Exact matching and subgroups condition on their columns too, so those are checked alike."""
    if not options.outcome:
        raise invalid_option("graph", "needs an outcome, to tell what to adjust for")
    graph = stored.graph
    columns = [factor.column for text in options.covariates for factor in parse_term(text, table)]
    adjustment = choose_adjustment(
        graph,
        options.treatment,
        options.outcome,
        [*columns, *options.exact, *filter(None, [options.by])],
        observed=set(filter(table.has, graph.nodes)),
    )
    chosen = [reason.variable for reason in adjustment.covariates]
    categorical = (*options.categorical, *(name for name in chosen if name in stored.categories))
    covariates = (*map(table.resolve, chosen), *options.covariates)
    # With nothing to adjust for, there is nothing for trees to learn.
    method = "aipw" if options.method == "dml" and not covariates else options.method
    return replace(
        options, covariates=covariates, categorical=categorical, method=method
    ), adjustment
