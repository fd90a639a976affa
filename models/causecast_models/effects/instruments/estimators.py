"""Two-stage least squares, plain or with learned models, and the doubly robust complier effect."""

from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.binary.estimators import ESTIMATORS
from causecast_models.effects.binary.estimators.contract import Problem as BinaryProblem
from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.overlap import judge_overlap
from causecast_models.effects.binary.propensity import fit_propensity
from causecast_models.effects.binary.sample import MIN_PER_ARM, BinarySample
from causecast_models.effects.inference import effective_size, sample_clusters
from causecast_models.effects.instruments.sample import MIN_RESIDUAL_SHARE, Problem, residualise
from causecast_models.effects.learning.nuisance import Learner
from causecast_models.effects.outcome_models import check_rows
from causecast_models.effects.sample import Sample, scores_design
from causecast_models.effects.shape import shape_notes
from causecast_models.errors import Unanswerable, invalid_option, quote
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.stats.design import invert
from causecast_models.stats.families import Logistic
from causecast_models.stats.influence import Estimates

FULLER = 4
"""The constant that Fuller (1977) finds to have the least mean squared error."""
BIAS_SCALE = 0.9
"""`Regression.bias` is that of a yes-or-no treatment's effect. This converts it to that of a slope
per standard deviation. It covers 95% on the tuning seeds of `benchmarks.designs.confounding`."""
SMALL_SIDE = 100
"""Below this many effective rows, Student's t differs from the normal by over 1%."""


@dataclass(frozen=True)
class Fit:
    effect: Estimates
    stages: Estimates
    """The instruments' effects on the outcome, then on the treatment, per standard deviation."""
    notes: tuple[Note, ...] = ()


def two_stage(problem: Problem, progress: Progress) -> Fit:
    """b = f'y / f'd, where f is the first stage's fit to the treatment d, after the covariates are
    taken out of all (Frisch and Waugh). Errors are HC1: White's, times n / (n - coefficients)."""
    sample, columns = problem.sample, problem.residuals[2:]
    outcome, treatment = problem.residuals[:2]
    rows, covariates = len(outcome), sample.design.basis.shape[1]
    check_rows(sample.sampling, terms := covariates + len(columns), "there are", "Drop some.")
    levers = np.linalg.inv(columns @ columns.T) @ columns
    slopes = problem.residuals[:2] @ levers.T
    fitted = slopes @ columns
    first = fitted[1]
    _check_relevance(first @ first / (treatment @ treatment))
    value = first @ outcome / (first @ first)

    # The numerator compares the rows that the instruments push up with those that they push down.
    sides, weights = _sides(sample, first > 0), np.abs(first) * sample.sampling**0.5
    errors = (problem.residuals[:2] - fitted)[:, None] * levers
    stages = Estimates(_stage_names(problem), slopes.ravel(), errors.reshape(-1, rows))
    influence = first * (outcome - value * treatment) / (first @ first)
    effect = Estimates(("effect",), np.array([value]), influence[None])
    effect, stages = _finite_sample(sides, weights, (effect, covariates + 1), (stages, terms))
    return Fit(effect, stages)


def doubly_robust(problem: Problem, progress: Progress) -> Fit:
    """The instrument's AIPW effect on the outcome, over that on the treatment (Tan 2006). It is
    right if either the instrument's propensity score is, or both regressions are."""
    if not problem.has_one_binary_instrument:
        raise invalid_option("method", "'aipw' needs one instrument with two values; use '2sls'")
    sample, name = problem.sample, problem.instruments.names[0]
    sides = _sides(sample, problem.is_encouraged)
    propensity = fit_propensity(sides, progress)
    finding = f"rows have none like them at the other value of {quote(name)}"
    try:
        share, notes = judge_overlap(sides, propensity, sides.sampling, "ate")
    except Unanswerable:
        message = f"Many {finding}. Leave out those rows, or covariates that it does not need."
        raise Unanswerable("NO_OVERLAP", message, field="covariates") from None
    notes = [replace(note, message=f"{share:.0%} of the {finding}.") for note in notes]

    options = StudyOptions(treatment=name, method="aipw", estimand="ate")
    reduced, first = (
        ESTIMATORS["aipw"].run(
            BinaryProblem(replace(sides, outcome=one), propensity, sides.sampling, options, silent)
        )
        for one in (sample.outcome, sample.treatment)
    )
    both = Estimates.join([one.means.against("control") for one in (reduced, first)])
    stages = both.linear(_stage_names(problem), np.eye(2) / np.ptp(problem.instruments.matrix[1]))
    _check_relevance(stages.values[1] ** 2 / sample.treatment.var())
    effect = replace(stages.over(stages.names[1]), names=("effect",))
    effect, stages = _finite_sample(sides, first.weights, (effect, 0), (stages, 0))
    return Fit(effect, stages, tuple(notes))


