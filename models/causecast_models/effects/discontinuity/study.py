"""A study of a discontinuity, from the table to the jump and the evidence for trusting it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.discontinuity import checks, picture
from causecast_models.effects.discontinuity.bandwidths import choose_bandwidths, widened
from causecast_models.effects.discontinuity.jumps import Jumps
from causecast_models.effects.discontinuity.local import Side
from causecast_models.effects.discontinuity.options import DiscontinuityOptions
from causecast_models.effects.discontinuity.results import CutoffSide, DiscontinuityStudy, Jump
from causecast_models.effects.instruments.anderson_rubin import AndersonRubin
from causecast_models.effects.instruments.intervals import robust_interval
from causecast_models.effects.instruments.sample import read_amount_or_arm
from causecast_models.effects.instruments.study import WEAK_F
from causecast_models.effects.results import Effect
from causecast_models.effects.sample import Sample, Selection, read_amounts, select_rows
from causecast_models.effects.study import Analysis, StudyDesign
from causecast_models.errors import InvalidInput, Unanswerable, quote
from causecast_models.notes import Note
from causecast_models.progress import Progress
from causecast_models.stats.influence import Estimates

FALSE_ALARMS = 0.01
"""The share of sound studies that each check warns of. A judgement."""
OTHER_BANDWIDTHS = {"half the bandwidth": 0.5, "twice the bandwidth": 2}


@dataclass(frozen=True)
class Data:
    sample: Sample
    sides: list[Side]


Bandwidths = tuple[tuple[float, ...], tuple[float, ...]]


class DiscontinuityDesign(StudyDesign[DiscontinuityOptions, Data, Bandwidths, DiscontinuityStudy]):
    Options = DiscontinuityOptions

    def select(self) -> Selection:
        """Rows with gaps are dropped, and covariates only add precision, so they are taken as they
        are typed. Both are the field's conventions."""
        options, table = self.options, self.table
        if table.is_temporal(table.resolve(options.running, field="running")):
            message = (
                f"{quote(options.running)} holds dates. Give the days since the cutoff instead or, "
                "for what a launch did to one series, use estimate_impact."
            )
            raise InvalidInput("NOT_A_NUMBER", message, field="running")
        self._leading = 2 if options.treatment else 1
        amounts = {*table.present(*options.covariates)} - {*table.present(*options.categorical)}
        options = replace(
            options,
            missing=options.missing or "drop",
            independent=not options.cluster,
            numeric=(options.running, *amounts),
        )
        roles = {name: getattr(options, name) for name in ("treatment", "outcome", "running")}
        return select_rows(table, options, roles, {"weights": (options.weights,)})

    def read(self, completed: Selection) -> Data:
        options, table = self.options, completed.table
        running = read_amounts(table, options.running) - (options.cutoff or 0.0)
        treatment: Floats | Bools = running >= 0
        if options.treatment:
            treatment = read_amount_or_arm(table, options.treatment, options.treated_level)
        sample = options.read(completed, Sample, treatment=treatment)
        columns = [*[sample.outcome, treatment][: self._leading], *sample.design.matrix[1:]]
        order, sides = np.argsort(running), []
        below, above = np.split(order, [np.count_nonzero(running < 0)])
        for rows in (below[::-1], above):
            clusters = None if sample.clusters is None else sample.clusters[rows]
            values = np.array([one.take(rows) for one in columns])
            sides.append(Side(abs(running[rows]), values, sample.sampling[rows], clusters, options))
        checks.check_sides(sides)
        return Data(sample, sides)

    def analyse(self, data: Data, progress: Progress) -> Analysis[Bandwidths]:
        options, sides, design = self.options, data.sides, data.sample.design
        progress("Choosing the bandwidth", 0)
        if options.bandwidth:
            given = options.bandwidth, options.bias_bandwidth or options.bandwidth
            own, wide = (np.full(2, one) for one in given)
        else:
            own, wide = choose_bandwidths(sides, self._leading)
        notes = checks.judge_windows(sides, own, is_risk=data.sample.has_binary_outcome)
        progress("Estimating the jump", 0.5)
        self._jumps = Jumps.of(sides, own, wide)
        found = self._jumps.effect(self._leading)
        if not found["effect"].std_errors.min() > 1e-12 * data.sample.outcome.std():
            message = f"Near the cutoff {quote(options.outcome)} has no noise to judge a jump by."
            raise Unanswerable("NO_VARIATION", message, field="outcome")
        columns = np.eye(len(sides[0].values))[self._leading :] * design.spreads[:, None]
        for name, mixture in zip(design.names, columns, strict=True):
            found[f"covariate {name}"] = self._jumps.jump(mixture)
        for label, factor in OTHER_BANDWIDTHS.items():
            progress("Trying other bandwidths", 0.8)
            near = widened(sides, factor * own, options.degree)
            far = widened(sides, factor * wide, options.degree + 1)
            with suppress(Unanswerable):
                found[label] = Jumps.of(sides, near, far).effect(self._leading)["effect"]
        return Analysis(found, (tuple(own.tolist()), tuple(wide.tolist())), notes)

    def conclude(self, pooled: Analysis[Bandwidths], data: Data) -> DiscontinuityStudy:
        options, sample, (own, wide) = self.options, data.sample, pooled.diagnostics
        cutoff = options.cutoff or 0.0
        jumps = {name: _jump(name, one, options.level) for name, one in pooled.estimates.items()}
        effect, leading = pooled.estimates["effect"], self._leading
        fitted = picture.fitted(self._jumps, cutoff, np.array(own), leading)
        limits = [point.outcome for point in fitted if point.running == cutoff]
        sides = tuple(
            CutoffSide(name, len(side.distances), side.window(h), h, b, limit)
            for name, side, h, b, limit in zip(
                picture.SIDES, data.sides, own, wide, limits, strict=False
            )
        )
        figures = {name: getattr(jumps["effect"], name) for name in Effect.__annotations__}
        if _is_weak(jumps.get("first stage")):
            test = AndersonRubin.of(pooled.estimates["stages"], is_clustered=False)
            weak = robust_interval(effect.select("robust"), test, options.level)
            figures |= {"ci_low": weak.ci_low, "ci_high": weak.ci_high, "p_value": weak.p_value}
        study = self.result(
            DiscontinuityStudy,
            **figures,
            treatment=options.treatment or f"{options.running} >= {cutoff:.12g}",
            method="fuzzy" if options.treatment else "sharp",
            bias_corrected=float(effect.values[1]),
            robust_std_error=float(effect.std_errors[1]),
            has_binary_treatment=bool(((sample.treatment == 0) | (sample.treatment == 1)).all()),
            has_binary_outcome=sample.has_binary_outcome,
            clusters=0 if sample.clusters is None else len(np.unique(sample.clusters)),
            heaping_p_value=checks.heaping_p_value(data.sides, min(own)),
            first_stage=jumps.get("first stage"),
            sides=sides,
            sensitivity=tuple(jumps[label] for label in OTHER_BANDWIDTHS if label in jumps),
            balance=tuple(replace(jumps[f"covariate {n}"], label=n) for n in sample.design.names),
            bins=tuple(picture.binned(data.sides, cutoff, max(own), leading)),
            fitted=tuple(fitted),
        )
        return replace(study, warnings=tuple(_judge(study)))


