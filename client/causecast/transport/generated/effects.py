"""Generated from proto/ by `make protos`."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from causecast.arguments import Date, Names
from causecast.transport.graph_options import Edges, GraphLike
from causecast.transport.options import Option, RequestOptions
from causecast.transport.uploads import FileOptions, TableLike
from causecast.v1 import effects_pb2 as pb


class EstimateEffectOptions(FileOptions, total=False):
    """The keyword options of EstimateEffectRequest."""

    treated_level: object | None
    "Which of the treatment's two levels is treated."
    event_level: object | None
    "Which of the outcome's two levels is the event, if they are not yes and no."
    method: str | None
    "The default, learned, matches on a learned score and corrects by a learned model of the outcome. The textbook's are matching, ipw, entropy, regression (a trial's default), aipw and dml."
    estimand: str | None
    "One of att (the default), ate (a trial's default), atc and, with ipw, ato."
    variance: str | None
    '"full" allows for every model fitted on the way. The others reproduce R\'s standard errors. Default: \'full\'.'
    trim: float | None
    'Drop rows whose score is within this of 0 or 1.'
    weights: str | None
    'A column of sampling weights. Not with method matching.'
    by: str | None
    'A column of subgroups, each of which gets a study of its own.'
    id_column: str | None
    'The column that identifies rows in row-level results. Without one they are numbered from 1.'
    checks: Names | None
    'Any of rosenbaum, placebo, methods and e_value, which every estimate gets anyway.'
    level: float | None
    'The level of every interval. Default: 0.95.'
    outcome_model: str | None
    "For a yes-or-no outcome: logistic (the default) or linear (a trial's default)."
    randomized: bool | None
    'The treatment was assigned at random, so no covariates are needed.'
    treated_share: float | None
    "The share that a trial planned to treat, against which its arms' sizes are checked."
    frequency_weights: str | None
    'A column that counts the identical units that each row stands for.'
    k: int | None
    "The number of matches for each row: 1, or by default about the cube root of the other arm's rows."
    replace: bool | None
    'A row may be the match of several others. Default: True.'
    distance: str | None
    "What rows are matched on: score, logit or mahalanobis. Default: 'score'."
    caliper: float | None
    'The furthest a match may be on the score, or on its logit if that is the distance.'
    calipers: Mapping[str, float] | None
    'The furthest a match may be on each of these numeric covariates.'
    order: str | None
    "Without replacement, which rows choose first: by score, the hardest to match, or as in the data. Default: 'score'."
    caliper_scale: str | None
    "The calipers' unit: sd for standard deviations, or raw. Default: 'sd'."
    exact: Names | None
    'Columns on which matches must be equal.'
    bias_correction: bool | None
    'Adjust by regression for the differences that matching leaves. The default method always does.'
    tie_tolerance: float | None
    'Matches tie if their squared standardised distances are this close. Default: 1e-10.'
    graph: GraphLike | None
    'A causal graph, which chooses the covariates and checks any that are given.'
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
    outcomes: Names | None
    'Several outcomes, in place of one. The answer is then a StudyGroup, with adjusted p-values.'
    labels: Mapping[str, object] | None
    "What to call a column or an arm, as in 'gain=weight gain'."
    units: Mapping[str, object] | None
    'The unit of a column, as in gain=kg.'
    strata: Names | None
    'In a trial: the columns within whose levels the arms were drawn, such as a day, a site or a pair.'
    propensity: str | None
    "In a trial: the column of each row's known chance of treatment or, with several arms, of its own arm."
    denominator: str | None
    "In a trial of a ratio metric, such as clicks per view: the column whose total divides the outcome's."


ESTIMATE_EFFECT = RequestOptions(
    pb.EstimateEffectRequest,
    ('dataset', 'treatment', 'outcome', 'covariates'),
    ('outcome', 'covariates'),
    (
        Option('dataset', 'dataset', 'table', 'datasets/{id}', None),
        Option('treatment', 'columns.treatment', 'text', 'A column of 0 and 1, true and false, yes and no, or any two levels if the treated one is named.', None),
        Option('outcome', 'columns.outcome', 'text', 'The column that the treatment may change. Without one, a study gives balance alone.', None),
        Option('covariates', 'columns.covariates', 'list of text', 'The confounders: columns, or terms such as age^2, log(pay), educ:re74 and re74==0.', None),
        Option('treated_level', 'columns.treated_level', 'value', "Which of the treatment's two levels is treated.", None),
        Option('event_level', 'columns.event_level', 'value', "Which of the outcome's two levels is the event, if they are not yes and no.", None),
        Option('method', 'options.method', 'choice', "The default, learned, matches on a learned score and corrects by a learned model of the outcome. The textbook's are matching, ipw, entropy, regression (a trial's default), aipw and dml.", None),
        Option('estimand', 'options.estimand', 'choice', "One of att (the default), ate (a trial's default), atc and, with ipw, ato.", None),
        Option('variance', 'options.variance', 'choice', '"full" allows for every model fitted on the way. The others reproduce R\'s standard errors.', 'full'),
        Option('trim', 'options.trim', 'float', 'Drop rows whose score is within this of 0 or 1.', None),
        Option('weights', 'options.weights', 'text', 'A column of sampling weights. Not with method matching.', None),
        Option('by', 'options.by', 'text', 'A column of subgroups, each of which gets a study of its own.', None),
        Option('id_column', 'options.id_column', 'text', 'The column that identifies rows in row-level results. Without one they are numbered from 1.', None),
        Option('checks', 'options.checks', 'list of text', 'Any of rosenbaum, placebo, methods and e_value, which every estimate gets anyway.', None),
        Option('level', 'options.level', 'float', 'The level of every interval.', 0.95),
        Option('outcome_model', 'options.outcome_model', 'choice', "For a yes-or-no outcome: logistic (the default) or linear (a trial's default).", None),
        Option('randomized', 'options.randomized', 'bool', 'The treatment was assigned at random, so no covariates are needed.', None),
        Option('treated_share', 'options.treated_share', 'float', "The share that a trial planned to treat, against which its arms' sizes are checked.", None),
        Option('frequency_weights', 'options.frequency_weights', 'text', 'A column that counts the identical units that each row stands for.', None),
        Option('k', 'options.k', 'int', "The number of matches for each row: 1, or by default about the cube root of the other arm's rows.", None),
        Option('replace', 'options.replace', 'bool', 'A row may be the match of several others.', True),
        Option('distance', 'options.distance', 'choice', 'What rows are matched on: score, logit or mahalanobis.', 'score'),
        Option('caliper', 'options.caliper', 'float', 'The furthest a match may be on the score, or on its logit if that is the distance.', None),
        Option('calipers', 'options.calipers', 'map of float', 'The furthest a match may be on each of these numeric covariates.', None),
        Option('order', 'options.order', 'choice', 'Without replacement, which rows choose first: by score, the hardest to match, or as in the data.', 'score'),
        Option('caliper_scale', 'options.caliper_scale', 'choice', "The calipers' unit: sd for standard deviations, or raw.", 'sd'),
        Option('exact', 'options.exact', 'list of text', 'Columns on which matches must be equal.', None),
        Option('bias_correction', 'options.bias_correction', 'bool', 'Adjust by regression for the differences that matching leaves. The default method always does.', None),
        Option('tie_tolerance', 'options.tie_tolerance', 'float', 'Matches tie if their squared standardised distances are this close.', 1e-10),
        Option('graph', 'graph', 'GraphSource', 'A causal graph, which chooses the covariates and checks any that are given.', None),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('independent', 'table_options.independent', 'bool', 'Every row is a unit of its own, even where rows repeat.', None),
        Option('baseline', 'table_options.baseline', 'list of text', 'Covariates that were measured before the treatment, however like the outcome they are.', None),
        Option('outcomes', 'outcomes', 'list of text', 'Several outcomes, in place of one. The answer is then a StudyGroup, with adjusted p-values.', None),
        Option('labels', 'captions.labels', 'map of text', "What to call a column or an arm, as in 'gain=weight gain'.", None),
        Option('units', 'captions.units', 'map of text', 'The unit of a column, as in gain=kg.', None),
        Option('strata', 'trial.strata', 'list of text', 'In a trial: the columns within whose levels the arms were drawn, such as a day, a site or a pair.', None),
        Option('propensity', 'trial.propensity', 'text', "In a trial: the column of each row's known chance of treatment or, with several arms, of its own arm.", None),
        Option('denominator', 'trial.denominator', 'text', "In a trial of a ratio metric, such as clicks per view: the column whose total divides the outcome's.", None),
    ),
)


class TrainEffectModelOptions(FileOptions, total=False):
    """The keyword options of TrainEffectModelRequest."""

    name: str | None
    "The model's name, made up if empty: letters, digits, '.', '_' and '-'. A name in use gets a new version."
    treated_level: object | None
    "Which of the treatment's two levels is treated."
    event_level: object | None
    "Which of the outcome's two levels is the event, if they are not yes and no."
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


TRAIN_EFFECT_MODEL = RequestOptions(
    pb.TrainEffectModelRequest,
    ('dataset', 'treatment', 'outcome', 'covariates'),
    (),
    (
        Option('name', 'model_id', 'text', "The model's name, made up if empty: letters, digits, '.', '_' and '-'. A name in use gets a new version.", None),
        Option('dataset', 'dataset', 'table', 'datasets/{id}', None),
        Option('treatment', 'columns.treatment', 'text', 'A column of 0 and 1, true and false, yes and no, or any two levels if the treated one is named.', None),
        Option('outcome', 'columns.outcome', 'text', 'The column that the treatment may change. Without one, a study gives balance alone.', None),
        Option('covariates', 'columns.covariates', 'list of text', 'The confounders: columns, or terms such as age^2, log(pay), educ:re74 and re74==0.', None),
        Option('treated_level', 'columns.treated_level', 'value', "Which of the treatment's two levels is treated.", None),
        Option('event_level', 'columns.event_level', 'value', "Which of the outcome's two levels is the event, if they are not yes and no.", None),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('independent', 'table_options.independent', 'bool', 'Every row is a unit of its own, even where rows repeat.', None),
        Option('baseline', 'table_options.baseline', 'list of text', 'Covariates that were measured before the treatment, however like the outcome they are.', None),
    ),
)


class EvaluateEffectModelOptions(FileOptions, total=False):
    """The keyword options of EvaluateEffectModelRequest."""

    cost: float | None
    "Of treating one row, in the outcome's units."
    budget: float | None
    'The largest share of rows that may be treated. Default: 1.0.'
    goal: str | None
    "What benefit means for this outcome: increase or reduce. Default: 'increase'."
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


EVALUATE_EFFECT_MODEL = RequestOptions(
    pb.EvaluateEffectModelRequest,
    ('dataset',),
    (),
    (
        Option('dataset', 'dataset', 'table', 'datasets/{id}, with the treatment, the outcome and the covariates.', None),
        Option('cost', 'options.cost', 'float', "Of treating one row, in the outcome's units.", None),
        Option('budget', 'options.budget', 'float', 'The largest share of rows that may be treated.', 1.0),
        Option('goal', 'options.goal', 'choice', 'What benefit means for this outcome: increase or reduce.', 'increase'),
        Option('na_values', 'table_options.na_values', 'map of Values', "Each column's codes for a missing value, such as 999. An empty list says that it has none.", None),
        Option('numeric', 'table_options.numeric', 'list of text', 'Columns of whole numbers that are amounts, and never categories.', None),
        Option('categorical', 'table_options.categorical', 'list of text', 'Columns of numbers that are categories. Text columns always are.', None),
        Option('missing', 'table_options.missing', 'choice', 'What to do about missing values: refuse, drop (the rows), impute or indicator.', None),
        Option('drop_missing', 'table_options.drop_missing', 'bool', 'Drop rows with missing values, and report them. The same as missing "drop".', None),
        Option('cluster', 'table_options.cluster', 'text', "A column of groups whose rows are dependent, such as a patient's visits.", None),
        Option('independent', 'table_options.independent', 'bool', 'Every row is a unit of its own, even where rows repeat.', None),
        Option('baseline', 'table_options.baseline', 'list of text', 'Covariates that were measured before the treatment, however like the outcome they are.', None),
    ),
)
