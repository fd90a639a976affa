"""Records a store as a release writes it, with that release's answers.

With the release installed: `python tests/stored/record.py tests/stored/releases/COMMIT.tar.xz`.
It uses the public client alone, so the tests put the same questions to today's code.
"""

import json
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import causecast

PLACES = ["north", "east", "süd", "west"]
DAYS = pd.date_range("2023-01-02", periods=200).strftime("%Y-%m-%d")
ROLES = {"treatment": "t", "outcome": "y", "covariates": ["x", "x^2", "z", "group"]}
DAG = "x -> z -> y <- x; group -> t -> y; x -> t; z -> visits"
EXPORTED = ("riots", "effects", "price", "choice")


def people(rows=400, seed=0):
    """A category, a yes or no, a count, and straight and curved relations."""
    random = np.random.default_rng(seed)
    x, group = random.normal(size=rows), random.choice(["a", "b", "c"], rows)
    z = np.sin(2 * x) + 0.4 * random.normal(size=rows)
    t = (random.logistic(size=rows) < 0.7 * x + 0.5 * (group == "b")).astype(int)
    y = 2 * x - z + t * (2 + x) + random.normal(size=rows)
    visits = random.poisson(np.exp(0.5 * z))
    return pd.DataFrame({"t": t, "y": y, "x": x, "z": z, "group": group, "visits": visits}).round(3)


def weather(rows=500):
    random = np.random.default_rng(1)
    rain = random.random(rows) < 0.3
    wet = random.random(rows) < 0.1 + 0.8 * rain
    slip = random.random(rows) < 0.05 + 0.4 * wet
    return pd.DataFrame({"rain": rain, "wet": wet, "slip": slip}).replace(
        {True: "yes", False: "no"}
    )


def events():
    """Patrols halve the next day's riots, and the north's riots treble for the last ten days."""
    random = np.random.default_rng(2)
    patrols = random.random((len(DAYS), len(PLACES))) < 0.3
    rates = np.array([2.0, 0.8, 0.4, 0.2]) * (1 - 0.5 * np.roll(patrols, 1, axis=0))
    rates[-10:, 0] *= 3
    counts = {"riot": random.poisson(rates), "patrol": patrols.astype(int)}
    rows = [
        (DAYS[day], PLACES[place], kind, count[day, place])
        for kind, count in counts.items()
        for day, place in np.argwhere(count)
    ]
    return pd.DataFrame(rows, columns=["date", "location", "event_type", "count"])


def batch(first, last):
    return events().query("@DAYS[@first] <= date <= @DAYS[@last]")


def fill(cc):
    cc.upload(people(), "people")
    cc.upload(weather(), "weather")
    cc.estimate_effect("datasets/people", checks=["e_value"], by="group", **ROLES)
    cc.estimate_effect("datasets/people", method="aipw", estimand="ate", **ROLES)
    for table in (people(300, seed=5), "datasets/people"):
        cc.train_effect_model(table, name="effects", **ROLES)

    cc.learn_graph("datasets/weather", name="weather", bootstrap=5, required=["rain -> wet"])
    cc.learn_graph("datasets/people", name="learned", columns=["x", "z", "y"])
    cc.import_graph(DAG, "fitted").fit("datasets/people")
    cc.import_graph("u -> t -> y <- u; x -> t", "hidden", hidden=["u"])
    cc.train_network("datasets/people", target="y", name="price", graph=DAG, signs={"x": "+"})
    cc.train_network("datasets/people", target="t", name="choice", columns=["t", "x", "group"])

    model = cc.train_forecaster(
        batch(0, 179),
        outcome="riot",
        name="riots",
        horizon=2,
        edges=pd.DataFrame({"source": PLACES[:-1], "target": PLACES[1:]}),
        covariates=[
            pd.DataFrame({"location": PLACES, "population": [90, 40, 20, 10]}),
            pd.DataFrame({"date": DAYS[::30], "holiday": 1}),
        ],
        known_ahead="holiday",
    )
    model.append(batch(180, 189), "first")
    model.retrain().append(batch(190, 199), "second")


def ask_model(cc, kind, name):
    rows = people(6, seed=9)
    if kind == "effects":
        model = cc.effect_model(name)
        return {"predict": model.predict(rows), "groups": model.groups, "uplift": model.uplift}
    if kind == "riots":
        model = cc.forecaster(name)
        return {
            "forecast": model.forecast(DAYS[185], "2023-07-22"),
            "history": model.history(30, PLACES),
            "what_if": model.what_if("patrol"),
            "scenario": model.scenario({"patrol": PLACES[:2]}),
            "rank": model.rank("patrol", k=2),
            "effects": model.effects(),
            "validation": model.validation,
        }
    network = cc.network(name)
    answers = {"predict": network.predict(rows), "strengths": network.strengths}
    return answers | ({"what_if": network.what_if(rows, {"z": 0.5})} if kind == "price" else {})


def ask(cc):
    """Every answer, by `subject/question`."""
    fitted, row = cc.graph("fitted"), people(1, seed=9).iloc[0].to_dict()
    scalars = ["method", "estimand", "estimate", "std_error", "ci_low", "ci_high", "e_value"]
    studies = sorted(cc.studies(), key=lambda study: study.method)
    subjects = {
        name: ask_model(cc, name.partition("@")[0], name)
        for name in (*EXPORTED, "riots@1", "effects@1")
    }
    subjects["datasets"] = {
        name: cc.describe(f"datasets/{name}")[["name", "type", "missing", "distinct"]]
        for name in ("people", "weather")
    }
    subjects["studies"] = {
        "estimates": pd.DataFrame([study.to_dict() for study in studies])[scalars],
        "balance": studies[0].balance,
        "subgroups": studies[1].subgroups,
        "rows": studies[0].rows().head(20),
        "matches": studies[1].matches().head(20),
    }
    subjects["graphs"] = {graph.name: graph.edges for graph in cc.graphs()} | {
        "exact": cc.graph("weather").query("slip", do={"rain": "yes"}),
        "number": fitted.query("y", do={"z": 0.5}),
        "count": fitted.query("visits", do={"x": 0.5}),
        "category": fitted.query("t", given={"group": "b"}),
        "counterfactual": fitted.counterfactual(row, do={"z": 0.5}, targets="y"),
    }
    return {
        f"{subject}/{question}": as_columns(frame)
        for subject, answers in subjects.items()
        for question, frame in answers.items()
    }


def as_columns(frame):
    table = json.loads(frame.to_json(orient="split", date_format="iso", double_precision=15))
    return {name: [row[at] for row in table["data"]] for at, name in enumerate(table["columns"])}


def main():
    warnings.simplefilter("ignore", causecast.DataWarning)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        with causecast.connect(home=folder / "home") as cc:
            fill(cc)
            (folder / "answers.json").write_text(json.dumps(ask(cc)))
            for name in EXPORTED:
                cc.export_model(name, folder / f"{name}.causecast")
        with tarfile.open(sys.argv[1], "w:xz") as archive:
            archive.add(folder, ".")


if __name__ == "__main__":
    main()
