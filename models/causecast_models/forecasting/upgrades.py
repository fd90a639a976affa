"""From each stored format of a forecaster to the next. See `archive`."""

from causecast_models.archive import Arrays, Tree, rename

_COUNT_EFFECTS = (
    *("count_ate", "count_low", "count_high", "count_att", "count_att_low", "count_att_high"),
    *("rate_ratio", "rate_ratio_low", "rate_ratio_high"),
)


def to_format_2(model: Tree, arrays: Arrays) -> None:
    """Record what were constants in the code of format 1, and rename fields and weights."""
    model["task"]["architecture"] = {
        "window": 8,
        "level_half_lives": [2, 7, 28, 112],
        "rate_half_lives": [1, 3, 7, 14, 28, 56, 112, 448],
        "treatment_half_life": 56,
        "reads_growth": False,
        "attends": False,
        "prior_periods": 0.5,
        "years_for_seasons": 1.9,
        "surge_ratio": 1.5,
        "max_input_z": 8,
        "max_modifier_z": 3,
        "max_link_slope": 3,
        "hidden_size": 32,
        "temporal_size": 16,
        "embedding_size": 10,
        "max_dense_places": 256,
        "gate_input_scale": 10,
        "main_effect_scale": 3,
        "head_scale": 0.3,
        "log_dispersion_offset": -1.5,
    }
    model |= {"held_out": None, "dynamics": None, "natural_course_error": 0.0, "attention": []}
    model["task"]["knowledge"] = []
    model["task"]["options"] |= {"knowledge": [], "causality_maps": False}
    for score in model["validation"]:
        score |= {"pinball": None, "coverage": None}
    rename(model["task"], rhythms="frequencies")
    for weights in (*model["outcome_networks"], *model["predictors"]):
        weights["offset.coefficients"] = weights.pop("anchor.blends")
    for treatment in model["effects"]:
        for summary in treatment["summaries"]:
            summary.update(dict.fromkeys(_COUNT_EFFECTS), count_allowance=0.0)
        for lead in treatment["leads"]:
            rename(lead["scale"], centre="mean", spread="sd")
            for layer in ("probability", "count", "excess"):
                rename(lead[layer], remainder="unexplained_variance")
