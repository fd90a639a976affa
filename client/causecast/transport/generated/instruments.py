"""Generated from proto/ by `make protos`."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from causecast.arguments import Date, Names
from causecast.transport.graph_options import Edges, GraphLike
from causecast.transport.options import Option, RequestOptions
from causecast.transport.uploads import FileOptions, TableLike
from causecast.v1 import instruments_pb2 as pb


class EstimateWithInstrumentOptions(FileOptions, total=False):
    """The keyword options of EstimateWithInstrumentRequest."""

    weights: str | None
    'A column of sampling weights.'
    level: float | None
    'The level of every interval and band. Default: 0.95.'
    event_level: object | None
    "Which of the outcome's two levels is the event, if they are not yes and no."
    frequency_weights: str | None
    'A column that counts the identical units that each row stands for.'
    method: str | None
    "auto learns how the covariates act. 2sls (two-stage least squares) and aipw (the doubly robust effect with one binary instrument) are the textbook's, and are linear in the covariates. Default: 'auto'."
    treated_level: object | None
    "Which of the treatment's two levels is treated, if it is not a number or yes and no."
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
    graph: GraphLike | None
    'A causal graph, which finds the instruments or checks those given, and adds covariates.'
    outcomes: Names | None
    'Several outcomes, in place of one. The answer is then a StudyGroup, with adjusted p-values.'
    labels: Mapping[str, object] | None
    "What to call a column or an arm, as in 'gain=weight gain'."
    units: Mapping[str, object] | None
    'The unit of a column, as in gain=kg.'


ESTIMATE_WITH_INSTRUMENT = RequestOptions(
    pb.EstimateWithInstrumentRequest,
    ('dataset', 'treatment', 'outcome', 'instruments', 'covariates'),
    ('instruments', 'covariates'),
    (
        Option('dataset', 'dataset', 'table', 'datasets/{id}', None),
        Option('treatment', 'design.treatment', 'text', 'The column whose effect is wanted.', None),
        Option('outcome', 'design.outcome', 'text', 'The column that the treatment may change.', None),
        Option('covariates', 'design.covariates', 'list of text', 'The confounders: columns, or terms such as age^2, educ:re74 and re74==0.', None),
        Option('weights', 'design.weights', 'text', 'A column of sampling weights.', None),
        Option('level', 'design.level', 'float', 'The level of every interval and band.', 0.95),
        Option('event_level', 'design.event_level', 'value', "Which of the outcome's two levels is the event, if they are not yes and no.", None),
        Option('frequency_weights', 'design.frequency_weights', 'text', 'A column that counts the identical units that each row stands for.', None),
        Option('instruments', 'options.instruments', 'list of text', 'Columns or terms that move the treatment, and reach the outcome in no other way.', None),
        Option('method', 'options.method', 'choice', "auto learns how the covariates act. 2sls (two-stage least squares) and aipw (the doubly robust effect with one binary instrument) are the textbook's, and are linear in the covariates.", 'auto'),
        Option('treated_level', 'options.treated_level', 'value', "Which of the treatment's two levels is treated, if it is not a number or yes and no.", None),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('independent', 'table_options.independent', 'bool', 'Every row is a unit of its own, even where rows repeat.', None),
        Option('baseline', 'table_options.baseline', 'list of text', 'Covariates that were measured before the treatment, however like the outcome they are.', None),
        Option('graph', 'graph', 'GraphSource', 'A causal graph, which finds the instruments or checks those given, and adds covariates.', None),
        Option('outcomes', 'outcomes', 'list of text', 'Several outcomes, in place of one. The answer is then a StudyGroup, with adjusted p-values.', None),
        Option('labels', 'captions.labels', 'map of text', "What to call a column or an arm, as in 'gain=weight gain'.", None),
        Option('units', 'captions.units', 'map of text', 'The unit of a column, as in gain=kg.', None),
    ),
)
