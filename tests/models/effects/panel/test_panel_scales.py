"""Equal amounts or equal proportions, and the lift."""

import numpy as np
import pytest

from benchmarks.impact_worlds import panel
from causecast_models.simulation.panels import level_panel
from tests.harness import refused
from tests.models.effects.panel.impacts import covers, impact_of, reasons


def markets(treated=10, rise=0.3, lift=0.0, spread=1.0):
    """The largest markets are treated just as all rise by a share of their size."""
    rng, rows = np.random.default_rng(0), level_panel([21] * treated, 60 - treated, 24).rows
    sizes = np.sort(rng.lognormal(7, spread, 60))[::-1][rows.unit]
    factors = (1 + rise * (rows.time >= 21)) * (1 + lift * rows.treated)
    return rows.assign(y=sizes * factors * rng.normal(1, 0.04, len(rows)))


@pytest.mark.parametrize("treated", [1, 10])
@pytest.mark.parametrize("options", [{}, {"controls": "not_yet"}, {"covariates": ("x",)}])
def test_large_markets_in_a_peak_season_show_no_effect(treated, options):
    impact = impact_of(markets(treated), **options)
    assert impact.scale == "proportional"
    assert "in equal proportions" in impact.reason
    assert abs(impact.lift.estimate) < 0.07
    assert abs(impact.estimate) < 2.5 * impact.std_error
    assert impact_of(markets(treated), scale="additive", method="did").lift.estimate > 0.1


def test_whole_numbers_and_a_refund_change_nothing():
    rows = markets().round()
    impact = impact_of(rows)
    for value in (rows.y.iloc[-1] + 0.5, -3.5):
        other = impact_of(rows.assign(y=rows.y.mask(rows.index == len(rows) - 1, value)))
        assert (other.method, other.scale) == (impact.method, impact.scale)
        assert other.estimate == pytest.approx(impact.estimate, abs=0.5 * impact.std_error)


def test_units_of_unequal_size_that_move_by_equal_amounts_are_compared_so():
    rows, truth, _ = panel(0, 30, "scores")
    impact = impact_of(rows.round())
    assert (impact.scale, covers(impact, truth)) == ("additive", True)
    assert "by equal amounts" in impact.reason


def test_with_no_common_movement_the_noise_decides():
    assert impact_of(markets(rise=0)).scale == "proportional"


def test_a_named_method_keeps_the_textbooks_scale_and_says_if_that_matters():
    assert "SCALE_MATTERS" in reasons(impact_of(markets(), method="did"))
    for scale in ("additive", "proportional"):
        assert "SCALE_MATTERS" not in reasons(impact_of(markets(), method="did", scale=scale))


def test_units_that_move_neither_way_are_named():
    rows = markets(rise=0)
    rise = 0.3 * (rows.y + rows.y.mean()) / 2
    assert "SCALE_MATTERS" in reasons(impact_of(rows.assign(y=rows.y + rise * (rows.time >= 21))))


@pytest.mark.parametrize("method", ["did", "sdid", "imputation"])
def test_the_lift_is_the_share_that_was_added(method):
    impact = impact_of(markets(lift=0.2), method=method, scale="proportional")
    assert covers(impact.lift, 0.2)
    assert impact.lift.ci_high - impact.lift.ci_low < 0.12
    assert impact.lift.estimate == pytest.approx(impact.estimate / impact.counterfactual_mean)


def test_an_outcome_of_either_sign_has_no_proportions():
    rows = level_panel([10] * 5).rows
    assert impact_of(rows).lift is None
    with refused("NOT_A_COUNT", "scale"):
        impact_of(rows, scale="proportional")


@pytest.mark.parametrize("method", ["did", "imputation", "sdid"])
def test_a_large_noisy_unit_is_not_judged_by_small_quiet_ones(method):
    def covered(seed):
        rows = level_panel([10], 30, seed=seed, effect=0).rows
        sizes = np.geomspace(1e4, 1e2, 31)[rows.unit]
        noise = np.random.default_rng(seed).normal(size=len(rows))
        return covers(impact_of(rows.assign(y=sizes * (1 + 0.02 * noise)), method=method), 0)

    # With the controls' noise as it is, half are covered.
    assert sum(map(covered, range(15))) >= 12
