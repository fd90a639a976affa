"""Generated from proto/ by `make protos`."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from causecast.arguments import Date, Names
from causecast.transport.graph_options import Edges, GraphLike
from causecast.transport.options import Option, RequestOptions
from causecast.transport.uploads import FileOptions, TableLike
from causecast.v1 import forecasts_pb2 as pb


class TrainForecasterOptions(FileOptions, total=False):
    """The keyword options of TrainForecasterRequest."""

    name: str | None
    "The model's name, made up if empty: letters, digits, '.', '_' and '-'. A name in use gets a new version."
    edges: TableLike | None
    'A table of neighbours: source and target, undirected.'
    locations: TableLike | None
    'A table of places: location and any of lat, lon, population and columns of regions. Without edges, each is joined to its four nearest.'
    covariates: TableLike | list[TableLike] | None
    'Tables of numbers by date, location or both.'
    date_column: str | None
    "The column of dates or times, or several, as in year,week. Default: 'date'."
    location_column: str | None
    "The column of places. Default: 'location'."
    event_type_column: str | None
    "The column of event types. Default: 'event_type'."
    count_column: str | None
    'The column of counts. By default one called count, if there is one.'
    id_column: str | None
    'The column of event ids. Rows with one id count once, as the latest gives it, here and in every append.'
    reported_column: str | None
    'The column that says when each row was reported, from which late reports are foreseen.'
    period: str | None
    "Such as 6h, 1d, 1w, 1mo, 1q or 1y. By default a day, or the log's own spacing if that is longer."
    timezone: str | None
    'Where days begin, such as Africa/Lagos. Times with an offset are moved to this zone.'
    week_start: str | None
    'The weekday on which weeks begin. By default Monday, or the day on which a weekly log is dated.'
    observed_until: Date | None
    'The log is complete up to and including this date. By default, its last event decides.'
    quiet: Date | Iterable[Date] | None
    'Periods that look like outages and really were quiet.'
    grid: object | None
    "Bin the events' coordinates to cells of this size, such as 10km, 500m or 0.5deg. The cells with events are the places, and those that touch are neighbours."
    lat_column: str | None
    'The column of latitudes, if it has an unusual name.'
    lon_column: str | None
    'The column of longitudes, if it has an unusual name.'
    cumulative: bool | None
    'The counts are running totals. If this is unset, counts that look so are refused.'
    interventions: TableLike | None
    'A table of treatments that stay on: treatment, location, start and end. The end is inclusive, and blank if it has not come.'
    amounts: Names | None
    'Types that are amounts, such as revenue, though their values so far are whole. Any type with fractions is one.'
    treatments: Mapping[str, str | None] | Names | None
    'The event types whose effects are estimated. Unset means every other type, and empty none.'
    mediators: Names | None
    'Types and covariates through which treatments act in their own period: not adjusted for.'
    known_ahead: Names | None
    'Covariates, such as holidays, whose value on the forecast date may be used.'
    horizon: int | None
    'How many periods ahead to forecast, up to 400. Effects are estimated for up to 28. Default: 1.'
    threshold: int | None
    'The outcome is at least this many events. For an amount, the default is any value above 0. Default: 1.'
    surge_window: int | None
    'A surge is 50% above the mean of this many preceding periods. Default: 7.'
    train_until: Date | None
    'The last period that training may see. By default the last complete one.'
    gate: bool | None
    'Reweight the inputs by a gate on the estimated effects. Default: True.'
    bounds: bool | None
    'Penalise forecasts outside the range of the potential outcomes. Default: True.'
    bounds_weight: float | None
    'The weight of that penalty. By default it is chosen on the validation periods.'
    noise_augmentation: bool | None
    'Also train on copies of the log with spurious and lost events, for a noisy feed.'
    seed: int | None
    'The same seed gives the same result.'
    knowledge: GraphLike | None
    'What causes what, among the event types and covariates. It is a prior on what to attend to, which the data can overrule, and it names the mediators.'
    causality_maps: bool | None
    "Also read the causality maps of the types' recent levels."
    timing: Mapping[str, object] | None
    'For each treatment, "immediate" if it is set before its period\'s events and may act on them, or "lagged" if it may react to them. Unsaid, it is lagged, unless that would clearly change totals.'
    promote: bool | None
    'Make the new version the current one, as by default. Otherwise it stays a candidate.'


TRAIN_FORECASTER = RequestOptions(
    pb.TrainForecasterRequest,
    ('events', 'outcome'),
    (),
    (
        Option('name', 'model_id', 'text', "The model's name, made up if empty: letters, digits, '.', '_' and '-'. A name in use gets a new version.", None),
        Option('events', 'source.events', 'table', 'The events: date, location, event_type and optionally count. A blank count is unreported, and a negative one is a correction. Or wide, with a column for each place, date or type.', None),
        Option('edges', 'source.edges', 'table', 'A table of neighbours: source and target, undirected.', None),
        Option('locations', 'source.locations', 'table', 'A table of places: location and any of lat, lon, population and columns of regions. Without edges, each is joined to its four nearest.', None),
        Option('covariates', 'source.covariates', 'list of table', 'Tables of numbers by date, location or both.', None),
        Option('date_column', 'source.columns.date', 'text', 'The column of dates or times, or several, as in year,week.', 'date'),
        Option('location_column', 'source.columns.location', 'text', 'The column of places.', 'location'),
        Option('event_type_column', 'source.columns.event_type', 'text', 'The column of event types.', 'event_type'),
        Option('count_column', 'source.columns.count', 'text', 'The column of counts. By default one called count, if there is one.', None),
        Option('id_column', 'source.columns.id', 'text', 'The column of event ids. Rows with one id count once, as the latest gives it, here and in every append.', None),
        Option('reported_column', 'source.columns.reported', 'text', 'The column that says when each row was reported, from which late reports are foreseen.', None),
        Option('period', 'source.period', 'text', "Such as 6h, 1d, 1w, 1mo, 1q or 1y. By default a day, or the log's own spacing if that is longer.", None),
        Option('timezone', 'source.timezone', 'text', 'Where days begin, such as Africa/Lagos. Times with an offset are moved to this zone.', None),
        Option('week_start', 'source.week_start', 'text', 'The weekday on which weeks begin. By default Monday, or the day on which a weekly log is dated.', None),
        Option('observed_until', 'source.observed_until', 'date', 'The log is complete up to and including this date. By default, its last event decides.', None),
        Option('quiet', 'source.quiet', 'list of date', 'Periods that look like outages and really were quiet.', None),
        Option('grid', 'source.grid', 'value', "Bin the events' coordinates to cells of this size, such as 10km, 500m or 0.5deg. The cells with events are the places, and those that touch are neighbours.", None),
        Option('lat_column', 'source.lat', 'text', 'The column of latitudes, if it has an unusual name.', None),
        Option('lon_column', 'source.lon', 'text', 'The column of longitudes, if it has an unusual name.', None),
        Option('cumulative', 'source.cumulative', 'bool', 'The counts are running totals. If this is unset, counts that look so are refused.', None),
        Option('interventions', 'source.interventions', 'table', 'A table of treatments that stay on: treatment, location, start and end. The end is inclusive, and blank if it has not come.', None),
        Option('amounts', 'source.amounts', 'list of text', 'Types that are amounts, such as revenue, though their values so far are whole. Any type with fractions is one.', None),
        Option('outcome', 'options.outcome', 'text', 'The event type to forecast.', None),
        Option('treatments', 'options.treatments', 'Treatments', 'The event types whose effects are estimated. Unset means every other type, and empty none.', None),
        Option('mediators', 'options.mediators', 'list of text', 'Types and covariates through which treatments act in their own period: not adjusted for.', None),
        Option('known_ahead', 'options.known_ahead', 'list of text', 'Covariates, such as holidays, whose value on the forecast date may be used.', None),
        Option('horizon', 'options.horizon', 'int', 'How many periods ahead to forecast, up to 400. Effects are estimated for up to 28.', 1),
        Option('threshold', 'options.threshold', 'int', 'The outcome is at least this many events. For an amount, the default is any value above 0.', 1),
        Option('surge_window', 'options.surge_window', 'int', 'A surge is 50% above the mean of this many preceding periods.', 7),
        Option('train_until', 'options.train_until', 'date', 'The last period that training may see. By default the last complete one.', None),
        Option('gate', 'options.gate', 'bool', 'Reweight the inputs by a gate on the estimated effects.', True),
        Option('bounds', 'options.bounds', 'bool', 'Penalise forecasts outside the range of the potential outcomes.', True),
        Option('bounds_weight', 'options.bounds_weight', 'float', 'The weight of that penalty. By default it is chosen on the validation periods.', None),
        Option('noise_augmentation', 'options.noise_augmentation', 'bool', 'Also train on copies of the log with spurious and lost events, for a noisy feed.', None),
        Option('seed', 'options.seed', 'int', 'The same seed gives the same result.', None),
        Option('knowledge', 'options.knowledge', 'GraphSource', 'What causes what, among the event types and covariates. It is a prior on what to attend to, which the data can overrule, and it names the mediators.', None),
        Option('causality_maps', 'options.causality_maps', 'bool', "Also read the causality maps of the types' recent levels.", None),
        Option('timing', 'options.timing', 'map of text', 'For each treatment, "immediate" if it is set before its period\'s events and may act on them, or "lagged" if it may react to them. Unsaid, it is lagged, unless that would clearly change totals.', None),
        Option('promote', 'promote', 'bool', 'Make the new version the current one, as by default. Otherwise it stays a candidate.', None),
    ),
)


class RetrainForecasterOptions(TypedDict, total=False):
    """The keyword options of RetrainForecasterRequest."""

    promote: bool | None
    'Make the new version the current one, as by default. Otherwise it stays a candidate.'
    if_no_worse: bool | None
    'Compare it with the current version on the periods after train_until, and promote it only if it is no worse. By default those are the last 14, or two horizons if that is more.'
    timing: Mapping[str, object] | None
    'The timing of some treatments, as in flyer=immediate. The others keep theirs.'


RETRAIN_FORECASTER = RequestOptions(
    pb.RetrainForecasterRequest,
    ('name', 'train_until'),
    ('train_until',),
    (
        Option('name', 'name', 'text', 'models/{id}, or models/{id}@{version}', None),
        Option('train_until', 'train_until', 'date', "The last period that training may see. By default, the log's last.", None),
        Option('promote', 'promote', 'bool', 'Make the new version the current one, as by default. Otherwise it stays a candidate.', None),
        Option('if_no_worse', 'if_no_worse', 'bool', 'Compare it with the current version on the periods after train_until, and promote it only if it is no worse. By default those are the last 14, or two horizons if that is more.', None),
        Option('timing', 'timing', 'map of text', 'The timing of some treatments, as in flyer=immediate. The others keep theirs.', None),
    ),
)


class ForecastOptions(FileOptions, total=False):
    """The keyword options of ForecastRequest."""

    locations: Names | None
    'Only these places.'
    quantiles: float | Iterable[float] | None
    "Levels for the count's quantiles. By default 0.05, 0.5 and 0.95."
    by: Names | None
    'Total the places: "all", a column of the table of locations, or several crossed, as in "state,industry". `locations` may then name regions.'
    window: int | None
    "Total this many periods, which end at the row's date. 1 by default."
    covariates: TableLike | list[TableLike] | None
    "Tables of supposed values of covariates that are known ahead, laid out as in training. They stand in for the log's, and nothing is stored."
    extrapolate: bool | None
    'Give numbers even where such a covariate is far outside its range in training.'
    preview: bool | None
    'Only look: the forecast is not kept as issued, and so will not be scored.'


FORECAST = RequestOptions(
    pb.ForecastRequest,
    ('name', 'start', 'end'),
    ('start', 'end'),
    (
        Option('name', 'name', 'text', 'models/{id}, or models/{id}@{version}', None),
        Option('start', 'start', 'date', 'The first date wanted. By default, the periods that come next.', None),
        Option('end', 'end', 'date', 'The last date wanted.', None),
        Option('locations', 'locations', 'list of text', 'Only these places.', None),
        Option('quantiles', 'quantiles', 'list of float', "Levels for the count's quantiles. By default 0.05, 0.5 and 0.95.", None),
        Option('by', 'by', 'names', 'Total the places: "all", a column of the table of locations, or several crossed, as in "state,industry". `locations` may then name regions.', None),
        Option('window', 'window', 'int', "Total this many periods, which end at the row's date. 1 by default.", None),
        Option('covariates', 'covariates', 'list of table', "Tables of supposed values of covariates that are known ahead, laid out as in training. They stand in for the log's, and nothing is stored.", None),
        Option('extrapolate', 'extrapolate', 'bool', 'Give numbers even where such a covariate is far outside its range in training.', None),
        Option('preview', 'preview', 'bool', 'Only look: the forecast is not kept as issued, and so will not be scored.', None),
    ),
)


class NowcastOptions(TypedDict, total=False):
    """The keyword options of NowcastRequest."""

    locations: Names | None
    'Only these places.'
    quantiles: float | Iterable[float] | None
    "Levels for the count's quantiles. By default 0.05, 0.5 and 0.95."
    by: Names | None
    'Total the places: "all", or columns of the table of locations, as in "state,industry".'


NOWCAST = RequestOptions(
    pb.NowcastRequest,
    ('name',),
    (),
    (
        Option('name', 'name', 'text', 'models/{id}, or models/{id}@{version}', None),
        Option('locations', 'locations', 'list of text', 'Only these places.', None),
        Option('quantiles', 'quantiles', 'list of float', "Levels for the count's quantiles. By default 0.05, 0.5 and 0.95.", None),
        Option('by', 'by', 'names', 'Total the places: "all", or columns of the table of locations, as in "state,industry".', None),
    ),
)


class AppendEventsOptions(FileOptions, total=False):
    """The keyword options of AppendEventsRequest."""

    replace: Date | Iterable[Date] | None
    'Periods whose earlier events this batch replaces.'
    observed_until: Date | None
    'The log is now complete up to and including this date. An earlier one takes back empty periods.'
    quiet: Date | Iterable[Date] | None
    'Periods that look like outages and really were quiet.'
    covariates: TableLike | list[TableLike] | None
    'Tables of new values of covariates.'
    interventions: TableLike | None
    "A table of treatments' spells. One with the same treatment, location and first period as an earlier one takes its place, which is how to end it."
    locations: TableLike | None
    "A table of the places' regions and populations, in place of the earlier ones."


APPEND_EVENTS = RequestOptions(
    pb.AppendEventsRequest,
    ('name', 'events', 'batch_id'),
    ('events', 'batch_id'),
    (
        Option('name', 'name', 'text', 'models/{id}, or models/{id}@{version}', None),
        Option('events', 'events', 'table', 'datasets/{id}, with the columns that the model was trained on. Equal rows all count, unless it has an id_column or running totals.', None),
        Option('batch_id', 'batch_id', 'text', 'A batch sent again under its id counts once, in any order of rows. Other content under a used id is refused.', None),
        Option('replace', 'replace', 'list of date', 'Periods whose earlier events this batch replaces.', None),
        Option('observed_until', 'observed_until', 'date', 'The log is now complete up to and including this date. An earlier one takes back empty periods.', None),
        Option('quiet', 'quiet', 'list of date', 'Periods that look like outages and really were quiet.', None),
        Option('covariates', 'covariates', 'list of table', 'Tables of new values of covariates.', None),
        Option('interventions', 'interventions', 'table', "A table of treatments' spells. One with the same treatment, location and first period as an earlier one takes its place, which is how to end it.", None),
        Option('locations', 'locations', 'table', "A table of the places' regions and populations, in place of the earlier ones.", None),
    ),
)


class RunBacktestOptions(FileOptions, total=False):
    """The keyword options of RunBacktestRequest."""

    edges: TableLike | None
    'A table of neighbours: source and target, undirected.'
    locations: TableLike | None
    'A table of places: location and any of lat, lon, population and columns of regions. Without edges, each is joined to its four nearest.'
    covariates: TableLike | list[TableLike] | None
    'Tables of numbers by date, location or both.'
    date_column: str | None
    "The column of dates or times, or several, as in year,week. Default: 'date'."
    location_column: str | None
    "The column of places. Default: 'location'."
    event_type_column: str | None
    "The column of event types. Default: 'event_type'."
    count_column: str | None
    'The column of counts. By default one called count, if there is one.'
    id_column: str | None
    'The column of event ids. Rows with one id count once, as the latest gives it, here and in every append.'
    reported_column: str | None
    'The column that says when each row was reported, from which late reports are foreseen.'
    period: str | None
    "Such as 6h, 1d, 1w, 1mo, 1q or 1y. By default a day, or the log's own spacing if that is longer."
    timezone: str | None
    'Where days begin, such as Africa/Lagos. Times with an offset are moved to this zone.'
    week_start: str | None
    'The weekday on which weeks begin. By default Monday, or the day on which a weekly log is dated.'
    observed_until: Date | None
    'The log is complete up to and including this date. By default, its last event decides.'
    quiet: Date | Iterable[Date] | None
    'Periods that look like outages and really were quiet.'
    grid: object | None
    "Bin the events' coordinates to cells of this size, such as 10km, 500m or 0.5deg. The cells with events are the places, and those that touch are neighbours."
    lat_column: str | None
    'The column of latitudes, if it has an unusual name.'
    lon_column: str | None
    'The column of longitudes, if it has an unusual name.'
    cumulative: bool | None
    'The counts are running totals. If this is unset, counts that look so are refused.'
    interventions: TableLike | None
    'A table of treatments that stay on: treatment, location, start and end. The end is inclusive, and blank if it has not come.'
    amounts: Names | None
    'Types that are amounts, such as revenue, though their values so far are whole. Any type with fractions is one.'
    treatments: Mapping[str, str | None] | Names | None
    'The event types whose effects are estimated. Unset means every other type, and empty none.'
    mediators: Names | None
    'Types and covariates through which treatments act in their own period: not adjusted for.'
    known_ahead: Names | None
    'Covariates, such as holidays, whose value on the forecast date may be used.'
    horizon: int | None
    'How many periods ahead to forecast, up to 400. Effects are estimated for up to 28. Default: 1.'
    threshold: int | None
    'The outcome is at least this many events. For an amount, the default is any value above 0. Default: 1.'
    surge_window: int | None
    'A surge is 50% above the mean of this many preceding periods. Default: 7.'
    gate: bool | None
    'Reweight the inputs by a gate on the estimated effects. Default: True.'
    bounds: bool | None
    'Penalise forecasts outside the range of the potential outcomes. Default: True.'
    bounds_weight: float | None
    'The weight of that penalty. By default it is chosen on the validation periods.'
    noise_augmentation: bool | None
    'Also train on copies of the log with spurious and lost events, for a noisy feed.'
    seed: int | None
    'The same seed gives the same result.'
    knowledge: GraphLike | None
    'What causes what, among the event types and covariates. It is a prior on what to attend to, which the data can overrule, and it names the mediators.'
    causality_maps: bool | None
    "Also read the causality maps of the types' recent levels."
    timing: Mapping[str, object] | None
    'For each treatment, "immediate" if it is set before its period\'s events and may act on them, or "lagged" if it may react to them. Unsaid, it is lagged, unless that would clearly change totals.'
    refit_every: int | None
    'Train again after every so many periods. By default, never.'


RUN_BACKTEST = RequestOptions(
    pb.RunBacktestRequest,
    ('events', 'outcome', 'test_from'),
    (),
    (
        Option('events', 'source.events', 'table', 'The events: date, location, event_type and optionally count. A blank count is unreported, and a negative one is a correction. Or wide, with a column for each place, date or type.', None),
        Option('edges', 'source.edges', 'table', 'A table of neighbours: source and target, undirected.', None),
        Option('locations', 'source.locations', 'table', 'A table of places: location and any of lat, lon, population and columns of regions. Without edges, each is joined to its four nearest.', None),
        Option('covariates', 'source.covariates', 'list of table', 'Tables of numbers by date, location or both.', None),
        Option('date_column', 'source.columns.date', 'text', 'The column of dates or times, or several, as in year,week.', 'date'),
        Option('location_column', 'source.columns.location', 'text', 'The column of places.', 'location'),
        Option('event_type_column', 'source.columns.event_type', 'text', 'The column of event types.', 'event_type'),
        Option('count_column', 'source.columns.count', 'text', 'The column of counts. By default one called count, if there is one.', None),
        Option('id_column', 'source.columns.id', 'text', 'The column of event ids. Rows with one id count once, as the latest gives it, here and in every append.', None),
        Option('reported_column', 'source.columns.reported', 'text', 'The column that says when each row was reported, from which late reports are foreseen.', None),
        Option('period', 'source.period', 'text', "Such as 6h, 1d, 1w, 1mo, 1q or 1y. By default a day, or the log's own spacing if that is longer.", None),
        Option('timezone', 'source.timezone', 'text', 'Where days begin, such as Africa/Lagos. Times with an offset are moved to this zone.', None),
        Option('week_start', 'source.week_start', 'text', 'The weekday on which weeks begin. By default Monday, or the day on which a weekly log is dated.', None),
        Option('observed_until', 'source.observed_until', 'date', 'The log is complete up to and including this date. By default, its last event decides.', None),
        Option('quiet', 'source.quiet', 'list of date', 'Periods that look like outages and really were quiet.', None),
        Option('grid', 'source.grid', 'value', "Bin the events' coordinates to cells of this size, such as 10km, 500m or 0.5deg. The cells with events are the places, and those that touch are neighbours.", None),
        Option('lat_column', 'source.lat', 'text', 'The column of latitudes, if it has an unusual name.', None),
        Option('lon_column', 'source.lon', 'text', 'The column of longitudes, if it has an unusual name.', None),
        Option('cumulative', 'source.cumulative', 'bool', 'The counts are running totals. If this is unset, counts that look so are refused.', None),
        Option('interventions', 'source.interventions', 'table', 'A table of treatments that stay on: treatment, location, start and end. The end is inclusive, and blank if it has not come.', None),
        Option('amounts', 'source.amounts', 'list of text', 'Types that are amounts, such as revenue, though their values so far are whole. Any type with fractions is one.', None),
        Option('outcome', 'options.outcome', 'text', 'The event type to forecast.', None),
        Option('treatments', 'options.treatments', 'Treatments', 'The event types whose effects are estimated. Unset means every other type, and empty none.', None),
        Option('mediators', 'options.mediators', 'list of text', 'Types and covariates through which treatments act in their own period: not adjusted for.', None),
        Option('known_ahead', 'options.known_ahead', 'list of text', 'Covariates, such as holidays, whose value on the forecast date may be used.', None),
        Option('horizon', 'options.horizon', 'int', 'How many periods ahead to forecast, up to 400. Effects are estimated for up to 28.', 1),
        Option('threshold', 'options.threshold', 'int', 'The outcome is at least this many events. For an amount, the default is any value above 0.', 1),
        Option('surge_window', 'options.surge_window', 'int', 'A surge is 50% above the mean of this many preceding periods.', 7),
        Option('gate', 'options.gate', 'bool', 'Reweight the inputs by a gate on the estimated effects.', True),
        Option('bounds', 'options.bounds', 'bool', 'Penalise forecasts outside the range of the potential outcomes.', True),
        Option('bounds_weight', 'options.bounds_weight', 'float', 'The weight of that penalty. By default it is chosen on the validation periods.', None),
        Option('noise_augmentation', 'options.noise_augmentation', 'bool', 'Also train on copies of the log with spurious and lost events, for a noisy feed.', None),
        Option('seed', 'options.seed', 'int', 'The same seed gives the same result.', None),
        Option('knowledge', 'options.knowledge', 'GraphSource', 'What causes what, among the event types and covariates. It is a prior on what to attend to, which the data can overrule, and it names the mediators.', None),
        Option('causality_maps', 'options.causality_maps', 'bool', "Also read the causality maps of the types' recent levels.", None),
        Option('timing', 'options.timing', 'map of text', 'For each treatment, "immediate" if it is set before its period\'s events and may act on them, or "lagged" if it may react to them. Unsaid, it is lagged, unless that would clearly change totals.', None),
        Option('test_from', 'test_from', 'date', 'The first period to forecast.', None),
        Option('refit_every', 'refit_every', 'int', 'Train again after every so many periods. By default, never.', None),
    ),
)
