"""The CDC's FluSight seasons of 2023-24 and 2024-25, replayed on the data as it was published.

A forecaster is trained on each week's vintage. Its weighted interval score is summed over the
tasks that the hub's ensemble answered, and divided by the ensemble's.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.panels import DATA, read_frames
from causecast_models.forecasting.nn.chronos import use_chronos
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.scores import pinball
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.train import train_forecaster

FOLDER = DATA / "events" / "flusight"
LEVELS = [0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99]
ENSEMBLE = "FluSight-ensemble"


def forecasters() -> Iterator[tuple[str, LiveForecaster]]:
    vintages = pd.read_csv(FOLDER / "vintages.csv.gz")
    for date in pd.read_csv(FOLDER / "hub_wis.csv.gz").reference_date.unique():
        known = vintages[vintages.reference_date <= date]
        known = known.drop_duplicates(["date", "location"], keep="last")
        events = known.drop(columns="reference_date").assign(event_type="flu")
        log, graph = read_frames(events, None)
        yield (
            date,
            LiveForecaster(train_forecaster(log, graph, ForecasterOptions("flu", horizon=4)), log),
        )


def scored(date: str, live: LiveForecaster) -> pd.DataFrame:
    truth = pd.read_csv(FOLDER / "truth.csv.gz")
    rows = live.forecast(quantiles=LEVELS).merge(truth, on=["date", "location"])
    quantiles, counts = rows.filter(regex=r"^q\d").to_numpy(), rows["count"].to_numpy()
    return pd.DataFrame(
        {
            "reference_date": date,
            "location": rows.location,
            "horizon": (pd.to_datetime(rows.date) - pd.Timestamp(date)).dt.days // 7,
            "causecast": 2 * pinball(quantiles, counts, LEVELS),
            "covered": rows["count"].between(rows.q5, rows.q95),
        }
    )


def summary(ours: pd.DataFrame) -> pd.DataFrame:
    hub = pd.read_csv(FOLDER / "hub_wis.csv.gz").dropna(subset=ENSEMBLE)
    tasks = hub.merge(ours.dropna(), on=["reference_date", "location", "horizon"])
    seasons = dict(
        list(tasks.groupby(np.where(tasks.reference_date < "2024-08", "2023-24", "2024-25")))
    )
    teams = ["causecast", *hub.columns[3:].drop(ENSEMBLE)]
    return pd.DataFrame(
        {
            name: {
                team: rows[team].sum() / rows[ENSEMBLE][rows[team].notna()].sum() for team in teams
            }
            | {"90% coverage": rows.covered.mean(), "tasks": len(rows)}
            for name, rows in (seasons | {"both": tasks}).items()
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--member", help="also score with Chronos-2, such as amazon/chronos-2")
    sources = dict.fromkeys(["", parser.parse_args().member or ""])
    rows: dict[str, list[pd.DataFrame]] = {source: [] for source in sources}
    for date, live in forecasters():
        for source in sources:
            use_chronos(source)
            rows[source].append(scored(date, LiveForecaster(live.model, live.log)))
        use_chronos("")
    for source, parts in rows.items():
        print(source or "The default", summary(pd.concat(parts)).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
