"""How a Network stored in an earlier format becomes today's."""

from causecast_models.archive import Arrays, Tree, rename


def to_format_2(tree: Tree, arrays: Arrays) -> None:
    """Fields take their usual names, and the constants of format 1's code join the model."""
    rename(tree, error_range="error_quantiles", residual_ranges="residual_quantiles")
    for column in tree["layout"]["columns"]:
        rename(column, centre="mean", spread="sd")
    tree |= {"hidden_width": 32, "errors": None}
    tree["what_if"] = {"se_inflation": 1.3, "relative_bias": 0.05, "positivity": 0.04}
