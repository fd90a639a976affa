"""From stage 1's out-of-fold outputs to each treatment's effects."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.effects.averages import (
    SUPPORT,
    Comparison,
    supported,
    time_blocks,
)
from causecast_models.forecasting.effects.last_layer import EffectLayer, Evidence, fit_layer
from causecast_models.forecasting.effects.patterns import (
    continuation,
    is_applied_jointly,
    pattern_checks,
)
from causecast_models.forecasting.effects.summary import EffectSummary, summarise, too_rare
from causecast_models.forecasting.effects.terms import TermScale, for_probability, raw_terms
from causecast_models.forecasting.features.inputs import Features
from causecast_models.forecasting.features.task import Task
from causecast_models.forecasting.nn.nuisances import Expected, Nuisances
from causecast_models.forecasting.regression import Family, ridge_glm
from causecast_models.progress import Progress

WARM_UP = 7
FEWEST_ROWS_PER_ARM = 30
FEWEST_OUTCOMES = 5
LEAST_ADJUSTED_OVERLAP = 0.5


@dataclass(frozen=True)
class LeadEffect:
    """One treatment's effect at one lead."""

    scale: TermScale
    probability: EffectLayer
    count: EffectLayer
    excess: EffectLayer
    """On the count beyond the threshold, where it is reached."""
    same_period_variance: float
    """How far the treatment period's other events move the outcome's logit."""
    dispersion: float
    """How much more the counts vary than the risk that history shows would make them."""


@dataclass(frozen=True)
class TreatmentEffects:
    calibration: Floats
    """The intercept and slope that correct the propensity from history."""
    is_comparable: bool
    """False if the same period's other events, or the neighbours' treatment, all but decide it."""
    leads: tuple[LeadEffect, ...]
    """Empty if the treatment is too rare to estimate."""
    summaries: tuple[EffectSummary, ...]

    def propensity(self, logits: Floats) -> Floats:
        return _calibrated(logits, self.calibration)


