"""Letting a causal graph find a study's instruments, or check those that are given."""

from collections.abc import Sequence
from dataclasses import replace

from causecast_models.effects.instruments.options import InstrumentOptions
from causecast_models.effects.terms import columns_of, parse_term
from causecast_models.graphs.instruments import choose_instruments
from causecast_models.graphs.stored import StoredGraph
from causecast_models.tables import Table


def instrument_by_graph(
    table: Table, options: InstrumentOptions, stored: StoredGraph
) -> tuple[InstrumentOptions, str]:
    """The options with the instruments and the covariates that they need, and the reason."""

    def columns(terms: Sequence[str]) -> list[str]:
        return columns_of(parse_term(text, table) for text in terms)

    chosen = choose_instruments(
        stored.graph,
        options.treatment,
        options.outcome,
        columns(options.instruments),
        columns(options.covariates),
        observed=set(stored.columns(table, allow_absent=True).values()),
    )
    covariates = (*map(table.resolve, chosen.covariates), *options.covariates)
    return replace(
        options,
        instruments=options.instruments or tuple(map(table.resolve, chosen.instruments)),
        covariates=tuple(dict.fromkeys(covariates)),
        categorical=(*options.categorical, *stored.coded(table)),
    ), chosen.explanation
