"""Generated from proto/ by `make protos`."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from causecast.arguments import Date, Names
from causecast.transport.graph_options import Edges, GraphLike
from causecast.transport.options import Option, RequestOptions
from causecast.transport.uploads import FileOptions, TableLike
from causecast.v1 import discontinuities_pb2 as pb


class EstimateDiscontinuityOptions(FileOptions, total=False):
    """The keyword options of EstimateDiscontinuityRequest."""

    weights: str | None
    'A column of sampling weights.'
    level: float | None
    'The level of every interval and band. Default: 0.95.'
    event_level: object | None
    "Which of the outcome's two levels is the event, if they are not yes and no."
    frequency_weights: str | None
    'A column that counts the identical units that each row stands for.'
    treated_level: object | None
    "Which of the treatment's two levels is treated, if it is not a number or yes and no."
    bandwidth: float | None
    'How far from the cutoff rows are used. Without it, the data decides.'
    bias_bandwidth: float | None
    'The same for estimating the bias, if it is to differ from a given bandwidth.'
    bandwidth_rule: str | None
    "mserd (least squared error), cerrd (best coverage) or msetwo (a bandwidth for each side). Default: 'mserd'."
    degree: int | None
    'Of the polynomial on each side. Default: 1.'
    kernel: str | None
    "triangular, uniform or epanechnikov. Default: 'triangular'."
    variance: str | None
    "nn (from each row's nearest neighbours) or hc1. With cluster it is always CR1. Default: 'nn'."
    mass_points: str | None
    "adjust allows for repeated scores in choosing the bandwidth, and off does not. Default: 'adjust'."
    na_values: Mapping[str, object] | None
    "Each column's codes for a missing value, such as 999. An empty list says that it has none."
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
    outcomes: Names | None
    'Several outcomes, in place of one. The answer is then a StudyGroup, with adjusted p-values.'
    labels: Mapping[str, object] | None
    "What to call a column or an arm, as in 'gain=weight gain'."
    units: Mapping[str, object] | None
    'The unit of a column, as in gain=kg.'


ESTIMATE_DISCONTINUITY = RequestOptions(
    pb.EstimateDiscontinuityRequest,
    ('dataset', 'running', 'cutoff', 'outcome', 'treatment', 'covariates'),
    ('treatment', 'covariates'),
    (
        Option('dataset', 'dataset', 'table', 'datasets/{id}', None),
        Option('treatment', 'design.treatment', 'text', 'The column whose effect is wanted.', None),
        Option('outcome', 'design.outcome', 'text', 'The column that the treatment may change.', None),
        Option('covariates', 'design.covariates', 'list of text', 'The confounders: columns, or terms such as age^2, educ:re74 and re74==0.', None),
        Option('weights', 'design.weights', 'text', 'A column of sampling weights.', None),
        Option('level', 'design.level', 'float', 'The level of every interval and band.', 0.95),
        Option('event_level', 'design.event_level', 'value', "Which of the outcome's two levels is the event, if they are not yes and no.", None),
        Option('frequency_weights', 'design.frequency_weights', 'text', 'A column that counts the identical units that each row stands for.', None),
        Option('running', 'options.running', 'text', 'The column of the score that the cutoff is on.', None),
        Option('cutoff', 'options.cutoff', 'float', 'Rows at or above it are on one side, and rows below on the other.', None),
        Option('treated_level', 'options.treated_level', 'value', "Which of the treatment's two levels is treated, if it is not a number or yes and no.", None),
        Option('bandwidth', 'options.bandwidth', 'float', 'How far from the cutoff rows are used. Without it, the data decides.', None),
        Option('bias_bandwidth', 'options.bias_bandwidth', 'float', 'The same for estimating the bias, if it is to differ from a given bandwidth.', None),
        Option('bandwidth_rule', 'options.bandwidth_rule', 'choice', 'mserd (least squared error), cerrd (best coverage) or msetwo (a bandwidth for each side).', 'mserd'),
        Option('degree', 'options.degree', 'int', 'Of the polynomial on each side.', 1),
        Option('kernel', 'options.kernel', 'choice', 'triangular, uniform or epanechnikov.', 'triangular'),
        Option('variance', 'options.variance', 'choice', "nn (from each row's nearest neighbours) or hc1. With cluster it is always CR1.", 'nn'),
        Option('mass_points', 'options.mass_points', 'choice', 'adjust allows for repeated scores in choosing the bandwidth, and off does not.', 'adjust'),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('baseline', 'table_options.baseline', 'list of text', 'Covariates that were measured before the treatment, however like the outcome they are.', None),
        Option('outcomes', 'outcomes', 'list of text', 'Several outcomes, in place of one. The answer is then a StudyGroup, with adjusted p-values.', None),
        Option('labels', 'captions.labels', 'map of text', "What to call a column or an arm, as in 'gain=weight gain'.", None),
        Option('units', 'captions.units', 'map of text', 'The unit of a column, as in gain=kg.', None),
    ),
)
