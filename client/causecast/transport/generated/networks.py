"""Generated from proto/ by `make protos`."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from causecast.arguments import Date, Names
from causecast.transport.graph_options import Edges, GraphLike
from causecast.transport.options import Option, RequestOptions
from causecast.transport.uploads import FileOptions, TableLike
from causecast.v1 import networks_pb2 as pb


class TrainNetworkOptions(FileOptions, total=False):
    """The keyword options of TrainNetworkRequest."""

    name: str | None
    "The model's name, made up if empty: letters, digits, '.', '_' and '-'. A name in use gets a new version."
    columns: Names | None
    'Use only these columns. By default those of a full graph or, without one, all that are not ids, dates or constant.'
    partial: bool | None
    'The graph rules out only the reverse of its paths, and all else stays permitted.'
    forbidden: Edges | None
    'Inputs that are not permitted: one direction, or with "--" both.'
    tiers: Iterable[Names] | None
    'No variable is an input to one in an earlier tier.'
    signs: Mapping[str, str | int] | None
    'Inputs, each with + if the prediction should never fall as it rises, or - if never rise.'
    lowest: float | None
    'The least that it should predict. With two classes, a probability.'
    highest: float | None
    'The most that it should predict.'
    augment: bool | None
    'Try new rows made from the graph, and keep them if the held-out loss falls.'
    refine: bool | None
    'Train again on the strongest edges alone, at a range of thresholds.'
    seed: int | None
    'The same seed gives the same result.'
    positive: object | None
    'Of two classes, the one that probabilities, signs and ranges speak of. By default yes, true or 1, or else the last by name, in which case signs and ranges are refused.'
    graph: GraphLike | None
    'A causal graph, so that each variable is predicted from its parents alone. Without one, it is predicted from all the others.'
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
    prior: GraphLike | None
    'A graph that may be wrong, such as a learned one. Its edges are likelier inputs, by their confidence, and the data can overrule it.'


TRAIN_NETWORK = RequestOptions(
    pb.TrainNetworkRequest,
    ('dataset', 'target'),
    (),
    (
        Option('name', 'model_id', 'text', "The model's name, made up if empty: letters, digits, '.', '_' and '-'. A name in use gets a new version.", None),
        Option('dataset', 'dataset', 'table', 'datasets/{id}', None),
        Option('target', 'options.target', 'text', 'The column to predict. Numbers are regressed, and categories or two values classified.', None),
        Option('columns', 'options.columns', 'list of text', 'Use only these columns. By default those of a full graph or, without one, all that are not ids, dates or constant.', None),
        Option('partial', 'options.partial', 'bool', 'The graph rules out only the reverse of its paths, and all else stays permitted.', None),
        Option('forbidden', 'options.forbidden', 'list of undirected', 'Inputs that are not permitted: one direction, or with "--" both.', None),
        Option('tiers', 'options.tiers', 'list of Tier', 'No variable is an input to one in an earlier tier.', None),
        Option('signs', 'options.signs', 'map of sign', 'Inputs, each with + if the prediction should never fall as it rises, or - if never rise.', None),
        Option('lowest', 'options.lowest', 'float', 'The least that it should predict. With two classes, a probability.', None),
        Option('highest', 'options.highest', 'float', 'The most that it should predict.', None),
        Option('augment', 'options.augment', 'bool', 'Try new rows made from the graph, and keep them if the held-out loss falls.', None),
        Option('refine', 'options.refine', 'bool', 'Train again on the strongest edges alone, at a range of thresholds.', None),
        Option('seed', 'options.seed', 'int', 'The same seed gives the same result.', None),
        Option('positive', 'options.positive', 'value', 'Of two classes, the one that probabilities, signs and ranges speak of. By default yes, true or 1, or else the last by name, in which case signs and ranges are refused.', None),
        Option('graph', 'graph', 'GraphSource', 'A causal graph, so that each variable is predicted from its parents alone. Without one, it is predicted from all the others.', None),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('independent', 'table_options.independent', 'bool', 'Every row is a unit of its own, even where rows repeat.', None),
        Option('baseline', 'table_options.baseline', 'list of text', 'Covariates that were measured before the treatment, however like the outcome they are.', None),
        Option('prior', 'prior', 'GraphSource', 'A graph that may be wrong, such as a learned one. Its edges are likelier inputs, by their confidence, and the data can overrule it.', None),
    ),
)


class RankPredictorsOptions(FileOptions, total=False):
    """The keyword options of RankPredictorsRequest."""

    na_values: Mapping[str, object] | None
    "Each column's codes for a missing value, such as 999. An empty list says that it has none."
    numeric: Names | None
    'Columns of whole numbers that are amounts, and never categories.'
    categorical: Names | None
    'Columns of numbers that are categories. Text columns always are.'


RANK_PREDICTORS = RequestOptions(
    pb.RankPredictorsRequest,
    ('dataset', 'graph', 'target', 'candidates'),
    (),
    (
        Option('dataset', 'dataset', 'table', "datasets/{id}, with the target's parents, children and their parents. The target's own column is optional.", None),
        Option('graph', 'graph', 'GraphSource', 'The graph that predictions should fit.', None),
        Option('target', 'target', 'text', 'The column to predict: a number, or two classes.', None),
        Option('candidates', 'candidates', 'list of text', 'Columns of predictions, or of probabilities, made anywhere; or stored networks, as models/{id}.', None),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
    ),
)
