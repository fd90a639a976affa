"""How long a covariate's dated values last."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Ints
from causecast_models.forecasting.data.periods import DAY, Calendar

SERIES_DAYS = (7, 30.4, 91.3, 365.2)


@dataclass(frozen=True)
class Frequency:
    """Inferred once, at training, so that appended values cannot change earlier features."""

    longest: int
    """The most seconds that one value lasts."""
    months_back: int = 0
    """If set, values are dated at the end of so many months, which they cover."""

    @classmethod
    def of(cls, moments: Ints, *, varies: bool) -> "Frequency":
        """An hourly, daily, weekly, monthly, quarterly or yearly series is carried forward between
        its dates. Any other value, such as a holiday's, applies to its own date only."""
        gaps = np.diff(moments)
        usual = np.median(gaps) if gaps.size else 0
        regular = gaps[abs(gaps - usual) <= 0.12 * usual]
        is_series = usual <= DAY or any(abs(usual / DAY - n) <= 0.05 * n for n in SERIES_DAYS)
        if not (varies and is_series and gaps.size > 1 and regular.size >= 0.8 * gaps.size):
            return cls(1 if (moments % DAY).any() else DAY)
        longest = int(regular.max())
        if months := round(usual / DAY / 30.4):
            begins, ends = _months_up_to(moments, months)
            # The last working day counts as the end.
            if np.median(ends - moments) <= 4 * DAY:
                return cls(max(longest, int(np.max(ends - begins))), months)
        return cls(longest)

    def periods_covered(
        self, times: Ints, calendar: Calendar, known_ahead: bool
    ) -> tuple[Ints, Ints]:
        """Each value's first period, and the one after its last. Unless known ahead, a value (such
        as a month's rainfall) is used from the end of its span until the next value is known."""
        moments, moment = np.unique(times, return_inverse=True)
        if self.months_back:
            begins, ends = _months_up_to(moments, self.months_back)
        else:
            begins, ends = moments, self._until_next(moments)
        if not known_ahead:
            begins, ends = ends - 1, self._until_next(ends) - 1
        starts, stops = (calendar.period_of(e.astype("datetime64[s]")) for e in (begins, ends))
        return starts[moment], np.maximum(stops, starts + 1)[moment]

    def _until_next(self, moments: Ints) -> Ints:
        limits = moments + self.longest
        return np.asarray(np.minimum(np.append(moments[1:], limits[-1:]), limits))


def _months_up_to(moments: Ints, months: int) -> tuple[Ints, Ints]:
    following = moments.astype("M8[s]").astype("M8[M]") + 1
    begins, ends = (m.astype("M8[s]").astype(np.int64) for m in (following - months, following))
    return begins, ends
