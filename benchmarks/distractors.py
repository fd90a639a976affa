"""A city whose log also holds many types that drift and cause nothing."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from causecast_models.simulation.city import City


def with_distractors(city: City, count: int) -> pd.DataFrame:
    """The city's events, and `count` more types, whose rates wander by place and all together."""
    random, (days, places, _) = np.random.default_rng([city.mechanism.seed, 7]), city.counts.shape
    shocks = random.standard_normal((days, places, count)) + random.standard_normal(
        (days, 1, count)
    )
    drift = lfilter([0.1], [1, -0.97], shocks, axis=0)
    counts = random.poisson(np.exp(drift + random.uniform(-1.5, 1, count)))
    day, place, kind = np.nonzero(counts)
    others = {
        "date": np.array([city.date(one) for one in range(days)])[day],
        "location": np.array(city.places)[place],
        "event_type": np.char.add("other-", kind.astype(str)),
        "count": counts[day, place, kind],
    }
    own = city.events.assign(date=city.events.date.astype(str))
    return pd.concat([own, pd.DataFrame(others)], ignore_index=True)
