"""Generated from proto/ by `make protos`."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from causecast.arguments import Date, Names
from causecast.transport.graph_options import Edges, GraphLike
from causecast.transport.options import Option, RequestOptions
from causecast.transport.uploads import FileOptions, TableLike
from causecast.v1 import planning_pb2 as pb


class PlanTrialOptions(FileOptions, total=False):
    """The keyword options of PlanTrialRequest."""

    weights: str | None
    'A column of sampling weights.'
    level: float | None
    'The level of every interval and band. Default: 0.95.'
    event_level: object | None
    "Which of the outcome's two levels is the event, if they are not yes and no."
    frequency_weights: str | None
    'A column that counts the identical units that each row stands for.'
    size: int | None
    'The rows in both arms together or, with cluster, the clusters. Without it, as in the table.'
    treated_share: float | None
    'The share that will be treated. Default: 0.5.'
    power: float | None
    'The chance of detecting the effect. Default: 0.8.'
    effect: float | None
    "An effect worth detecting, in the outcome's units, for which the size is then found."
    lift: float | None
    "The same, as a share of the outcome's mean: 0.05 is a rise of 5%."
    denominator: str | None
    "For a ratio metric, such as clicks per view: the column whose total divides the outcome's."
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
    baseline: Names | None
    'Covariates that were measured before the treatment, however like the outcome they are.'
    labels: Mapping[str, object] | None
    "What to call a column or an arm, as in 'gain=weight gain'."
    units: Mapping[str, object] | None
    'The unit of a column, as in gain=kg.'


PLAN_TRIAL = RequestOptions(
    pb.PlanTrialRequest,
    ('dataset', 'outcome', 'covariates'),
    ('covariates',),
    (
        Option('dataset', 'dataset', 'table', 'datasets/{id}, with past rows like those that the trial will have.', None),
        Option('outcome', 'design.outcome', 'text', 'The column that the treatment may change.', None),
        Option('covariates', 'design.covariates', 'list of text', 'The confounders: columns, or terms such as age^2, educ:re74 and re74==0.', None),
        Option('weights', 'design.weights', 'text', 'A column of sampling weights.', None),
        Option('level', 'design.level', 'float', 'The level of every interval and band.', 0.95),
        Option('event_level', 'design.event_level', 'value', "Which of the outcome's two levels is the event, if they are not yes and no.", None),
        Option('frequency_weights', 'design.frequency_weights', 'text', 'A column that counts the identical units that each row stands for.', None),
        Option('size', 'options.size', 'int', 'The rows in both arms together or, with cluster, the clusters. Without it, as in the table.', None),
        Option('treated_share', 'options.treated_share', 'float', 'The share that will be treated.', 0.5),
        Option('power', 'options.power', 'float', 'The chance of detecting the effect.', 0.8),
        Option('effect', 'options.effect', 'float', "An effect worth detecting, in the outcome's units, for which the size is then found.", None),
        Option('lift', 'options.lift', 'float', "The same, as a share of the outcome's mean: 0.05 is a rise of 5%.", None),
        Option('denominator', 'options.denominator', 'text', "For a ratio metric, such as clicks per view: the column whose total divides the outcome's.", None),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('baseline', 'table_options.baseline', 'list of text', 'Covariates that were measured before the treatment, however like the outcome they are.', None),
        Option('labels', 'captions.labels', 'map of text', "What to call a column or an arm, as in 'gain=weight gain'.", None),
        Option('units', 'captions.units', 'map of text', 'The unit of a column, as in gain=kg.', None),
    ),
)
