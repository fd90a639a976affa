"""A study, from the table to the estimate and the evidence for trusting it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Floats
from causecast_models.effects.binary.analysis import BinaryAnalysis, analyse, check_method
from causecast_models.effects.binary.balance import judge_balance, measure_balance
from causecast_models.effects.binary.checks import Checks
from causecast_models.effects.binary.distributions import compare_distributions
from causecast_models.effects.binary.effect import Effect, EffectPool
from causecast_models.effects.binary.hidden_causes import measure_strengths
from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.other_designs import pointing_to_other_designs
from causecast_models.effects.binary.pooling import RowPool
from causecast_models.effects.binary.results import Interval, ProductBalance, ScoreBin, Study
from causecast_models.effects.binary.sample import BinarySample, read_sample, select_columns
from causecast_models.effects.binary.thinned import Thinned
from causecast_models.effects.binary.trials import check_randomization, judge_randomization
from causecast_models.effects.inference import effective_size
from causecast_models.effects.power import detectable_from_interval
from causecast_models.effects.sample import Reading, Selection
from causecast_models.effects.study import Analysis, StudyDesign
from causecast_models.effects.trials.reading import with_assignment
from causecast_models.errors import invalid_option
from causecast_models.progress import Progress, portion
from causecast_models.sensitivity import Strengths, e_value
from causecast_models.stats.influence import Estimates

SCORE_BINS = 25

Diagnostics = tuple[Study, Strengths | None]


class BinaryDesign(StudyDesign[StudyOptions, Reading[BinarySample], Diagnostics, Study]):
    """Its parts are `rows` (id, treated, propensity, weight) and, for matching, `matches` (id,
    match_id, share). With no ids, `row` counts from 1 in place of `id`."""

    Options = StudyOptions

    def select(self) -> Selection:
        table, self._adjustment = self.table, None
        check_method(self.options)
        if self.graph:
            from causecast_models.effects.binary.by_graph import adjust_by_graph

            self.options, self._adjustment = adjust_by_graph(table, self.options, self.graph)
        elif not (self.options.covariates or self.options.randomized):
            complaint = "must be given, or a graph that chooses them; for a trial, say"
            raise invalid_option("covariates", f"{complaint} randomized=True")
        options = self.options
        if options.id_column and options.frequency_weights:
            raise invalid_option("id_column", "names no one unit where there are frequency_weights")
        self._ids = table.identifiers(options.id_column) if options.id_column else None
        self._effects, self._checks, self._top_score = EffectPool(), Checks(options), 0.0
        self._products: tuple[ProductBalance, ...] = ()
        # In a trial, marking a covariate's gaps costs no bias (Zhao and Ding 2024).
        selection = select_columns(table, options, fill="indicator" if options.randomized else "")
        self._rows = RowPool(len(table), selection.audit.imputations)
        return selection

    def read(self, completed: Selection) -> Reading[BinarySample]:
        reading = read_sample(completed, self.options)
        sample, notes = with_assignment(reading.sample, completed, self.options)
        self.notes += notes
        return replace(reading, sample=sample)

    def analyse(self, data: Reading[BinarySample], progress: Progress) -> Analysis[Diagnostics]:
        """The effect goes to an `EffectPool`, since Rubin's rules alone do not suit matching."""
        options, is_pooled = self.options, self.selection.audit.imputations > 1
        end = 0.35 if options.checks or options.by else 1
        with pointing_to_other_designs(data):
            analysis = analyse(data.sample, options, portion(progress, 0, end), is_pooled=is_pooled)
        self._analysed = analysis.sample
        self._effects.add(analysis.effect, analysis.influences)
        self._checks.add(analysis, data, portion(progress, end, 1))
        self._rows.add(*_row_results(analysis))
        found = self._describe(analysis)
        if options.randomized:
            return Analysis({}, (found, None), analysis.notes)
        thinned = Thinned.of(analysis)
        gaps, products, notes = compare_distributions(thinned, options)
        self._products = self._products or products
        balance = (replace(row, ks_after=gap) for row, gap in zip(found.balance, gaps, strict=True))
        found = replace(found, balance=tuple(balance))
        if not options.outcome:
            return Analysis({}, (found, None), (*notes, *analysis.notes))
        strengths = measure_strengths(thinned, data.encoding, options.estimand)
        notes = [*thinned.check_shape(options), *notes, *analysis.notes]
        return Analysis({}, (found, strengths), notes)

    def conclude(self, pooled: Analysis[Diagnostics], data: Reading[BinarySample]) -> Study:
        (found, strengths), audit = pooled.diagnostics, self.selection.audit
        if found.randomization:
            warnings = judge_randomization(found.randomization, self.options)
        else:
            effective_rows = min(found.effective_control_rows, found.effective_treated_rows)
            warnings = judge_balance(
                found.balance,
                effective_rows,
                is_learned=self.options.is_learned,
                is_matched=self.options.is_matched,
                clusters=found.clusters,
            )
        found = replace(
            found,
            imputations=audit.imputations * (audit.imputations > 1),
            dropped=audit.dropped,
            product_balance=self._products,
            adjustment=self._adjustment,
            warnings=tuple(warnings),
        )
        if not self.options.outcome:
            return found
        effect = self._effects.result()
        if strengths:
            sizes = _sizes(effect)
            point, limit = (strengths.robustness_value(size) for size in sizes)
            found = replace(found, robustness_value=point, robustness_value_ci=limit)
            found = replace(found, benchmarks=strengths.benchmarks(*sizes))
        return self._checks.finish(_add_effect(found, effect, self._analysed))

    def parts(self) -> dict[str, pa.Table]:
        if self.options.frequency_weights:
            return {}  # The analysed rows are copies of the user's.
        parts = zip(("rows", "matches"), self._rows.result(), strict=True)
        return {name: _name_rows(part, self._ids) for name, part in parts if part is not None}

    def _describe(self, analysis: BinaryAnalysis) -> Study:
        sample, weights, options = analysis.sample, analysis.estimate.weights, self.options
        controls, treated = (effective_size(weights * arm, sample) for arm in sample.arms)
        self._top_score = self._top_score or np.ceil(analysis.propensity.scores.max() * 20) / 20
        return self.result(
            Study,
            treated_rows=sample.count(sample.treated),
            control_rows=sample.count(~sample.treated),
            clusters=0 if sample.clusters is None else len(np.unique(sample.clusters)),
            trimmed_rows=self.selection.count() - sum(map(sample.count, sample.arms)),
            unmatched_rows=analysis.unmatched_rows,
            unused_rows=sample.count(weights == 0),
            effective_treated_rows=treated,
            effective_control_rows=controls,
            unsupported_share=analysis.unsupported_share,
            balance=measure_balance(sample, weights, options.estimand),
            overlap=_score_bins(analysis, self._top_score),
            randomization=check_randomization(sample, options) if options.randomized else None,
        )


