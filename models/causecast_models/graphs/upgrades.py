"""Reading graphs that an earlier release stored."""

from causecast_models.archive import Arrays, Tree, rename


def to_format_2(graph: Tree, _: Arrays) -> None:
    """Rename fields, and store the constants that format 1 took from the code."""
    for edge in graph["graph"]["edges"]:
        edge["tentative"] = False
    for mechanism in graph["mechanisms"].values():
        _upgrade_mechanism(mechanism)


def _upgrade_mechanism(mechanism: Tree) -> None:
    rename(mechanism, grain="resolution")
    if table := mechanism["table"]:
        table["prior_rows"] = 0.5
    if regression := mechanism["regression"]:
        rename(regression, spread="covariance_root", noise="residuals")
        rename(regression["basis"], is_broken="is_piecewise")
        regression.update(log_scale_limit=8, bandwidth=0.2, least_bandwidth=0.6)
    if support := mechanism["support"]:
        rename(support, inverse="inverse_gram", limit="leverage_limit")
        rename(support["basis"], is_broken="is_piecewise")
    if mixture := mechanism["mixture"]:
        rename(mixture, values="point_masses", choice="component", rest="continuous")
        for part in filter(None, (mixture["component"], mixture["continuous"])):
            _upgrade_mechanism(part)
