"""German salmonella, replayed week by week as it was reported, against the final counts."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from benchmarks.panels import DATA
from causecast_models.forecasting.data.batches import Batch
from causecast_models.forecasting.data.events import EventColumns
from causecast_models.forecasting.data.sources import Sources
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.nowcasts import nowcast_rows
from causecast_models.forecasting.train import train_forecaster
from causecast_models.tables import Table

OUTCOME, TEST_FROM, HORIZON, LONGEST_DELAY = "salmonella", "2014-06-01", 4, 10


def replay(rows: pd.DataFrame, reported_column: str) -> Iterator[pd.DataFrame]:
    """Each week's forecasts and nowcasts. A nowcast's lead is 0 or less."""
    sent = rows if reported_column else rows.drop(columns="reported")
    columns = EventColumns(reported=reported_column)
    log, graph = Sources(
        Table(pa.table(sent[rows.reported < TEST_FROM].to_dict("list"))), columns=columns
    ).read()
    model = train_forecaster(log, graph, ForecasterOptions(OUTCOME, horizon=HORIZON))
    live = None
    for _, batch in sent[rows.reported >= TEST_FROM].groupby(rows.reported):
        log = Batch(Table(pa.table(batch.to_dict("list")))).apply(log, log.places).log
        live = LiveForecaster(model, log, live)
        yield live.forecast()
        recent = nowcast_rows(live)
        yield recent.assign(lead=range(1 - len(recent), 1))[-3:]


def main() -> None:
    rows = pd.read_csv(DATA / "events" / OUTCOME / "events.csv.gz")
    final = rows.groupby("date")["count"].sum()[:-LONGEST_DELAY].rename("final")
    for name, column in (("reported_column", "reported"), ("appends alone", "")):
        found = pd.concat(replay(rows, column)).join(final, "date", how="inner")
        scores = {
            "ratio": found.expected_count / found.final,
            "error": abs(found.q50 / found.final - 1),
            "coverage": found.final.between(found.q5, found.q95),
        }
        table = pd.DataFrame(scores).groupby(found.lead.to_numpy()).mean().rename_axis("lead")
        print(f"Delays from {name}", table.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