def _score_bins(analysis: BinaryAnalysis, top: float) -> tuple[ScoreBin, ...]:
    bins = np.minimum(analysis.propensity.scores * (SCORE_BINS / top), SCORE_BINS - 1)
    cells = 2 * bins.astype(np.int8) + analysis.sample.treated
    counts = np.bincount(cells, minlength=2 * SCORE_BINS).reshape(-1, 2)
    edges = np.linspace(0, top, SCORE_BINS + 1).tolist()
    return tuple(ScoreBin(*edges[n : n + 2], *pair) for n, pair in enumerate(counts.tolist()))


def _add_effect(study: Study, effect: Effect, sample: BinarySample) -> Study:
    means = effect.means
    control, treated = map(sample.plain_mean, sample.arms)
    risk_ratio = odds_ratio = lift = None
    if sample.has_binary_outcome and np.abs(means.values - 0.5).max() < 0.5 - 1e-9:
        risk_ratio, odds_ratio = (_ratio(one, effect.level) for one in (means.log(), means.logit()))
    # A share of a mean that could be zero or below has no meaning.
    if study.randomization and means.interval(effect.level)[0].min() > 0:
        lift = _ratio(means.log(), effect.level, less=1)
    point, limit = (None, None) if study.randomization else _e_values(effect, sample, risk_ratio)
    return replace(
        study,
        e_value=point,
        e_value_ci=limit,
        estimate=effect.value,
        std_error=effect.std_error,
        p_value=effect.p_value,
        ci_low=effect.value - effect.half_width,
        ci_high=effect.value + effect.half_width,
        detectable_effect=detectable_from_interval(0, 2 * effect.half_width, effect.level),
        naive=treated - control,
        treated_mean=float(means.values[1]),
        control_mean=float(means.values[0]),
        risk_ratio=risk_ratio,
        odds_ratio=odds_ratio,
        lift=lift,
        yes_or_no=sample.has_binary_outcome,
    )


def _ratio(logs: Estimates, level: float, less: float = 0) -> Interval:
    """Treated over control, by the delta method on their logarithms."""
    contrast = logs.against("control")
    value, margin = contrast.values[0], min(contrast.margins(level)[0], 100)
    figures: Floats = np.exp([value, value - margin, value + margin]) - less
    return Interval(*figures.tolist())


def _sizes(effect: Effect) -> tuple[float, float]:
    """How far from no effect the estimate is, and the nearer end of its interval."""
    return abs(effect.value), max(abs(effect.value) - effect.half_width, 0)


def _e_values(
    effect: Effect, sample: BinarySample, ratio: Interval | None
) -> tuple[float | None, float | None]:
    """For the estimate, and for the end of its interval that is nearer to no effect.

    A continuous outcome's standardised effect d stands for a risk ratio of exp(0.91 d)
    (VanderWeele and Ding 2017).
    """
    if sample.has_binary_outcome:
        if ratio is None:
            return None, None
        return e_value(ratio.estimate), e_value(float(np.clip(1, ratio.ci_low, ratio.ci_high)))
    sizes = _sizes(effect)
    spread = sample.outcome.std(ddof=1)
    point, limit = (e_value(float(np.exp(min(0.91 * size / spread, 100)))) for size in sizes)
    return point, limit


def _row_results(analysis: BinaryAnalysis) -> tuple[pa.Table, pa.Table | None]:
    """With rows named by their positions in the user's table."""
    sample, estimate = analysis.sample, analysis.estimate
    columns = {"treated": sample.treated, "propensity": analysis.propensity.scores}
    rows = pa.table({"row": sample.rows, **columns, "weight": estimate.weights})
    if estimate.matching is None or (pairs := estimate.matching.pairs()) is None:
        return rows, None
    ends = {"row": sample.rows[pairs.rows], "match_row": sample.rows[pairs.matches]}
    return rows, pa.table({**ends, "share": pairs.shares})


def _name_rows(part: pa.Table, ids: pa.ChunkedArray | None) -> pa.Table:
    columns = {}
    for name, values in zip(part.column_names, part.columns, strict=True):
        if not name.endswith("row"):
            columns[name] = values
        elif ids is None:
            columns[name] = values.to_numpy() + 1
        else:
            columns[name.replace("row", "id")] = ids.take(values)
    return pa.table(columns)
