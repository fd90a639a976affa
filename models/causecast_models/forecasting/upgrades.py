"""From each stored format of a forecaster to the next. See `archive`."""

from causecast_models.archive import Arrays, Tree, rename

_COUNT_EFFECTS = (
    *("count_ate", "count_low", "count_high", "count_att", "count_att_low", "count_att_high"),
    *("rate_ratio", "rate_ratio_low", "rate_ratio_high"),
)
_LATER_FIGURES = (
    *("count_naive", "count_history_only", "count_placebo"),
    *("elasticity", "elasticity_low", "elasticity_high"),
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


def to_format_3(model: Tree, arrays: Arrays) -> None:
    """Gather the fitted parts into components, with what were constants in the code of format 2."""
    scales = model.pop("scales")
    model["preprocessor"] = {
        "scales": scales,
        "calendar": {
            "coefficients": scales.pop("calendar", None),
            "min_window": 7,
            "covariate_prior_sd": 0.5,
            "max_log_factor": 8,
        },
        "level": {
            "half_lives": [0.01, 0.5, 1, 2, 4, 8, 16, 32, 128],
            "error_half_life": 16,
            "outlier_z": [3.0, 4.5],
            "confirming_z": 2.0,
            "max_shared_change": 0.4,
            "tail": 4.0,
            "max_reset_half_life": 8,
            "prior_events": 0.5,
            "dispersion": {"prior": 0.3, "prior_weight": 0.05, "max_z": 3.0},
        },
    }
    trend = {
        "coefficients": scales.pop("trend", None),
        "compared": [0, 2, 4, 6, 8],
        "lags": [0, 1, 2, 4],
        "saturation": 2.0,
        "season_scale": 0.5,
        "constant": 0.3,
        "half_busy": 20.0,
        "prior_sd": 0.3,
        "intraclass_correlation": 0.2,
        "extra_dispersion": 0.05,
        "tail": 3.0,
    }
    ensemble = {
        "held_out": model.pop("held_out"),
        "half_life": 11,
        "memory": 52,
        "intraclass_correlation": 0.2,
        "half_busy": 5,
        "class_rates": [0.1, 3, 100],
        "class_width": 1.7,
        "mean_prior": [-2, 0, -5],
        "logit_prior": [8, 0, 0],
        "shift_sd": 0.25,
        "log_dispersion_prior": [-2, 3],
        "tail": 4.0,
        "inflation": 1.35,
        "drift_margin": 0.6,
        "outlier_variance": 0.1,
        "max_outlier_variance": 0.4,
        "max_logit": 12.0,
    }
    task = model["task"]
    starts_from_trend = task["architecture"].pop("reads_growth")
    rules = {"trend": trend, "ensemble": ensemble, "starts_from_trend": starts_from_trend}
    model["base"] = {"type": "Rules", "value": rules}
    task |= {"horizon": task["options"]["horizon"], "is_short": False, "unit": 1}
    task["options"]["timing"] = {}
    lags = {"lag_half_lives": [1, 3, 10, 40], "lag_memory": 400, "covariate_window": 7}
    task["architecture"] |= lags | {"offset_radius": 0}
    _split_effects(model)


def _split_effects(model: Tree) -> None:
    """Set apart the two models of an intervention, which a new forecaster no longer has."""
    equations, effects = model.pop("dynamics"), model["effects"]
    supports = equations.pop("support") if equations else [None] * len(effects)
    level = {"level_window": 42, "level_half_life": 7, "level_z": 3.0}
    slope = {"max_link_slope": model["task"]["architecture"].pop("max_link_slope")}
    model["spliced"] = {
        "leads": [[lead | slope for lead in one.pop("leads")] for one in effects],
        "equations": equations and equations | level,
        "natural_course_error": model.pop("natural_course_error"),
    }
    for treatment, one, support in zip(model["task"]["treatments"], effects, supports, strict=True):
        treatment |= {"timing": "", "floor": 0.0}
        one |= {"support": support, "response": None}
        for summary in one["summaries"]:
            summary.update(dict.fromkeys(_LATER_FIGURES), timing="")
