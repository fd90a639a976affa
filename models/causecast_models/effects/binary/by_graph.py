"""Letting a causal graph choose a study's covariates."""

from dataclasses import replace
from functools import partial

from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.terms import columns_of, parse_term
from causecast_models.errors import Unanswerable, invalid_option
from causecast_models.graphs.adjustment import Adjustment, choose_adjustment
from causecast_models.graphs.stored import StoredGraph
from causecast_models.tables import Table


def adjust_by_graph(
    table: Table, options: StudyOptions, stored: StoredGraph
) -> tuple[StudyOptions, Adjustment]:
    """Exact matching and subgroups condition on their columns too, so those are checked alike."""
    if not options.outcome:
        raise invalid_option("graph", "needs an outcome, to tell what to adjust for")
    graph, present = stored.graph, stored.columns(table, allow_absent=True)
    columns = columns_of(parse_term(text, table) for text in options.covariates)
    given = [*columns, *options.exact, *filter(None, [options.by])]
    sound = {node for column, node in present.items() if _is_sound(table, column)}
    sound |= {graph.nodes[graph.find(name, "covariates")] for name in given}
    choose = partial(choose_adjustment, graph, options.treatment, options.outcome, given)
    try:
        adjustment = choose(observed=sound)
    except Unanswerable:
        adjustment = choose(observed=set(present.values()))
    chosen = [reason.variable for reason in adjustment.covariates]
    categorical = (*options.categorical, *stored.coded(table))
    covariates = (*map(table.resolve, chosen), *options.covariates)
    # With nothing to adjust for, there is nothing for trees to learn.
    method = "aipw" if options.method == "dml" and not covariates else options.method
    options = replace(options, covariates=covariates, categorical=categorical, method=method)
    return options, adjustment


def _is_sound(table: Table, column: str) -> bool:
    """One with gaps, dates or ids is chosen only if no valid set does without it."""
    if table.is_temporal(column) or table.missing(column).any():
        return False
    return not table.is_categorical(column) or 4 * len(table.labels(column).names) <= len(table)