def _jump(label: str, both: Estimates, level: float) -> Jump:
    """The conventional estimate and standard error, with the robust interval and p-value."""
    plain, robust = Effect.each(both, level)
    p_value = robust.p_value if abs(robust.estimate) + robust.std_error > 1e-12 else 1.0
    return Jump(plain.estimate, plain.std_error, robust.ci_low, robust.ci_high, p_value, label)


def _is_weak(stage: Jump | None) -> bool:
    """The delta method then fails, and the interval is Anderson and Rubin's, on the robust jumps
    (Feir, Lemieux and Marmer 2016)."""
    return stage is not None and stage.estimate**2 < WEAK_F * stage.std_error**2


def _judge(study: DiscontinuityStudy) -> Iterator[Note]:
    if study.heaping_p_value < FALSE_ALARMS:
        yield Note(
            "HEAPING",
            "Rows pile up on one side of the cutoff, so some may have chosen their side, and the "
            f"two sides may differ in more than the treatment. Against a smooth density, p = "
            f"{max(study.heaping_p_value, 1e-99):.1g}. If {quote(study.running)} was rounded or "
            "gamed, leave out the rows next to the cutoff and compare.",
        )
    worst = min(study.balance, key=lambda one: one.p_value, default=None)
    if worst and worst.p_value * len(study.balance) < FALSE_ALARMS:
        yield Note(
            "COVARIATE_JUMPS",
            f"{quote(worst.label)} jumps at the cutoff too, so the two sides differ in more than "
            f"the treatment. It does so by {worst.estimate:.3g} (p = {worst.p_value:.1g}). If it "
            "was measured after the treatment, leave it out of the covariates.",
        )
    if (stage := study.first_stage) and _is_weak(stage):
        yield Note(
            "WEAK_JUMP",
            "The treatment barely changes at the cutoff, so the estimate may be far off. Rely on "
            f"the interval, which allows for that. The jump is {stage.estimate:.3g}, with standard "
            f"error {stage.std_error:.3g}. Leave out treatment for the cutoff's own effect.",
        )
