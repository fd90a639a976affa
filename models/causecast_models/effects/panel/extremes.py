"""Values so far from their unit's others that they decide the answer, such as one -99.

The audit of a table needs a code to repeat, since a column alone does not show what one row should
have been. A unit's other periods do.
"""

import numpy as np

from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.options import ImpactOptions
from causecast_models.effects.panel.results import Impact
from causecast_models.errors import InvalidInput, quote
from causecast_models.notes import Note
from causecast_models.tables.audit.missing_codes import REMOTE, is_spelled_as_code

MIN_OTHERS = 4
MIN_NEGATIVE_CODE = 9
"""In size, for an outcome's only negative value to be suspect. A scale may run down to -3."""
MAX_SHIFT = 1 / 3
"""In standard errors. A value that is most of the error moves the estimate by about one."""


def judge_extremes(panel: Panel, impact: Impact, options: ImpactOptions) -> list[Note]:
    """Refuses one that is spelled like a code for a missing value, and warns of any other."""
    treated, error = panel.is_ever_treated, impact.std_error * abs(impact.mean_amount or 1)
    # A value weighs most as the base of all of its unit's treated periods.
    pulls = np.where(treated, 1, np.sqrt(treated.sum() / max((~treated).sum(), 1))) * panel.weights
    pulls /= impact.treated_units
    if np.ptp(panel.outcome) * pulls.max() < MAX_SHIFT * error:
        return []
    suspects = []
    for sign in (1, -1):
        values = sign * panel.outcome
        top = np.max(values, axis=0, where=panel.observed, initial=-np.inf)
        is_other = panel.observed & (values < top)
        if not (units := np.flatnonzero(is_other.any(axis=0))).size:
            continue
        low = np.min(values, axis=0, where=is_other, initial=np.inf)[units]
        high = np.max(values, axis=0, where=is_other, initial=-np.inf)[units]
        distances, ranges = top[units] - high, high - low
        is_seen = (is_other.sum(axis=0)[units] >= MIN_OTHERS) & (ranges > 0)
        usual = np.median(ranges[is_seen] if is_seen.any() else distances + ranges)
        is_remote = distances > REMOTE * np.maximum(ranges, usual)
        is_only_negative = (sign < 0) & (high.max() <= 0) & (top[units] >= MIN_NEGATIVE_CODE)
        shifts = distances * pulls[units]
        for at in np.flatnonzero((is_remote | is_only_negative) & (shifts > MAX_SHIFT * error)):
            unit, value = units[at], sign * top[units[at]]
            # A few periods show too little to doubt any value but the likes of -99 and 999.
            is_coded = is_spelled_as_code(value) and not 0 <= value <= (90 if is_seen[at] else 900)
            period = np.argmax(panel.observed[:, unit] & ~is_other[:, unit])
            # With one or two treated periods, a remote value there is simply the effect.
            is_effect = (
                panel.treated[period, unit] and (panel.treated & is_other)[:, unit].sum() < 2
            )
            if is_coded or (is_remote[at] and is_seen[at] and not is_effect):
                suspects.append((is_coded, shifts[at], value, period, unit))
    outcome = quote(options.outcome)
    if not suspects or not options.na_values.get(options.outcome, True):
        return []
    is_coded, _, value, period, unit = max(suspects)
    whose = "" if options.is_series else f"for {quote(panel.units[unit])} "
    finding = (
        f"{outcome} is {value:.12g} {whose}in {panel.times[period]}, far from its other periods, "
        "and the answer may depend on it."
    )
    keeping = " and unbalanced='keep'" * bool(options.unit)
    codes = ", ".join([*options.na_values.get(options.outcome, ()), f"{value:.12g}"])
    advice = f"If it is no real value, pass na_values={{{outcome}: [{codes}]}}{keeping}."
    if is_coded and options.outcome not in options.numeric:
        real = f"If it is, pass numeric=[{outcome}]."
        raise InvalidInput("MISSING_CODES", f"{finding} {advice} {real}", field="na_values")
    return [Note("EXTREME_VALUE", f"{finding} {advice}")]
