"""Earlier stored formats of `EffectModel`. The numbers are the release's, and never change."""

import numpy as np

from causecast_models.archive import Arrays, Tree, rename, store_array


def to_format_2(tree: Tree, arrays: Arrays) -> None:
    """Format 1 took its limits and its rounding from the code, and could not fill gaps."""
    tree.update(support=[0.02, 0.98], range_margin=0.25, event_level="")
    tree.update(gains=None, drivers=[], sketch=store_array(arrays, np.empty(0)))
    marked, donors = (store_array(arrays, np.empty((0, 0))) for _ in range(2))
    tree["filler"] = {"na_values": {}, "marks": {}, "marked": marked, "donors": donors, "draws": 0}
    tree["layout"]["digits"] = 6
    rename(tree, usual_variance="median_variance")
    for member in tree["ensemble"]["members"]:
        rename(member["outcomes"], lines="single_index")
        for model in member["outcomes"]["single_index"]:
            rename(model, level="intercept", bend="curvature")
            model["largest_exponent"] = 6.0