@dataclass(frozen=True)
class EffectStudy:
    task: Task
    features: Features
    expected: Expected
    nuisances: Nuisances

    def run(self, progress: Progress) -> tuple[TreatmentEffects, ...]:
        found = []
        for index in range(len(self.task.treatments)):
            progress("Estimating effects", index / len(self.task.treatments))
            found.append(self._treatment(index, progress))
        return tuple(found)

    def _treatment(self, index: int, progress: Progress) -> TreatmentEffects:
        task, periods = self.task, self._periods(0)
        treated = self.features.applied[..., index]
        history, adjusted = (
            self.expected.propensity[..., index],
            self.nuisances.propensity[..., index],
        )
        calibration = _calibrate(history[periods], treated[periods])
        from_history = _calibrated(history, calibration)
        propensity = _calibrated(adjusted, _calibrate(adjusted[periods], treated[periods]))
        overlap = supported(from_history[periods])
        kept = np.sum(overlap & supported(propensity[periods]))
        is_joint = is_applied_jointly(treated[periods], task.graph)
        is_comparable = bool(kept >= LEAST_ADJUSTED_OVERLAP * overlap.sum()) and not is_joint

        treatment = task.treatments[index]
        if obstacle := self._obstacle(index, propensity):
            summaries = (
                too_rare(treatment, lead, *obstacle) for lead in range(1, task.horizon + 1)
            )
            return TreatmentEffects(calibration, is_comparable, (), tuple(summaries))

        def unadjusted(lead: int, periods: Ints) -> Comparison:
            risk = expit(self.expected.outcomes[periods, :, lead, 0].astype(np.float64))
            return Comparison.from_history(
                self.features.outcomes[periods + lead],
                treated[periods],
                from_history[periods],
                risk,
                time_blocks(len(periods)),
            )

        placebo, leads, found = unadjusted(0, periods), [], []
        for lead in range(1, task.horizon + 1):
            progress(
                "Estimating effects", (index + (lead - 1) / task.horizon) / len(task.treatments)
            )
            periods = self._periods(lead)
            effect, comparison, model_error = self._lead(
                index, lead, periods, propensity[periods], is_joint
            )
            leads.append(effect)
            summary = summarise(
                treatment, lead, comparison, unadjusted(lead, periods), placebo, model_error
            )
            continuing = continuation(treated, from_history, periods) if lead > 1 else 0
            checks = pattern_checks(treatment.event_type, is_joint, continuing)
            found.append(replace(summary, checks=(*checks, *summary.checks)))
        return TreatmentEffects(calibration, is_comparable, tuple(leads), tuple(found))

    def _periods(self, lead: int) -> Ints:
        """Treatment periods that were observed, and whose outcome at `lead` was too."""
        periods = np.arange(WARM_UP, self.task.train_periods - lead)
        return periods[self.features.observed[periods] & self.features.observed[periods + lead]]

    def _obstacle(self, index: int, propensity: Floats) -> tuple[int, str, str] | None:
        """The number of treated rows, and why no effect can be estimated, if none can."""
        periods = self._periods(self.task.horizon)
        treated = self.features.applied[periods, :, index]
        times = int(treated.sum())
        if min(times, treated.size - times) < FEWEST_ROWS_PER_ARM:
            return (
                times,
                "TOO_RARE",
                (
                    f"it was applied in {times:,} of {treated.size:,} place-periods, and each side "
                    f"needs {FEWEST_ROWS_PER_ARM}"
                ),
            )
        comparable = treated & (propensity[periods] <= SUPPORT[1])
        if comparable.sum() < FEWEST_ROWS_PER_ARM:
            return (
                times,
                "NO_OVERLAP",
                "history and the same period's events decide when it is applied",
            )
        risk = expit(self.expected.outcomes[periods, :, 1, 0][comparable])
        if min(risk.sum(), (1 - risk).sum()) < FEWEST_OUTCOMES:
            verb = "never" if risk.mean() < 0.5 else "always"
            return times, "TOO_RARE", f"where it is applied, the outcome almost {verb} follows"
        return None

    def _lead(
        self, index: int, lead: int, periods: Ints, propensity: Floats, is_joint: bool
    ) -> tuple[LeadEffect, Comparison, Floats]:
        features, graph = self.features, self.task.graph
        blocks = time_blocks(len(periods))
        risk = self.expected.outcomes[periods, :, lead, 0]
        raw = raw_terms(self.task, features, periods, risk)
        scale = TermScale.of(raw, propensity * (1 - propensity))
        terms = scale.terms(raw, graph.degrees)
        treated = features.applied[periods, :, index]
        outcomes, counts = (
            features.outcomes[periods + lead],
            features.outcome_counts[periods + lead],
        )
        arms = self.nuisances.arms[:, :, index, :, lead - 1][periods].astype(np.float64)

        def evidence(target: Floats | Bools, arms: Floats, family: Family) -> Evidence:
            """Weighting the propensity by each arm's information keeps the surprise orthogonal."""
            weights = family.scores(arms, target[..., None])[1] + 1e-9
            odds = propensity * weights[..., 1]
            centre = odds / (odds + (1 - propensity) * weights[..., 0])
            baseline = arms[..., 0] + centre * (arms[..., 1] - arms[..., 0])
            nearby = graph.average(propensity)
            controls = [terms.effect[..., 0], baseline - baseline.mean(), centre, nearby]
            controls.append(centre * terms.spillover[..., 1])
            return Evidence(
                target,
                baseline,
                np.stack(controls, axis=-1),
                treated - centre,
                (graph.average(treated.astype(np.float64)) - nearby) * (not is_joint),
            )

        dispersion = _dispersion(counts, np.where(treated, arms[..., 1, 1], arms[..., 0, 1]))
        family = Family(dispersion)
        whole = evidence(counts, arms[..., 1], family)
        count, _ = fit_layer(whole, terms, graph, family, blocks)
        beyond = replace(whole, target=counts - self.task.options.threshold, counted=outcomes)
        excess, _ = fit_layer(beyond, terms, graph, family, blocks)
        terms = for_probability(terms, risk, self.task.options.threshold, dispersion, excess)
        binary = evidence(outcomes, arms[..., 0], Family())
        layer, fitted = fit_layer(binary, terms, graph, Family(), blocks)

        shift = layer.mean(terms)
        p0, p1 = expit(fitted - treated * shift), expit(fitted + ~treated * shift)
        model_error = np.sqrt(layer.variance(terms)) * (p0 * (1 - p0) + p1 * (1 - p1)) / 2
        variance = float(np.average((binary.baseline - risk) ** 2, weights=p0 * (1 - p0)))
        comparison = Comparison(outcomes, treated, propensity, p0, p1, blocks)
        return (
            LeadEffect(scale, layer, count, excess, variance, dispersion),
            comparison,
            model_error,
        )


def _calibrate(logits: Floats, treated: Bools) -> Floats:
    design = np.c_[np.ones(logits.size), logits.ravel()]
    return ridge_glm(design, treated.ravel(), design[:, 1], np.array([1, 0.5]), Family())


def _calibrated(logits: Floats, calibration: Floats) -> Floats:
    return np.asarray(expit(calibration[0] + (1 + calibration[1]) * logits.astype(np.float64)))


def _dispersion(counts: Floats, log_means: Floats) -> float:
    """By the method of moments, giving each row's ratio about equal weight."""
    means = np.exp(log_means)
    weights = 1 / (1 + means) ** 2
    excess = np.sum(weights * ((counts - means) ** 2 - means))
    return float(np.clip(excess / np.sum(weights * means**2), 0, 10))
