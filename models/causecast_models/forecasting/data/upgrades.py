"""From each stored format of an event log to the next. See `archive`."""

import numpy as np

from causecast_models.archive import Arrays, Tree, store_array


def to_format_2(log: Tree, arrays: Arrays) -> None:
    counts = arrays[log["counts"]] = arrays[log["counts"]].astype(np.int64)
    log["unreported"] = store_array(arrays, np.zeros(counts.shape, bool))
