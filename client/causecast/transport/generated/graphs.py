"""Generated from proto/ by `make protos`."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from causecast.arguments import Date, Names
from causecast.transport.graph_options import Edges, GraphLike
from causecast.transport.options import Option, RequestOptions
from causecast.transport.uploads import FileOptions, TableLike
from causecast.v1 import graphs_pb2 as pb


class LearnGraphOptions(FileOptions, total=False):
    """The keyword options of LearnGraphRequest."""

    required: Edges | None
    'Arcs that must be there, or with "--" edges in either direction.'
    forbidden: Edges | None
    'Arcs that must not be there, or with "--" edges in both directions.'
    tiers: Iterable[Names] | None
    'No variable is an ancestor of one in an earlier tier.'
    initial: Edges | None
    'Arcs to start from, which may go.'
    connected: bool | None
    'All variables matter, so the graph is in one piece.'
    targets: Names | None
    'Variables whose BIC penalty is lowered, so that they gain parents.'
    target_rate: float | None
    "What the targets' penalty is divided by, from 2 to 30. Default: 2."
    columns: Names | None
    'Use only these columns. By default, all that are not ids, dates or constant.'
    algorithm: str | None
    "One of order, hc, tabu, mmhc, pc and fci. Default: 'order'."
    score: str | None
    'Either bdeu or bic. With numbers or targets it is bic, and otherwise bdeu by default.'
    prior_rows: float | None
    "BDeu's equivalent sample size. Default: 4."
    edge_penalty: float | None
    'Minus the log prior odds of an edge, so higher gives fewer. By default the log of the number of variables.'
    alpha: float | None
    'The level of the independence tests. Default: 0.01.'
    bootstrap: int | None
    'How many resamples give each edge its confidence.'
    seed: int | None
    'The same seed gives the same result.'
    linear: bool | None
    'Take every relation between numbers to be a straight line, which is faster.'
    name: str | None
    'The name to store it under, made up if empty.'
    replace: bool | None
    'Take the place of any graph of that name, instead of refusing.'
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


LEARN_GRAPH = RequestOptions(
    pb.LearnGraphRequest,
    ('dataset',),
    (),
    (
        Option('dataset', 'dataset', 'table', 'datasets/{id}', None),
        Option('required', 'knowledge.required', 'list of Edge', 'Arcs that must be there, or with "--" edges in either direction.', None),
        Option('forbidden', 'knowledge.forbidden', 'list of undirected', 'Arcs that must not be there, or with "--" edges in both directions.', None),
        Option('tiers', 'knowledge.tiers', 'list of Tier', 'No variable is an ancestor of one in an earlier tier.', None),
        Option('initial', 'knowledge.initial', 'list of Edge', 'Arcs to start from, which may go.', None),
        Option('connected', 'knowledge.connected', 'bool', 'All variables matter, so the graph is in one piece.', None),
        Option('targets', 'knowledge.targets', 'list of text', 'Variables whose BIC penalty is lowered, so that they gain parents.', None),
        Option('target_rate', 'knowledge.target_rate', 'float', "What the targets' penalty is divided by, from 2 to 30.", 2),
        Option('columns', 'options.columns', 'list of text', 'Use only these columns. By default, all that are not ids, dates or constant.', None),
        Option('algorithm', 'options.algorithm', 'choice', 'One of order, hc, tabu, mmhc, pc and fci.', 'order'),
        Option('score', 'options.score', 'choice', 'Either bdeu or bic. With numbers or targets it is bic, and otherwise bdeu by default.', None),
        Option('prior_rows', 'options.prior_rows', 'float', "BDeu's equivalent sample size.", 4),
        Option('edge_penalty', 'options.edge_penalty', 'float', 'Minus the log prior odds of an edge, so higher gives fewer. By default the log of the number of variables.', None),
        Option('alpha', 'options.alpha', 'float', 'The level of the independence tests.', 0.01),
        Option('bootstrap', 'options.bootstrap', 'int', 'How many resamples give each edge its confidence.', None),
        Option('seed', 'options.seed', 'int', 'The same seed gives the same result.', None),
        Option('linear', 'options.linear', 'bool', 'Take every relation between numbers to be a straight line, which is faster.', None),
        Option('name', 'graph_id', 'text', 'The name to store it under, made up if empty.', None),
        Option('replace', 'replace', 'bool', 'Take the place of any graph of that name, instead of refusing.', None),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('independent', 'table_options.independent', 'bool', 'Every row is a unit of its own, even where rows repeat.', None),
    ),
)


class FitGraphOptions(FileOptions, total=False):
    """The keyword options of FitGraphRequest."""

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


FIT_GRAPH = RequestOptions(
    pb.FitGraphRequest,
    ('dataset',),
    (),
    (
        Option('dataset', 'dataset', 'table', 'datasets/{id}, with a column for each node.', None),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('independent', 'table_options.independent', 'bool', 'Every row is a unit of its own, even where rows repeat.', None),
    ),
)


class CheckGraphOptions(FileOptions, total=False):
    """The keyword options of CheckGraphRequest."""

    alpha: float | None
    'The chance of any false alarm, 0.05 by default.'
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


CHECK_GRAPH = RequestOptions(
    pb.CheckGraphRequest,
    ('dataset',),
    (),
    (
        Option('dataset', 'dataset', 'table', 'datasets/{id}. Nodes that it lacks count as hidden.', None),
        Option('alpha', 'alpha', 'float', 'The chance of any false alarm, 0.05 by default.', None),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('independent', 'table_options.independent', 'bool', 'Every row is a unit of its own, even where rows repeat.', None),
    ),
)


class QueryGraphOptions(TypedDict, total=False):
    """The keyword options of QueryGraphRequest."""

    given: Mapping[str, object] | None
    'What is seen.'
    do: Mapping[str, object] | None
    'What is forced.'
    versus: Mapping[str, object] | None
    'Other values for the same variables. The answer is then the difference: do less versus.'


QUERY_GRAPH = RequestOptions(
    pb.QueryGraphRequest,
    ('name', 'target'),
    (),
    (
        Option('name', 'name', 'text', 'graphs/{id}', None),
        Option('target', 'target', 'text', 'The variable to ask about.', None),
        Option('given', 'given', 'map of text', 'What is seen.', None),
        Option('do', 'do', 'map of text', 'What is forced.', None),
        Option('versus', 'versus', 'map of text', 'Other values for the same variables. The answer is then the difference: do less versus.', None),
    ),
)


class QueryCounterfactualOptions(TypedDict, total=False):
    """The keyword options of QueryCounterfactualRequest."""

    targets: Names | None
    'The variables to give. By default, all that the intervention can reach.'


QUERY_COUNTERFACTUAL = RequestOptions(
    pb.QueryCounterfactualRequest,
    ('name', 'row', 'do'),
    (),
    (
        Option('name', 'name', 'text', 'graphs/{id}', None),
        Option('row', 'row', 'map of text', 'The row as it was.', None),
        Option('do', 'do', 'map of text', 'What is forced.', None),
        Option('targets', 'targets', 'list of text', 'The variables to give. By default, all that the intervention can reach.', None),
    ),
)


class DiagnoseOptions(TypedDict, total=False):
    """The keyword options of DiagnoseRequest."""

    given: Mapping[str, object] | None
    'Other evidence, which needs no explaining.'


DIAGNOSE = RequestOptions(
    pb.DiagnoseRequest,
    ('name', 'observed', 'causes'),
    (),
    (
        Option('name', 'name', 'text', 'graphs/{id}', None),
        Option('observed', 'observed', 'map of text', 'What is to be explained: categories, each with the state that it was seen in.', None),
        Option('causes', 'causes', 'map of text', 'The candidates: categories, each with its normal state.', None),
        Option('given', 'given', 'map of text', 'Other evidence, which needs no explaining.', None),
    ),
)


class SampleGraphOptions(TypedDict, total=False):
    """The keyword options of SampleGraphRequest."""

    seed: int | None
    'The same seed gives the same rows.'
    missing: float | None
    'The share of values that are lost, from 0 to below 1.'
    wrong: float | None
    'The share of values that are replaced by another.'
    merged: float | None
    'The share of variables that have two states merged.'
    hidden: float | None
    'The share of variables that are left out.'


SAMPLE_GRAPH = RequestOptions(
    pb.SampleGraphRequest,
    ('rows',),
    (),
    (
        Option('rows', 'rows', 'int', 'How many.', None),
        Option('seed', 'seed', 'int', 'The same seed gives the same rows.', None),
        Option('missing', 'noise.missing', 'float', 'The share of values that are lost, from 0 to below 1.', None),
        Option('wrong', 'noise.wrong', 'float', 'The share of values that are replaced by another.', None),
        Option('merged', 'noise.merged', 'float', 'The share of variables that have two states merged.', None),
        Option('hidden', 'noise.hidden', 'float', 'The share of variables that are left out.', None),
    ),
)
