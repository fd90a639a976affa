"""Generated from proto/ by `make protos`."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from causecast.arguments import Date, Names
from causecast.graph_options import Edges, GraphLike
from causecast.options import Option, RequestOptions
from causecast.uploads import TableLike
from causecast.v1 import impacts_pb2 as pb


class EstimateImpactOptions(TypedDict, total=False):
    """The keyword options of EstimateImpactRequest."""

    method: str | None
    "One of did, synthetic, sdid, counts and imputation, or auto to suit the shape of the data. Default: 'auto'."
    controls: str | None
    "With did: never for the units never treated, or not_yet to add those treated later. Default: 'never'."
    covariates: Names | None
    "With did: columns or terms on which the units' trends may depend."
    categorical: Names | None
    'Covariates of numbers that are categories. Text columns always are.'
    adjustment: str | None
    "How did adjusts for covariates: dr (doubly robust), regression or ipw. Default: 'dr'."
    cluster: str | None
    'A column of groups of units that were treated together, or whose outcomes are dependent.'
    anticipation: int | None
    'The number of periods before treatment in which units may already react to it.'
    carryover: int | None
    'The number of periods after a spell of treatment in which it may still act.'
    base_period: str | None
    "With did: universal compares every period with the last before treatment. With varying, each earlier period is compared with the one before it. Default: 'universal'."
    gaps: str | None
    "If some units lack some periods: refuse, drop those units, or keep what they have. Default: 'refuse'."
    variance: str | None
    "corrected allows for few treated units. With did, analytic reproduces the errors of R's did. Default: 'corrected'."
    level: float | None
    'The level of every interval and band. Default: 0.95.'


ESTIMATE_IMPACT = RequestOptions(
    pb.EstimateImpactRequest,
    ('dataset', 'unit', 'time', 'treatment', 'outcome'),
    (
        Option('dataset', 'dataset', 'table', 'datasets/{id}, with one row for each unit and period.', None),
        Option('unit', 'options.unit', 'text', 'The column that names each unit, such as a state or a shop.', None),
        Option('time', 'options.time', 'text', 'The column of periods: years, other numbers, dates, or the like of 2024Q1.', None),
        Option('treatment', 'options.treatment', 'text', 'A column that is 1, true or yes in the periods in which a unit is treated.', None),
        Option('outcome', 'options.outcome', 'text', 'The column that the treatment may change.', None),
        Option('method', 'options.method', 'choice', 'One of did, synthetic, sdid, counts and imputation, or auto to suit the shape of the data.', 'auto'),
        Option('controls', 'options.controls', 'choice', 'With did: never for the units never treated, or not_yet to add those treated later.', 'never'),
        Option('covariates', 'options.covariates', 'list of text', "With did: columns or terms on which the units' trends may depend.", None),
        Option('categorical', 'options.categorical', 'list of text', 'Covariates of numbers that are categories. Text columns always are.', None),
        Option('adjustment', 'options.adjustment', 'choice', 'How did adjusts for covariates: dr (doubly robust), regression or ipw.', 'dr'),
        Option('cluster', 'options.cluster', 'text', 'A column of groups of units that were treated together, or whose outcomes are dependent.', None),
        Option('anticipation', 'options.anticipation', 'int', 'The number of periods before treatment in which units may already react to it.', None),
        Option('carryover', 'options.carryover', 'int', 'The number of periods after a spell of treatment in which it may still act.', None),
        Option('base_period', 'options.base_period', 'choice', 'With did: universal compares every period with the last before treatment. With varying, each earlier period is compared with the one before it.', 'universal'),
        Option('gaps', 'options.gaps', 'choice', 'If some units lack some periods: refuse, drop those units, or keep what they have.', 'refuse'),
        Option('variance', 'options.variance', 'choice', "corrected allows for few treated units. With did, analytic reproduces the errors of R's did.", 'corrected'),
        Option('level', 'options.level', 'float', 'The level of every interval and band.', 0.95),
    ),
)
