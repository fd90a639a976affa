"""Whether rows heap on one side of the cutoff, and whether enough lie near it."""

from dataclasses import replace

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.discontinuity.local import Side
from causecast_models.effects.inference import FEW_EVENTS, MIN_CLUSTERS
from causecast_models.errors import Unanswerable, quote
from causecast_models.notes import Note
from causecast_models.stats.influence import p_value

MIN_ROWS = 10
"""On each side. These three are judgements."""
FEW_ROWS, FEW_VALUES = 25, 4
"""Within the bandwidth, on either side."""
HEAPING_WINDOWS = (1, 1 / 4, 1 / 16)
"""As shares of the bandwidth. Those who slip past a cutoff land just beyond it."""


def check_sides(sides: list[Side]) -> None:
    options = sides[0].options
    needed = options.degree + (2 if options.bandwidth else 4)
    narrowest = min(options.bandwidth, options.bias_bandwidth or np.inf)
    for side, where in zip(sides, ("below", "at or above"), strict=True):
        rows = side.window(narrowest) if narrowest else len(side.distances)
        values = len(np.unique(side.distances[:rows])) if narrowest else len(side.distinct)
        if rows < MIN_ROWS or values < needed:
            advice = "Widen it." if narrowest else "Check the cutoff, or give a bandwidth."
            raise Unanswerable(
                "TOO_FEW_ROWS",
                f"{quote(options.running)} is {where} {options.cutoff:g}"
                f"{', and within the bandwidth,' * bool(narrowest)} in {rows:,} rows with "
                f"{values:,} different values. Each side needs {MIN_ROWS} and {needed}. {advice}",
                field="bandwidth" if narrowest else "cutoff",
            )


def judge_windows(sides: list[Side], bandwidths: Floats, *, is_risk: bool) -> list[Note]:
    found = []
    for side, bandwidth in zip(sides, bandwidths, strict=True):
        rows = side.window(bandwidth)
        units = rows if side.clusters is None else len(np.unique(side.clusters[:rows]))
        if side.clusters is not None and units < MIN_CLUSTERS // 2:
            message = f"One side has only {units} clusters within the bandwidth. Widen it."
            raise Unanswerable("TOO_FEW_CLUSTERS", message, field="cluster")
        name, events = quote(side.options.running), side.values[0, :rows].sum()
        if units < FEW_ROWS:
            kind = "rows" if units == rows else "clusters"
            found.append(("FEW_EFFECTIVE_ROWS", f"One side has only {units} {kind}"))
        elif (values := side.distinct.searchsorted(bandwidth)) < FEW_VALUES:
            found.append(("FEW_VALUES", f"On one side {name} has only {values} values"))
        elif side.distances[0] > bandwidth / 2:
            found.append(("FEW_VALUES", f"On one side {name} has no values"))
        elif is_risk and min(events, rows - events) < FEW_EVENTS:
            found.append(("FEW_EVENTS", f"One side has under {FEW_EVENTS} of the rarer outcome"))
    unsure = "near the cutoff, so the interval may be too narrow."
    return [Note(reason, f"{finding} {unsure}") for reason, finding in found[:1]]


def heaping_p_value(sides: list[Side], bandwidth: float) -> float:
    """Against a density that is continuous at the cutoff, as in McCrary (2008), but with no bins.

    Among the rows at a distance d from the cutoff, the share that lie above it is then one half
    plus a series in the odd powers of d, since the density's even terms cancel. So a local line in
    d must start at one half, with a bias of only the third order. Distances are from midway between
    the two sides' nearest values, so that whole numbers pair up. Windows of several widths are
    tested, under Bonferroni's correction.
    """
    shift = (sides[0].distances[0] - sides[1].distances[0]) / 2
    bandwidth = min(bandwidth, *(side.distances[-1] for side in sides))
    parts = [side.distances[: side.window(bandwidth + abs(shift))] for side in sides]
    distances = np.round(np.r_[parts[0] - shift, parts[1] + shift] / bandwidth, 9)
    order, signs = np.argsort(distances), np.repeat([-0.5, 0.5], list(map(len, parts)))
    options = replace(sides[0].options, kernel="triangular")
    both = Side(distances[order], signs[None, order], np.ones(len(order)), None, options)
    p_values = []
    for width in HEAPING_WINDOWS:
        if both.window(width) >= MIN_ROWS and both.distinct.searchsorted(width) > 1:
            fit = both.fit(1, width)
            errors = fit.levers(0) * both.values[0, : fit.rows]
            variance = float(errors @ errors)
            if sides[0].clusters is not None:
                codes = [side.clusters[: len(own)] for side, own in zip(sides, parts, strict=True)]  # type: ignore[index]
                totals = np.bincount(np.concatenate(codes)[order][: len(errors)], errors)
                variance = max(variance, float(totals @ totals))
            p_values.append(p_value(errors.sum() / np.sqrt(variance)))
    return min(min(p_values, default=1) * max(len(p_values), 1), 1)
