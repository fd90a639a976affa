"""Further analyses that a study runs on request."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.effects.binary.analysis import BinaryAnalysis, analyse
from causecast_models.effects.binary.balance import Balance, judge_balance, measure_balance
from causecast_models.effects.binary.effect import EffectPool
from causecast_models.effects.binary.estimators import ESTIMATORS
from causecast_models.effects.binary.options import MATCHING_DEFAULTS, StudyOptions
from causecast_models.effects.binary.results import Rosenbaum, SideEstimate, Study
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.effects.inference import effective_size
from causecast_models.effects.ordering import shuffled_order
from causecast_models.effects.pooling import average, usual_notes
from causecast_models.effects.sample import Reading
from causecast_models.errors import InvalidInput, Unanswerable, invalid_option
from causecast_models.notes import Note
from causecast_models.progress import Progress, portion
from causecast_models.tables import Labels

MAX_SUBGROUPS = 50


@dataclass
class _Side:
    """A further analysis, gathered over the imputations. Its refusal fails nothing."""

    rows: int = 0
    method: str = ""
    refusal: str = ""
    effects: EffectPool = field(default_factory=EffectPool)
    balances: list[tuple[Balance, ...]] = field(default_factory=list)
    effective_rows: list[float] = field(default_factory=list)
    """Of the smaller arm."""
    notes: list[tuple[Note, ...]] = field(default_factory=list)

    def result(self, label: str, options: StudyOptions) -> SideEstimate:
        if self.refusal:
            return SideEstimate(label, self.rows, note=self.refusal)
        effect, balance = self.effects.result(), average(self.balances)
        own, rows = replace(options, method=self.method), average(self.effective_rows)
        notes = judge_balance(balance, rows, is_learned=own.is_learned, is_matched=own.is_matched)
        notes *= not options.randomized
        return SideEstimate(
            label,
            self.rows,
            effect.value,
            effect.std_error,
            effect.value - effect.half_width,
            effect.value + effect.half_width,
            max((abs(row.smd_after) for row in balance), default=None),
            " ".join(note.reason for note in (*notes, *usual_notes(self.notes))),
        )


class Checks:
    """Takes the analysis of each imputation in turn, and then adds its findings to the study."""

    def __init__(self, options: StudyOptions) -> None:
        self._options, self._is_pooled = options, False
        self._bounds: list[Rosenbaum] = []
        self._placebo = _Side()
        self._methods: defaultdict[str, _Side] = defaultdict(_Side)
        self._subgroups: defaultdict[str, _Side] = defaultdict(_Side)

    def add(
        self, analysis: BinaryAnalysis, reading: Reading[BinarySample], progress: Progress
    ) -> None:
        options, self._is_pooled = self._options, analysis.is_pooled
        if "rosenbaum" in options.checks:
            # It needs scipy, which a plain study should not wait for.
            from causecast_models.effects.binary.rosenbaum import rosenbaum

            self._bounds.append(rosenbaum(analysis, options, portion(progress, 0, 0.1)))
        if "placebo" in options.checks:
            self._add_placebo(analysis, portion(progress, 0.1, 0.3))
        if "methods" in options.checks:
            self._add_methods(reading.sample, portion(progress, 0.3, 0.7))
        if options.by:
            groups = reading.table.labels(options.by)
            self._add_subgroups(reading.sample, groups, portion(progress, 0.7, 1))

    def finish(self, study: Study) -> Study:
        options = self._options
        if bounds := sorted(self._bounds, key=lambda one: one.critical_gamma):
            study = replace(study, rosenbaum=bounds[len(bounds) // 2])
        if "placebo" in options.checks:
            study = replace(study, placebo=(fake := self._placebo.result("placebo", options)))
            if (fake.ci_low or 0) * (fake.ci_high or 0) > 0:
                message = f"A treatment that does nothing shows an effect of {fake.estimate:.3g}."
                study = replace(study, warnings=(*study.warnings, Note("PLACEBO_FAILED", message)))
        methods, subgroups = (
            tuple(side.result(label, options) for label, side in sides.items())
            for sides in (self._methods, self._subgroups)
        )
        # Clusters may span groups, so with them there is no test.
        p_value = None if study.clusters else self._equal_effects(subgroups)
        return replace(study, methods=methods, subgroups=subgroups, subgroup_p_value=p_value)

    def _add_placebo(self, analysis: BinaryAnalysis, progress: Progress) -> None:
        """A made-up treatment among the controls, given with the real one's propensity.

        It is confounded as the real one is and has no effect, so the method should find none. Each
        imputation makes up another, so they cannot be pooled, and the first stands for all.
        """
        if self._placebo.rows:
            return
        order = shuffled_order(analysis.sample, analysis.propensity.logits)
        controls = order[~analysis.sample.treated[order]]
        fake = np.zeros_like(analysis.sample.treated)
        draws = np.random.default_rng(1).random(len(controls))
        fake[controls] = draws < analysis.propensity.scores[controls]
        self._attempt(self._placebo, analysis.sample, controls, self._options, progress, fake)

    def _add_methods(self, sample: BinarySample, progress: Progress) -> None:
        """Every method with its own defaults, on the same rows and for the same estimand."""
        sample = replace(sample, strata=0 * sample.strata)
        for index, name in enumerate(ESTIMATORS):
            plain = replace(self._options, **MATCHING_DEFAULTS, method=name, variance="full")
            share = portion(progress, index / len(ESTIMATORS), (index + 1) / len(ESTIMATORS))
            self._attempt(self._methods[name], sample, None, plain, share)

    def _add_subgroups(self, sample: BinarySample, groups: Labels, progress: Progress) -> None:
        """A whole study within each group."""
        if (count := len(groups.names)) > MAX_SUBGROUPS:
            raise invalid_option("by", f"has {count:,} levels; the limit is {MAX_SUBGROUPS}")
        for code, name in enumerate(groups.names):
            rows = np.flatnonzero(groups.codes == code)
            share = portion(progress, code / count, (code + 1) / count)
            self._attempt(self._subgroups[name], sample, rows, self._options, share)

    def _equal_effects(self, subgroups: tuple[SideEstimate, ...]) -> float | None:
        """The p-value of Welch's test."""
        known = [
            (one.estimate, one.std_error, max(average(side.effective_rows), 2))
            for one, side in zip(subgroups, self._subgroups.values(), strict=True)
            if one.std_error
        ]
        if len(known) < 2:
            return None
        from statsmodels.stats.oneway import anova_generic

        effects, errors, sizes = np.array(known).T
        return float(anova_generic(effects, sizes * errors**2, sizes, use_var="unequal").pvalue)

    def _attempt(
        self,
        side: _Side,
        sample: BinarySample,
        rows: Ints | None,
        options: StudyOptions,
        progress: Progress,
        treated: Bools | None = None,
    ) -> None:
        side.rows, side.method = len(sample.rows if rows is None else rows), options.method
        if sample.trial and rows is not None:
            side.rows = round(sample.trial.units[rows].sum())
        try:
            sample = sample if treated is None else replace(sample, treatment=treated)
            sample = sample if rows is None else sample.take(rows)
            analysis = analyse(sample, options, progress, is_pooled=self._is_pooled)
        except (InvalidInput, Unanswerable) as refusal:
            side.refusal = str(refusal)
            return
        sample, weights = analysis.sample, analysis.estimate.weights
        side.effects.add(analysis.effect, analysis.influences)
        side.balances.append(measure_balance(sample, weights, options.estimand))
        side.effective_rows.append(min(effective_size(weights * arm) for arm in sample.arms))
        side.notes.append(analysis.notes)