def learned(problem: Problem, progress: Progress) -> Fit:
    """The partially linear model y = b d + g(x) (Chernozhukov et al. 2018), by two-stage least
    squares. The learned mean of the instruments' first-stage index joins the covariates, and a
    cross-fitted g is taken from the outcome. It is right if either is, and fixed effects are still
    taken out exactly."""
    sample, instruments = problem.sample, problem.instruments
    index = _first_stage(problem.residuals) @ instruments.matrix[1:]
    learner = Learner.of(sample, [index])
    if problem.has_one_binary_instrument:
        expected = Logistic().mean(learner.logits(problem.is_encouraged))
    else:
        expected = learner.means(index)
    sample = replace(sample, design=scores_design(*sample.design.matrix[1:], expected))

    residuals = residualise(sample, instruments)
    # Fuller's (1977) estimate, which weak instruments cannot throw far, serves to learn g.
    lever = _first_stage(residuals) @ residuals[2:] + FULLER * residuals[1] / len(index)
    guess = lever @ residuals[0] / (lever @ residuals[1])
    rest = sample.outcome - guess * sample.treatment
    # As a covariate, a held-out prediction beside the linear fit would reveal a row's own outcome.
    model = learner.regress(rest, scores=expected, progress=progress)
    sample = replace(sample, outcome=sample.outcome - model.predict())
    fit = two_stage(Problem(sample, instruments, residualise(sample, instruments)), progress)

    # What the models miss would move the reduced form, in proportion to the first stage.
    slopes = _first_stage(residuals)
    bias = model.bias * BIAS_SCALE / np.std(slopes @ residuals[2:])
    moved = np.r_[bias * slopes, 0 * slopes]
    stages = replace(fit.stages, influence=np.c_[fit.stages.influence, moved])
    return Fit(fit.effect.with_variance(bias**2), stages)


def judge_shape(problem: Problem, effect: float) -> list[Note]:
    """For a named method, whose models are linear in the covariates."""
    residuals, roots = problem.residuals, np.sqrt(problem.sample.sampling)
    levers, errors = _first_stage(residuals) @ residuals[2:], residuals[0] - effect * residuals[1]
    return shape_notes(problem.sample, levers * roots, errors / roots, cause="the instrument")


def _first_stage(residuals: Floats) -> Floats:
    """The instruments' coefficients for the treatment."""
    columns = residuals[2:]
    return np.asarray(invert(columns @ columns.T) @ (columns @ residuals[1]))


METHODS = {"learned": learned, "2sls": two_stage, "aipw": doubly_robust}


def _stage_names(problem: Problem) -> tuple[str, ...]:
    names = problem.instruments.names
    return tuple(f"{stage} {name}" for stage in ("reduced form", "first stage") for name in names)


def _check_relevance(explained_share: float) -> None:
    if explained_share < MIN_RESIDUAL_SHARE**2:
        message = "The treatment does not move with the instruments at all, so they tell nothing."
        raise Unanswerable("IRRELEVANT_INSTRUMENT", message, field="instruments")


def _sides(sample: Sample, is_high: Bools) -> BinarySample:
    """The sample with the instrument's high and low rows for arms."""
    if (fewest := min(is_high.sum(), (~is_high).sum())) < MIN_PER_ARM:
        message = f"The instruments set only {fewest} rows apart; an estimate needs {MIN_PER_ARM}."
        raise Unanswerable("TOO_FEW_ROWS", message, field="instruments")
    strata = np.zeros(len(is_high), np.int64)
    return BinarySample(**vars(replace(sample, treatment=is_high)), strata=strata)


def _finite_sample(
    sides: BinarySample, weights: Floats, *parts: tuple[Estimates, int]
) -> list[Estimates]:
    """Each of the estimates, clustered and corrected for its number of coefficients as in Stata.

    If one side's effective sample size is small, that sets the degrees of freedom.
    """
    rows, clusters = len(weights), sample_clusters(sides, weights)
    smaller = min(effective_size(weights * arm) for arm in sides.arms)
    finished = []
    for estimates, terms in parts:
        freedom = max(smaller - 1, 1) if smaller < SMALL_SIDE else rows - terms
        factor = np.sqrt((rows - (clusters is not None)) / (rows - terms))
        scaled = replace(estimates, influence=estimates.influence * factor, freedom=freedom)
        finished.append(scaled.clustered(clusters))
    return finished
