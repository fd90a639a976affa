"""Generated from proto/ by `make protos`."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from causecast.arguments import Date, Names
from causecast.transport.graph_options import Edges, GraphLike
from causecast.transport.options import Option, RequestOptions
from causecast.transport.uploads import FileOptions, TableLike
from causecast.v1 import impacts_pb2 as pb


class EstimateImpactOptions(FileOptions, total=False):
    """The keyword options of EstimateImpactRequest."""

    method: str | None
    "One of did, synthetic, sdid, counts, imputation, regression and series, or auto to suit the shape of the data. Default: 'auto'."
    controls: str | None
    "With did: never for the units never treated, or not_yet to add those treated later. Default: 'never'."
    covariates: Names | None
    "Columns or terms on which the units' trends may depend, which takes did. With group they may also describe the rows. For one series, they are control series that treatment did not touch."
    adjustment: str | None
    "How did adjusts for covariates: learned, or the textbook's dr (doubly robust), regression or ipw. auto is learned, or dr if the method is named. Default: 'auto'."
    anticipation: int | None
    'The number of periods before treatment in which units may already react to it.'
    carryover: int | None
    'The number of periods after a spell of treatment in which it may still act.'
    base_period: str | None
    "With did: universal compares every period with the last before treatment. With varying, each earlier period is compared with the one before it. Default: 'universal'."
    unbalanced: str | None
    "If some units lack some periods: refuse, drop those units, or keep what they have. Default: 'refuse'."
    variance: str | None
    "corrected allows for few treated units. With did, analytic reproduces the errors of R's did. Default: 'corrected'."
    level: float | None
    'The level of every interval and band. Default: 0.95.'
    group: str | None
    'In place of unit, where each period has new rows: the column of their groups, such as states.'
    scale: str | None
    "Whether untreated units move by equal amounts (additive) or in proportion to their size (proportional). auto learns it from how they do move, unless the method is named. Default: 'auto'."
    weights: str | None
    'A column of weights for the units, such as their populations, or with group for the rows.'
    na_values: Mapping[str, object] | None
    "Each column's codes for a missing value, such as 999. An empty list says that it has none."
    numeric: Names | None
    'Columns of whole numbers that are amounts, and never categories.'
    categorical: Names | None
    'Columns of numbers that are categories. Text columns always are.'
    missing: str | None
    'What to do about missing values: refuse, drop (the rows), impute or indicator.'
    drop_missing: bool | None
    'Drop rows with missing values, and report them. The same as missing "drop".'
    cluster: str | None
    "A column of groups whose rows are dependent, such as a patient's visits."
    labels: Mapping[str, object] | None
    "What to call a column or an arm, as in 'gain=weight gain'."
    units: Mapping[str, object] | None
    'The unit of a column, as in gain=kg.'


ESTIMATE_IMPACT = RequestOptions(
    pb.EstimateImpactRequest,
    ('dataset', 'unit', 'time', 'treatment', 'outcome'),
    ('unit',),
    (
        Option('dataset', 'dataset', 'table', 'datasets/{id}, with rows over time.', None),
        Option('unit', 'options.unit', 'text', 'The column that names each unit, such as a state or a shop. Without it or group, the table is one series.', None),
        Option('time', 'options.time', 'text', 'The column of periods: years, other numbers, dates, or the like of 2024Q1 and Week 7.', None),
        Option('treatment', 'options.treatment', 'text', 'A column that is 1, true or yes in the periods in which a unit is treated, or an amount.', None),
        Option('outcome', 'options.outcome', 'text', 'The column that the treatment may change.', None),
        Option('method', 'options.method', 'choice', 'One of did, synthetic, sdid, counts, imputation, regression and series, or auto to suit the shape of the data.', 'auto'),
        Option('controls', 'options.controls', 'choice', 'With did: never for the units never treated, or not_yet to add those treated later.', 'never'),
        Option('covariates', 'options.covariates', 'list of text', "Columns or terms on which the units' trends may depend, which takes did. With group they may also describe the rows. For one series, they are control series that treatment did not touch.", None),
        Option('adjustment', 'options.adjustment', 'choice', "How did adjusts for covariates: learned, or the textbook's dr (doubly robust), regression or ipw. auto is learned, or dr if the method is named.", 'auto'),
        Option('anticipation', 'options.anticipation', 'int', 'The number of periods before treatment in which units may already react to it.', None),
        Option('carryover', 'options.carryover', 'int', 'The number of periods after a spell of treatment in which it may still act.', None),
        Option('base_period', 'options.base_period', 'choice', 'With did: universal compares every period with the last before treatment. With varying, each earlier period is compared with the one before it.', 'universal'),
        Option('unbalanced', 'options.unbalanced', 'choice', 'If some units lack some periods: refuse, drop those units, or keep what they have.', 'refuse'),
        Option('variance', 'options.variance', 'choice', "corrected allows for few treated units. With did, analytic reproduces the errors of R's did.", 'corrected'),
        Option('level', 'options.level', 'float', 'The level of every interval and band.', 0.95),
        Option('group', 'options.group', 'text', 'In place of unit, where each period has new rows: the column of their groups, such as states.', None),
        Option('scale', 'options.scale', 'choice', 'Whether untreated units move by equal amounts (additive) or in proportion to their size (proportional). auto learns it from how they do move, unless the method is named.', 'auto'),
        Option('weights', 'options.weights', 'text', 'A column of weights for the units, such as their populations, or with group for the rows.', None),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('labels', 'captions.labels', 'map of text', "What to call a column or an arm, as in 'gain=weight gain'.", None),
        Option('units', 'captions.units', 'map of text', 'The unit of a column, as in gain=kg.', None),
    ),
)


class PlanImpactOptions(FileOptions, total=False):
    """The keyword options of PlanImpactRequest."""

    method: str | None
    "One of did, synthetic, sdid, counts, imputation, regression and series, or auto to suit the shape of the data. Default: 'auto'."
    controls: str | None
    "With did: never for the units never treated, or not_yet to add those treated later. Default: 'never'."
    covariates: Names | None
    "Columns or terms on which the units' trends may depend, which takes did. With group they may also describe the rows. For one series, they are control series that treatment did not touch."
    adjustment: str | None
    "How did adjusts for covariates: learned, or the textbook's dr (doubly robust), regression or ipw. auto is learned, or dr if the method is named. Default: 'auto'."
    unbalanced: str | None
    "If some units lack some periods: refuse, drop those units, or keep what they have. Default: 'refuse'."
    variance: str | None
    "corrected allows for few treated units. With did, analytic reproduces the errors of R's did. Default: 'corrected'."
    level: float | None
    'The level of every interval and band. Default: 0.95.'
    group: str | None
    'In place of unit, where each period has new rows: the column of their groups, such as states.'
    scale: str | None
    "Whether untreated units move by equal amounts (additive) or in proportion to their size (proportional). auto learns it from how they do move, unless the method is named. Default: 'auto'."
    weights: str | None
    'A column of weights for the units, such as their populations, or with group for the rows.'
    na_values: Mapping[str, object] | None
    "Each column's codes for a missing value, such as 999. An empty list says that it has none."
    numeric: Names | None
    'Columns of whole numbers that are amounts, and never categories.'
    categorical: Names | None
    'Columns of numbers that are categories. Text columns always are.'
    missing: str | None
    'What to do about missing values: refuse, drop (the rows), impute or indicator.'
    drop_missing: bool | None
    'Drop rows with missing values, and report them. The same as missing "drop".'
    cluster: str | None
    "A column of groups whose rows are dependent, such as a patient's visits."
    labels: Mapping[str, object] | None
    "What to call a column or an arm, as in 'gain=weight gain'."
    units: Mapping[str, object] | None
    'The unit of a column, as in gain=kg.'
    treated: Names | None
    'The units that will be treated.'
    treated_units: int | None
    'Or how many will be drawn at random. With cluster, it counts clusters.'
    power: float | None
    'The chance of detecting the effect. Default: 0.8.'


PLAN_IMPACT = RequestOptions(
    pb.PlanImpactRequest,
    ('dataset', 'unit', 'time', 'outcome', 'periods'),
    ('unit',),
    (
        Option('dataset', 'dataset', 'table', 'datasets/{id}, with past rows over time.', None),
        Option('unit', 'options.unit', 'text', 'The column that names each unit, such as a state or a shop. Without it or group, the table is one series.', None),
        Option('time', 'options.time', 'text', 'The column of periods: years, other numbers, dates, or the like of 2024Q1 and Week 7.', None),
        Option('outcome', 'options.outcome', 'text', 'The column that the treatment may change.', None),
        Option('method', 'options.method', 'choice', 'One of did, synthetic, sdid, counts, imputation, regression and series, or auto to suit the shape of the data.', 'auto'),
        Option('controls', 'options.controls', 'choice', 'With did: never for the units never treated, or not_yet to add those treated later.', 'never'),
        Option('covariates', 'options.covariates', 'list of text', "Columns or terms on which the units' trends may depend, which takes did. With group they may also describe the rows. For one series, they are control series that treatment did not touch.", None),
        Option('adjustment', 'options.adjustment', 'choice', "How did adjusts for covariates: learned, or the textbook's dr (doubly robust), regression or ipw. auto is learned, or dr if the method is named.", 'auto'),
        Option('unbalanced', 'options.unbalanced', 'choice', 'If some units lack some periods: refuse, drop those units, or keep what they have.', 'refuse'),
        Option('variance', 'options.variance', 'choice', "corrected allows for few treated units. With did, analytic reproduces the errors of R's did.", 'corrected'),
        Option('level', 'options.level', 'float', 'The level of every interval and band.', 0.95),
        Option('group', 'options.group', 'text', 'In place of unit, where each period has new rows: the column of their groups, such as states.', None),
        Option('scale', 'options.scale', 'choice', 'Whether untreated units move by equal amounts (additive) or in proportion to their size (proportional). auto learns it from how they do move, unless the method is named.', 'auto'),
        Option('weights', 'options.weights', 'text', 'A column of weights for the units, such as their populations, or with group for the rows.', None),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('labels', 'captions.labels', 'map of text', "What to call a column or an arm, as in 'gain=weight gain'.", None),
        Option('units', 'captions.units', 'map of text', 'The unit of a column, as in gain=kg.', None),
        Option('periods', 'plan.periods', 'int', 'The number of periods for which the experiment will run.', None),
        Option('treated', 'plan.treated', 'list of text', 'The units that will be treated.', None),
        Option('treated_units', 'plan.treated_units', 'int', 'Or how many will be drawn at random. With cluster, it counts clusters.', None),
        Option('power', 'plan.power', 'float', 'The chance of detecting the effect.', 0.8),
    ),
)


class EstimateLogImpactOptions(TypedDict, total=False):
    """The keyword options of EstimateLogImpactRequest."""

    carryover: int | None
    'The number of periods after a spell of treatment in which it may still act. Default: 1.'
    anticipation: int | None
    'The number of periods before treatment in which places may already react to it.'
    level: float | None
    'The level of every interval and band. Default: 0.95.'


ESTIMATE_LOG_IMPACT = RequestOptions(
    pb.EstimateLogImpactRequest,
    ('name', 'treatment'),
    (),
    (
        Option('name', 'name', 'text', 'models/{id}, or models/{id}@{version}', None),
        Option('treatment', 'options.treatment', 'text', 'Any type of event in the log but the outcome.', None),
        Option('carryover', 'options.carryover', 'int', 'The number of periods after a spell of treatment in which it may still act.', 1),
        Option('anticipation', 'options.anticipation', 'int', 'The number of periods before treatment in which places may already react to it.', None),
        Option('level', 'options.level', 'float', 'The level of every interval and band.', 0.95),
    ),
)
