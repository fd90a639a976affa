"""The sizes, half-lives and scales that give a model's weights their meaning."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """Each model stores its own, so editing a default changes only models trained afterwards.

    Half-lives are in periods. The defaults are judgements, checked together on the validation
    periods of `benchmarks.forecast_accuracy`.
    """

    window: int = 8
    """The latest periods that the temporal convolution reads: a power of two."""
    level_half_lives: tuple[int, ...] = (2, 7, 28, 112)
    """Of each type's moving averages. The second also imputes outages and modifies effects."""
    rate_half_lives: tuple[int, ...] = (1, 3, 7, 14, 28, 56, 112, 448)
    """Of the outcome's moving averages. The middle one stands for its current level."""
    treatment_half_life: int = 56
    offset_radius: float = 1.5
    """Stage 2's offset is a regression on the pretrained logit too, trusted within about this
    distance of it. It is 0 in a model with no pretrained network."""
    attends: bool = True
    """Stage 2 has knowledge attention, if there is more than the outcome to attend to."""
    prior_periods: float = 0.5
    """The weight of the overall mean in a moving average, which keeps it from 0 and 1."""
    years_for_seasons: float = 1.9
    surge_ratio: float = 1.5
    max_input_z: float = 8
    """Standardised inputs are clipped here, and effect modifiers at `max_modifier_z`."""
    max_modifier_z: float = 3
    hidden_size: int = 32
    temporal_size: int = 16
    embedding_size: int = 10
    max_dense_places: int = 256
    """With more places, the given graph is sparse and the learned one is of low rank."""
    gate_input_scale: float = 10
    """Effects on a probability are hundredths; this brings them to the size of other inputs."""
    main_effect_scale: float = 3
    """Adam moves all parameters at about one speed, so a scale acts as a learning rate. Main
    effects must converge before training stops, while a treatment's own head should learn last."""
    head_scale: float = 0.3
    log_dispersion_offset: float = -1.5
    lag_half_lives: tuple[int, ...] = (1, 3, 10, 40)
    """Of the moving averages that the dynamics regress on."""
    lag_memory: int = 400
    """Those averages start this many periods back."""
    covariate_window: int = 7
    """The dynamics hold a covariate that is not known ahead at its mean over so many periods."""
