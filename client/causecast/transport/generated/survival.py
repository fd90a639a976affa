"""Generated from proto/ by `make protos`."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from causecast.arguments import Date, Names
from causecast.transport.graph_options import Edges, GraphLike
from causecast.transport.options import Option, RequestOptions
from causecast.transport.uploads import FileOptions, TableLike
from causecast.v1 import survival_pb2 as pb


class EstimateSurvivalOptions(FileOptions, total=False):
    """The keyword options of EstimateSurvivalRequest."""

    weights: str | None
    'A column of sampling weights.'
    level: float | None
    'The level of every interval and band. Default: 0.95.'
    event_level: object | None
    "Which of the outcome's two levels is the event, if they are not yes and no."
    frequency_weights: str | None
    'A column that counts the identical units that each row stands for.'
    method: str | None
    "auto learns the models. ipw (weighting) and aipw (which adds a model of the event's hazard) are the textbook's, whose models are linear in the covariates. Default: 'auto'."
    estimand: str | None
    "One of ate, att, atc and, except with aipw, ato. Default: 'ate'."
    censoring: str | None
    '"covariates" lets censoring depend on them. "independent" lets it depend on the arm alone. Default: \'covariates\'.'
    treated_level: object | None
    "Which of the treatment's two levels is treated."
    randomized: bool | None
    'The treatment was assigned at random.'
    censored_level: object | None
    "The event's level that means no event yet. Any level but this and event_level competes."
    entry: str | None
    "The column of the time at which each row's follow-up begins, if that is not always 0."
    unit: str | None
    'With entry: the column that names the unit, if one may have several rows.'
    treatment_time: str | None
    "In place of several rows for a unit: the column of the time at which a treated row's treatment began."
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
    independent: bool | None
    'Every row is a unit of its own, even where rows repeat.'
    baseline: Names | None
    'Covariates that were measured before the treatment, however like the outcome they are.'
    labels: Mapping[str, object] | None
    "What to call a column or an arm, as in 'gain=weight gain'."
    units: Mapping[str, object] | None
    'The unit of a column, as in gain=kg.'


ESTIMATE_SURVIVAL = RequestOptions(
    pb.EstimateSurvivalRequest,
    ('dataset', 'treatment', 'time', 'event', 'horizon', 'covariates'),
    ('covariates',),
    (
        Option('dataset', 'dataset', 'table', 'datasets/{id}', None),
        Option('treatment', 'design.treatment', 'text', 'The column whose effect is wanted.', None),
        Option('covariates', 'design.covariates', 'list of text', 'The confounders: columns, or terms such as age^2, educ:re74 and re74==0.', None),
        Option('weights', 'design.weights', 'text', 'A column of sampling weights.', None),
        Option('level', 'design.level', 'float', 'The level of every interval and band.', 0.95),
        Option('event_level', 'design.event_level', 'value', "Which of the outcome's two levels is the event, if they are not yes and no.", None),
        Option('frequency_weights', 'design.frequency_weights', 'text', 'A column that counts the identical units that each row stands for.', None),
        Option('time', 'options.time', 'text', "The column of the time at which each row's follow-up ends, counted from its origin.", None),
        Option('event', 'options.event', 'text', 'The column that says whether follow-up ended in the event. If not, the row is censored.', None),
        Option('horizon', 'options.horizon', 'float', 'The time by which risks are compared, in the units of the time column. If units start the treatment during follow-up, it counts from each start.', None),
        Option('method', 'options.method', 'choice', "auto learns the models. ipw (weighting) and aipw (which adds a model of the event's hazard) are the textbook's, whose models are linear in the covariates.", 'auto'),
        Option('estimand', 'options.estimand', 'choice', 'One of ate, att, atc and, except with aipw, ato.', 'ate'),
        Option('censoring', 'options.censoring', 'choice', '"covariates" lets censoring depend on them. "independent" lets it depend on the arm alone.', 'covariates'),
        Option('treated_level', 'options.treated_level', 'value', "Which of the treatment's two levels is treated.", None),
        Option('randomized', 'options.randomized', 'bool', 'The treatment was assigned at random.', None),
        Option('censored_level', 'options.censored_level', 'value', "The event's level that means no event yet. Any level but this and event_level competes.", None),
        Option('entry', 'options.entry', 'text', "The column of the time at which each row's follow-up begins, if that is not always 0.", None),
        Option('unit', 'options.unit', 'text', 'With entry: the column that names the unit, if one may have several rows.', None),
        Option('treatment_time', 'options.treatment_time', 'text', "In place of several rows for a unit: the column of the time at which a treated row's treatment began.", None),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('independent', 'table_options.independent', 'bool', 'Every row is a unit of its own, even where rows repeat.', None),
        Option('baseline', 'table_options.baseline', 'list of text', 'Covariates that were measured before the treatment, however like the outcome they are.', None),
        Option('labels', 'captions.labels', 'map of text', "What to call a column or an arm, as in 'gain=weight gain'.", None),
        Option('units', 'captions.units', 'map of text', 'The unit of a column, as in gain=kg.', None),
    ),
)
