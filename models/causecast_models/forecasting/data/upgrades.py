"""From each stored format of an event log to the next. See `archive`."""

import numpy as np

from causecast_models.archive import Arrays, Tree, store_array


def to_format_2(log: Tree, arrays: Arrays) -> None:
    """Format 1 did not tell a count of 0 from no row, and read both as 0. So all are stated,
    except in a period with no events, which may be an outage."""
    counts = arrays[key := log.pop("counts")]
    arrays[key] = counts.astype(np.min_scalar_type(-int(counts.max(initial=0)) - 1))
    stated = np.broadcast_to(counts.any(axis=(1, 2), keepdims=True), counts.shape)
    log["cells"] = {
        "base": {"values": key, "marks": store_array(arrays, stated.astype(np.int8))},
        "patches": {},
        "totals": store_array(arrays, counts.sum(axis=(1, 2), dtype=np.float64)),
    }
    only_type = [] if log["columns"]["event_type"] else ["event"]
    log["columns"] |= {"id": "", "types": only_type, "likely_id": "", "ignored": []}
    no_spells = store_array(arrays, np.zeros((0, 4), np.int64))
    log |= {
        "cumulative": False,
        "quiet": store_array(arrays, np.zeros(len(counts), bool)),
        "ids": {"runs": []},
        "spells": {"treatments": [], "places": [], "rows": no_spells},
        "regions": {"places": [], "columns": {}, "population": store_array(arrays, np.zeros(0))},
    }


def to_format_3(log: Tree, arrays: Arrays) -> None:
    """Format 2 did not record how its training table was read, amounts or late reports."""
    log["calendar"] |= {"month_start": 0, "has_52_weeks": False}
    log["calendar"] |= {"date_format": "", "date_order": ""}
    log["columns"] |= {"decimal": "", "reported": "", "amounts": {}, "levels": []}
    log["closing"] = 0
    change_to_format_2(log, arrays)


def change_to_format_2(change: Tree, arrays: Arrays) -> None:
    nothing = store_array(arrays, np.zeros(0, np.int64))
    late = dict.fromkeys(("keys", "rows", "places", "types", "counts"), nothing)
    change |= {"reports": {"late": late, "vintages": nothing}, "newcomers": []}
