"""What a price and a flyer do to a week's sales of orange juice, beside plain regressions."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

from benchmarks.panels import DATA, read_frames
from benchmarks.stage_one import fit_stage_one
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.scenarios import Intervention, scenario

KINDS = {"price": "amount", "deal": "occurs", "flyer": "occurs"}
TERMS = "np.log(price) + deal + flyer + C(location) + C(date.dt.month)"


def regressions(rows: pd.DataFrame) -> None:
    """Errors are clustered by week, since the stores mostly move their prices together."""
    for name, model in {
        "Least squares of the log": smf.ols(f"np.log(units) ~ {TERMS}", rows),
        "Poisson": smf.glm(f"units ~ {TERMS}", rows, family=sm.families.Poisson()),
    }.items():
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": rows.date.factorize()[0]})
        table = pd.concat([fit.params, fit.conf_int()], axis=1)
        price, flyer = table.loc["np.log(price)"], np.exp(table.loc["flyer"])
        print(f"{name}, with store and month effects: {shown(*price)}; flyer {shown(*flyer)}")


def shown(estimate: float, low: float, high: float) -> str:
    return f"{estimate:.2f} ({low:.2f} to {high:.2f})"


def main() -> None:
    rows = pd.read_csv(DATA / "events" / "orange_juice" / "events.csv.gz", parse_dates=["date"])
    rows["flyer"] = (rows.pop("feat") > 0).astype(int)
    regressions(rows)

    options = ForecasterOptions("units", KINDS, timing=dict.fromkeys(KINDS, "immediate"))
    live = fit_stage_one(*read_frames(rows, None, outcome="units", treatments=KINDS), options)
    at_once = {one.treatment: one for one in live.model.summaries if one.lead == 0}
    price, flyer = at_once["price"], at_once["flyer"]
    elasticity = shown(price.elasticity, price.elasticity_low, price.elasticity_high)
    ratio = shown(flyer.rate_ratio, flyer.rate_ratio_low, flyer.rate_ratio_high)
    print(f"causecast: {elasticity}; flyer {ratio}")
    for name, amount in (("price", {"percent": -10}), ("flyer", {})):
        plan = scenario(live, [Intervention(name, one, **amount) for one in live.task.places])
        week = plan.path.iloc[0]
        change = shown(week.count_change, week.count_low, week.count_high)
        print(f"{name} {amount} in every store, in its own week: {change} on {week.count0:.0f}")


if __name__ == "__main__":
    main()
