"""From stage 1's out-of-fold outputs to each treatment's effects."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.effects.averages import (
    SUPPORT,
    WARM_UP,
    Comparison,
    supported,
    time_blocks,
)
from causecast_models.forecasting.effects.last_layer import EffectLayer, TrainingRows
from causecast_models.forecasting.effects.patterns import (
    continuation,
    is_applied_jointly,
    pattern_checks,
)
from causecast_models.forecasting.effects.response import LeadEffect, Response
from causecast_models.forecasting.effects.summary import (
    Averages,
    EffectSummary,
    summarise,
    withheld,
)
from causecast_models.forecasting.effects.terms import (
    TermScale,
    for_probability,
    modifiers_of,
    raw_terms,
)
from causecast_models.forecasting.inputs.task import Task
from causecast_models.forecasting.inputs.treatments import stays_on
from causecast_models.forecasting.nn.nuisances import Expected, Nuisances
from causecast_models.progress import Progress
from causecast_models.stats.families import Family, Logistic, NegativeBinomial
from causecast_models.stats.glm import fit_glm

# Judgements, not tuned.
MIN_ROWS_PER_ARM = 30
MIN_OUTCOMES = 5
MIN_ADJUSTED_OVERLAP = 0.5


@dataclass(frozen=True)
class TreatmentEffects:
    calibration: Floats
    """The intercept and slope that correct the propensity from history."""
    is_comparable: bool
    """False if the same period's other events, or the neighbours' treatment, all but decide it."""
    leads: tuple[LeadEffect, ...]
    """Empty if the treatment is too rare to estimate, or stays on and so is simulated."""
    summaries: tuple[EffectSummary, ...]

    @classmethod
    def fit(cls, study: "EffectStudy", treatment: int, progress: Progress) -> "TreatmentEffects":
        progress("Estimating effects", 0)
        return study.estimate(treatment, progress)

    def predict(
        self,
        task: Task,
        features: Features,
        periods: Ints,
        expected: Expected,
        lead: int,
        draws: int,
    ) -> Response:
        """For treatment in these periods, of which stage 1 gave `expected`. It needs `leads`."""
        summary, links = self.summaries[lead - 1], expected.outcomes[:, :, lead].astype(np.float64)
        logits = expected.propensity[..., task.treatment_names.index(summary.treatment)]
        raw = raw_terms(links[..., 0], modifiers_of(task, features, periods))
        return self.leads[lead - 1].respond(
            task, raw, links, self.propensity(logits), summary, draws
        )

    def propensity(self, logits: Floats) -> Floats:
        return _calibrated(logits, self.calibration)


@dataclass(frozen=True)
class EffectStudy:
    """The training periods, with stage 1's out-of-fold outputs. Axes are [period, place, ...].

    It holds no `Features`, which are far larger and can be freed while effects are estimated.
    """

    task: Task
    observed: Bools
    applied: Bools
    outcomes: Bools
    counts: Floats
    modifiers: Floats
    expected: Expected
    nuisances: Nuisances

    @classmethod
    def of(
        cls, task: Task, features: Features, expected: Expected, nuisances: Nuisances
    ) -> "EffectStudy":
        periods = np.arange(len(features.observed))
        given = features.observed, features.applied, features.outcomes
        counts, modifiers = features.target_counts(periods), modifiers_of(task, features, periods)
        return cls(task, *given, counts, modifiers, expected, nuisances)

    def estimate(self, index: int, progress: Progress) -> TreatmentEffects:
        task, periods = self.task, self._periods(0)
        treated = self.applied[..., index]
        history = self.expected.propensity[..., index]
        adjusted = self.nuisances.propensity[..., index]
        calibration = _calibrate(history[periods], treated[periods])
        from_history = _calibrated(history, calibration)
        propensity = _calibrated(adjusted, _calibrate(adjusted[periods], treated[periods]))
        overlap = supported(from_history[periods])
        kept = np.sum(overlap & supported(propensity[periods]))
        is_joint = is_applied_jointly(treated[periods], task.graph)
        is_comparable = bool(kept >= MIN_ADJUSTED_OVERLAP * overlap.sum()) and not is_joint

        treatment = task.treatments[index]
        if stays_on(treated[: task.train_periods]):
            return TreatmentEffects(calibration, is_comparable, (), ())
        if refusal := self._refusal(index, propensity):
            summaries = (withheld(treatment, lead, *refusal) for lead in range(1, task.horizon + 1))
            return TreatmentEffects(calibration, is_comparable, (), tuple(summaries))

        def unadjusted(lead: int, periods: Ints) -> list[Comparison]:
            """Of the outcome, and of its count."""
            logit, log_mean = np.moveaxis(self.expected.outcomes[periods, :, lead], -1, 0)
            rows, blocks = (treated[periods], from_history[periods]), time_blocks(len(periods))
            return [
                Comparison.from_history(values, *rows, expected.astype(np.float64), blocks)
                for values, expected in (
                    (self.outcomes[periods + lead], expit(logit)),
                    (task.unit * self.counts[periods + lead], task.unit * np.exp(log_mean)),
                )
            ]

        def at_lead(lead: int) -> tuple[LeadEffect, EffectSummary]:
            progress("Estimating effects", (lead - 1) / task.horizon)
            periods = self._periods(lead)
            effect, adjusted_rows, errors = self._lead(
                index, lead, periods, propensity[periods], is_joint
            )
            placebo = unadjusted(0, self._periods(0))
            scales = map(Averages, adjusted_rows, unadjusted(lead, periods), placebo, errors)
            summary = summarise(treatment, lead, *scales)
            continuing = continuation(treated, from_history, periods) if lead > 1 else 0
            checks = pattern_checks(treatment.event_type, is_joint, continuing)
            return effect, replace(summary, checks=(*checks, *summary.checks))

        leads, found = zip(*map(at_lead, range(1, task.horizon + 1)), strict=True)
        return TreatmentEffects(calibration, is_comparable, leads, found)

    def _periods(self, lead: int) -> Ints:
        """Treatment periods that were observed, and whose outcome at `lead` was too."""
        periods = np.arange(WARM_UP, self.task.train_periods - lead)
        return periods[self.observed[periods] & self.observed[periods + lead]]

    def _refusal(self, index: int, propensity: Floats) -> tuple[int, str, str] | None:
        """The number of treated rows, and why no effect can be estimated, if none can."""
        periods = self._periods(self.task.horizon)
        treated = self.applied[periods, :, index]
        times = int(treated.sum())
        if min(times, treated.size - times) < MIN_ROWS_PER_ARM:
            applied = f"it was applied in {times:,} of {treated.size:,} place-periods"
            return times, "TOO_RARE", f"{applied}, and each side needs {MIN_ROWS_PER_ARM}"
        comparable = treated & (propensity[periods] <= SUPPORT[1])
        if comparable.sum() < MIN_ROWS_PER_ARM:
            why = "history and the same period's events decide when it is applied"
            return times, "NO_OVERLAP", why
        risk = expit(self.expected.outcomes[periods, :, 1, 0][comparable])
        if risk.sum() < MIN_OUTCOMES:
            return times, "TOO_RARE", "where it is applied, the outcome almost never follows"
        return None

    def _lead(
        self, index: int, lead: int, periods: Ints, propensity: Floats, is_joint: bool
    ) -> tuple[LeadEffect, list[Comparison], list[Floats]]:
        """With the adjusted comparison and the model's error, for the outcome and for its count."""
        graph, blocks = self.task.graph, time_blocks(len(periods))
        risk = self.expected.outcomes[periods, :, lead, 0]
        raw = raw_terms(risk, self.modifiers[periods])
        scale = TermScale.of(raw, propensity * (1 - propensity))
        terms = scale.terms(raw, self.task)
        del raw
        treated = self.applied[periods, :, index]
        outcomes, counts = self.outcomes[periods + lead], self.counts[periods + lead]
        arms = self.nuisances.arms[:, :, index, :, lead - 1][periods]

        def training_rows(target: Floats | Bools, arms: Floats, family: Family) -> TrainingRows:
            """Weighting the propensity by each arm's information keeps the residual orthogonal."""
            arms = arms.astype(np.float64)
            weights = family.scores(arms, target[..., None])[1] + 1e-9
            odds = propensity * weights[..., 1]
            expected = odds / (odds + (1 - propensity) * weights[..., 0])
            baseline = arms[..., 0] + expected * (arms[..., 1] - arms[..., 0])
            nearby = graph.average(propensity)
            controls = [terms.effect[..., 0], baseline - baseline.mean(), expected, nearby]
            controls.append(expected * terms.spillover[..., 1])
            return TrainingRows(
                target,
                baseline,
                [one.astype(np.float32) for one in controls],
                treated - expected,
                (graph.average(treated.astype(np.float64)) - nearby) * (not is_joint),
            )

        dispersion = _dispersion(counts, np.where(treated, arms[..., 1, 1], arms[..., 0, 1]))
        family = NegativeBinomial(dispersion)
        whole = training_rows(counts, arms[..., 1], family)
        count, fitted = EffectLayer.fit(whole, terms, graph, family, blocks)
        shift = count.predict(terms)
        unit = self.task.unit
        means = unit * np.exp(fitted - treated * shift), unit * np.exp(fitted + ~treated * shift)
        count_error = np.sqrt(count.variance(terms)) * (means[0] + means[1]) / 2
        beyond = replace(whole, target=counts - self.task.threshold, counted=outcomes)
        excess = EffectLayer.fit(beyond, terms, graph, family, blocks)[0]
        del whole, beyond, fitted, shift
        terms = for_probability(terms, risk, self.task, dispersion, excess)
        binary = training_rows(outcomes, arms[..., 0], Logistic())
        layer, fitted = EffectLayer.fit(binary, terms, graph, Logistic(), blocks)

        shift = layer.predict(terms)
        p0, p1 = expit(fitted - treated * shift), expit(fitted + ~treated * shift)
        model_error = np.sqrt(layer.variance(terms)) * (p0 * (1 - p0) + p1 * (1 - p1)) / 2
        variance = float(np.average((binary.baseline - risk) ** 2, weights=p0 * (1 - p0)))
        comparisons = [
            Comparison(outcomes, treated, propensity, p0, p1, blocks),
            Comparison(unit * counts, treated, propensity, *means, blocks),
        ]
        effect = LeadEffect(scale, layer, count, excess, variance, dispersion)
        return effect, comparisons, [model_error, count_error]


def _calibrate(logits: Floats, treated: Bools) -> Floats:
    design = np.c_[np.ones(logits.size), logits.ravel()]
    ridge = np.array([1, 0.5]) ** -2  # Prior SDs of the corrections to the intercept and slope.
    fit = fit_glm(design, treated.ravel(), Logistic(), offset=design[:, 1], ridge=ridge)
    return fit.coefficients


def _calibrated(logits: Floats, calibration: Floats) -> Floats:
    return np.asarray(expit(calibration[0] + (1 + calibration[1]) * logits.astype(np.float64)))


def _dispersion(counts: Floats, log_means: Floats) -> float:
    """By the method of moments, giving each row's ratio about equal weight."""
    means = np.exp(log_means, dtype=np.float64)
    weights = 1 / (1 + means) ** 2
    excess = np.sum(weights * ((counts - means) ** 2 - means))
    return float(np.clip(excess / np.sum(weights * means**2), 0, 10))
