"""Records a store as a release writes it, with that release's answers.

With the release installed: `python tests/stored/record.py tests/stored/releases/COMMIT.tar.xz`.
It uses the public client alone, so the tests put the same questions to today's code. It also
records the release's answers from each earlier release's store, which show what it corrected.
"""

import json
import sqlite3
import sys
import tarfile
import tempfile
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import causecast

PLACES = ["north", "east", "süd", "west"]
DAYS = pd.date_range("2023-01-02", periods=200).strftime("%Y-%m-%d")
ROLES = {"treatment": "t", "outcome": "y", "covariates": ["x", "x^2", "z", "group"]}
DAG = "x -> z -> y <- x; group -> t -> y; x -> t; z -> visits"
WEEKS = pd.date_range("2021-01-04", periods=130, freq="7D").strftime("%Y-%m-%d")
TOWNS = [f"town {number}" for number in range(6)]
EXPORTED = ("riots", "effects", "price", "choice", "visits")
SUBJECTS = ("datasets", "studies", "graphs", *EXPORTED, "attacks", "calls", "riots@1", "effects@1")
RELEASES = Path(__file__).with_name("releases")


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


def long_table(dates, places, **counts):
    """From arrays [date, place], with a row for each cell."""
    cells = {"date": np.repeat(dates, len(places)), "location": np.tile(places, len(dates))}
    return pd.concat(
        pd.DataFrame(cells | {"event_type": kind, "count": count.ravel() * 1})
        for kind, count in counts.items()
    )


def attacks():
    """Rare events that feed on each other. Raids provoke them, and curfews come in spells."""
    random = np.random.default_rng(3)
    shape = len(DAYS), len(TOWNS)
    raids, counts, curfews = random.random(shape) < 0.25, np.zeros(shape, int), np.zeros(shape)
    spells = []
    for town, start in zip(np.tile(range(6), 3), range(8, 188, 10), strict=True):
        curfews[start : start + 9, town] = 1
        spells.append(("curfew", TOWNS[town], DAYS[start], DAYS[start + 8]))
    for day in range(1, len(DAYS)):
        rates = np.linspace(0.05, 0.25, 6) + 0.3 * counts[day - 1]
        counts[day] = random.poisson(rates * (1 + raids[day - 1]) * (1 - 0.6 * curfews[day - 1]))
    rows = long_table(DAYS, TOWNS, attack=counts, raid=raids).query("count > 0")
    return rows, pd.DataFrame(spells, columns=["treatment", "location", "start", "end"])


def visits():
    """Busy weekly counts, in waves, with a cold season, holidays, campaigns and one late report."""
    random = np.random.default_rng(4)
    week = np.arange(len(WEEKS) + 4)
    cold = np.cos(2 * np.pi * week / 52) + 0.3 * random.normal(size=len(week))
    is_holiday = random.random(len(week)) < 0.15
    campaigns = random.random((len(week), len(TOWNS))) < 0.3
    waves = np.sin(week[:, None] / 5 + np.arange(6) / 2) * 0.5 + 0.004 * week[:, None]
    log_rates = waves + (0.3 * np.roll(cold, 1) - 0.4 * is_holiday)[:, None]
    log_rates -= 0.2 * np.roll(campaigns, 1, axis=0)
    counts = random.negative_binomial(40, 40 / (40 + np.geomspace(8, 900, 6) * np.exp(log_rates)))
    counts = counts.astype(float)[: len(WEEKS)]
    counts[[60, 126], 4] = np.nan
    dates = pd.date_range(WEEKS[0], periods=len(week), freq="7D").strftime("%Y-%m-%d")
    return (
        long_table(WEEKS, TOWNS, visit=counts, campaign=campaigns[: len(WEEKS)]),
        pd.DataFrame({"date": WEEKS, "cold": cold[: len(WEEKS)].round(2)}),
        pd.DataFrame({"date": dates, "holiday": is_holiday * 1}),
    )


def calls():
    """A raw log: an id, a time and coordinates for each event."""
    random = np.random.default_rng(5)
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.sort(random.random(900)) * 40, "D")
    return pd.DataFrame(
        {
            "id": [f"call-{number}" for number in range(900)],
            "date": times.strftime("%Y-%m-%dT%H:%MZ"),
            "lat": (6.1 + 0.9 * random.random(900) ** 2).round(3),
            "lon": (3.1 + 0.8 * random.random(900)).round(3),
        }
    )


def shops():
    random = np.random.default_rng(6)
    shop, month = np.indices((14, 12)).reshape(2, -1)
    is_open_late = (shop < 5) & (month >= 6 + shop % 2 * 2)
    sales = 40 + shop + month + 4 * is_open_late + random.normal(size=len(shop))
    return pd.DataFrame({"shop": shop, "month": month, "late": is_open_late * 1, "sales": sales})


def fill_studies(cc):
    """One of each design. The first two are those that every release has recorded."""
    cc.estimate_effect(
        "datasets/people", method="matching", checks=["e_value"], by="group", **ROLES
    )
    cc.estimate_effect("datasets/people", method="aipw", estimand="ate", **ROLES)
    table, random = people(), np.random.default_rng(7)
    table["offer"] = np.where(random.random(len(table)) < 0.7, table.t, 1 - table.t)
    table["months"] = random.exponential(10 + 5 * table.t).round(1) + 0.1
    table["relapsed"] = (random.random(len(table)) < 0.7) * 1
    given = {"outcome": "y", "covariates": ["x"], "labels": {"y": "pay"}, "units": {"y": "€"}}
    cc.estimate_effect(table, treatment="t", outcome="relapsed", randomized=True)
    cc.estimate_effect(table, treatment="t", outcome=["y", "z"], covariates=["x"], method="ipw")
    cc.estimate_arms(table, treatment="group", control="a", **given)
    cc.estimate_dose_response(table, treatment="z", doses=[-0.5, 0, 0.5], **given)
    cc.estimate_with_instrument(table, treatment="t", instruments=["offer"], **given)
    cc.estimate_survival(
        table, treatment="t", time="months", event="relapsed", horizon=8, covariates=["x"]
    )
    panel = {"unit": "shop", "time": "month", "treatment": "late", "outcome": "sales"}
    cc.estimate_impact(shops(), method="did", **panel)
    cc.estimate_impact(shops().query("shop == 0 or shop > 4"), method="synthetic", **panel)


def fill_forecasters(cc):
    """Each ends with a chain of appends. Forecasts asked between them are stored as issued."""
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

    towns = pd.DataFrame({"location": TOWNS, "lat": np.arange(6) // 2, "lon": np.arange(6) % 2})
    towns = towns.assign(population=np.arange(1, 7) * 1000, region=["coast", "hills"] * 3)
    rows, spells = attacks()
    model = cc.train_forecaster(
        rows[rows.date <= DAYS[195]],
        outcome="attack",
        name="attacks",
        horizon=3,
        locations=towns,
        interventions=spells,
        observed_until=DAYS[195],
        knowledge="raid -> attack <- curfew",
        causality_maps=True,
    )
    for day in DAYS[196:]:
        model.forecast()
        today = rows[rows.date == day]
        model.append(today if len(today) else None, day, observed_until=day)
    spell = {"treatment": ["curfew"], "location": TOWNS[0], "start": DAYS[198], "end": None}
    model.append(batch_id="spell", interventions=pd.DataFrame(spell))
    model.impact("curfew")

    rows, cold, holidays = visits()
    model = cc.train_forecaster(
        rows[rows.date <= WEEKS[123]],
        outcome="visit",
        name="visits",
        horizon=4,
        threshold=50,
        locations=towns,
        covariates=[cold[:124], holidays],
        known_ahead="holiday",
    )
    for week in WEEKS[124:]:
        model.forecast()
        model.append(rows[rows.date == week], week, covariates=cold[cold.date == week])
    revised = rows[rows.date == WEEKS[128]].eval("count = count + (event_type == 'visit') * 3")
    model.append(revised, "revision", replace=WEEKS[128])

    model = cc.train_forecaster(
        calls()[:850],
        outcome="event",
        name="calls",
        horizon=2,
        period="6h",
        timezone="Africa/Lagos",
        grid="0.5deg",
        id_column="id",
    )
    model.append(calls()[840:880], "overlapping")
    model.append(calls()[870:], "overlapping again")


def fill(cc):
    cc.upload(people(), "people")
    cc.upload(weather(), "weather")
    fill_studies(cc)
    for table in (people(300, seed=5), "datasets/people"):
        cc.train_effect_model(table, name="effects", **ROLES)

    cc.learn_graph("datasets/weather", name="weather", bootstrap=5, required=["rain -> wet"])
    cc.learn_graph("datasets/people", name="learned", columns=["x", "z", "y"])
    cc.import_graph(DAG, "fitted").fit("datasets/people")
    cc.import_graph("u -> t -> y <- u; x -> t", "hidden", hidden=["u"])
    cc.train_network("datasets/people", target="y", name="price", graph=DAG, signs={"x": "+"})
    cc.train_network("datasets/people", target="t", name="choice", columns=["t", "x", "group"])
    fill_forecasters(cc)


def of_any_forecaster(model):
    place = model.locations[0]
    return {
        "next": lambda: model.forecast(quantiles=[0.025, 0.25, 0.5, 0.9]),
        "total": lambda: model.forecast(by="all"),
        "window": lambda: model.forecast(window=2),
        "explain": lambda: model.explain(place),
        "explain_later": lambda: model.explain(model.locations[-1], lead=2),
        "paths": lambda: model.paths(5, place),
        "history": lambda: model.history(30, model.locations),
        "validation": lambda: model.validation,
    }


def of_treatment(model, treatment):
    places, goal = model.locations[:2], "increase" if treatment == "raid" else "reduce"

    def plan(**options):
        return model.scenario({treatment: places}, periods=3, leads=5, **options)

    return {
        "effects": model.effects,
        "what_if": lambda: model.what_if(treatment),
        "scenario": lambda: model.scenario({treatment: places}),
        "plan": plan,
        "plan_total": lambda: pd.DataFrame([plan(versus="usual").attrs["total"]]),
        "rank": lambda: model.rank(treatment, k=2, goal=goal),
        "rank_all": lambda: model.rank(treatment, k=4, periods=2, leads=4, goal=goal),
    }


def of_forecaster(model):
    questions = of_any_forecaster(model)
    if model.outcome == "riot":
        return (
            questions
            | of_treatment(model, "patrol")
            | {
                "forecast": lambda: model.forecast(DAYS[185], "2023-07-22"),
                "history": lambda: model.history(30, PLACES),
                "scenario": lambda: model.scenario({"patrol": PLACES[:2]}),
            }
        )
    if model.outcome == "event":
        return questions
    treatment, since = (
        ("raid", DAYS[190]) if model.outcome == "attack" else ("campaign", WEEKS[118])
    )
    questions |= of_treatment(model, treatment) | {
        "forecast": lambda: model.forecast(since),
        "regions": lambda: model.forecast(by="region"),
        "performance": lambda: model.performance().query("model != 'seasonal'"),
    }
    if model.outcome == "attack":
        questions["spell"] = lambda: model.scenario({"curfew": TOWNS[3]}, periods=4, leads=6)
        questions["attention"] = lambda: model.attention
    return questions


def of_model(cc, kind, name):
    rows = people(6, seed=9)
    if kind == "effects":
        model = cc.effect_model(name)
        return {
            "predict": lambda: model.predict(rows),
            "groups": lambda: model.groups,
            "uplift": lambda: model.uplift,
            "drivers": lambda: model.drivers,
            "policy": lambda: pd.DataFrame([model.policy(cost=2).to_dict()])[["share", "value"]],
        }
    if kind not in ("price", "choice"):
        return of_forecaster(cc.forecaster(name))
    network = cc.network(name)
    questions = {"predict": lambda: network.predict(rows), "strengths": lambda: network.strengths}
    if kind == "price":
        questions["what_if"] = lambda: network.what_if(rows, {"z": 0.5})
    return questions


def of_studies(cc):
    studies = cc.studies()
    by_method = {
        study.method: study
        for study in studies
        if type(study).__name__ == "Study" and study.outcome == "y"
    }
    weighted, matched = by_method["aipw"], by_method["matching"]
    scalars = ["method", "estimand", "estimate", "std_error", "ci_low", "ci_high", "e_value"]
    return {
        "estimates": lambda: pd.DataFrame([weighted.to_dict(), matched.to_dict()])[scalars],
        "balance": lambda: weighted.balance,
        "subgroups": lambda: matched.subgroups,
        "rows": lambda: weighted.rows().head(20),
        "matches": lambda: matched.matches().head(20),
    } | {
        study.name.removeprefix("studies/"): lambda study=study: every_field(study.to_dict())
        for study in studies
    }


def every_field(record):
    """One row, with a column for each value, however deep it lies."""

    def leaves(value, path):
        if not isinstance(value, dict | list):
            return {path: value}
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {
            name: leaf for key, one in items for name, leaf in leaves(one, f"{path}.{key}").items()
        }

    return pd.DataFrame([leaves(record, "")])


def of_graphs(cc):
    fitted, row = cc.graph("fitted"), people(1, seed=9).iloc[0].to_dict()
    return {graph.name: lambda graph=graph: graph.edges for graph in cc.graphs()} | {
        "exact": lambda: cc.graph("weather").query("slip", do={"rain": "yes"}),
        "number": lambda: fitted.query("y", do={"z": 0.5}),
        "count": lambda: fitted.query("visits", do={"x": 0.5}),
        "category": lambda: fitted.query("t", given={"group": "b"}),
        "counterfactual": lambda: fitted.counterfactual(row, do={"z": 0.5}, targets="y"),
    }


def of_datasets(cc):
    shown = ["name", "type", "missing", "distinct"]
    return {
        name: lambda name=name: cc.describe(f"datasets/{name}")[shown]
        for name in ("people", "weather")
    }


def questions(cc, subject):
    """By name, the functions that ask them."""
    others = {"datasets": of_datasets, "studies": of_studies, "graphs": of_graphs}
    if subject in others:
        return others[subject](cc)
    return of_model(cc, subject.partition("@")[0], subject)


def ask(cc, subjects):
    """Every answer, by `subject/question`. A model may be too old for some questions."""
    answers = {}
    for subject in subjects:
        for name, question in questions(cc, subject).items():
            try:
                answers[f"{subject}/{name}"] = as_columns(question())
            except causecast.Error as error:
                if error.reason != "RETRAIN_NEEDED":
                    raise
    return answers


def as_columns(frame):
    table = json.loads(frame.to_json(orient="split", date_format="iso", double_precision=15))
    return {name: [row[at] for row in table["data"]] for at, name in enumerate(table["columns"])}


def unpack(release, folder):
    with tarfile.open(release) as archive:
        archive.extractall(folder, filter="data")
    # A study's rows are kept for a week, which the recording has outlived.
    with closing(sqlite3.connect(folder / "home" / "causecast.db")) as database, database:
        database.execute("UPDATE study_rows SET expires = 1e12")


def main():
    warnings.simplefilter("ignore", causecast.DataWarning)
    target = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "recording")
        with causecast.connect(home=folder / "home") as cc:
            fill(cc)
            (folder / "answers.json").write_text(json.dumps(ask(cc, SUBJECTS)))
            for name in EXPORTED:
                cc.export_model(name, folder / f"{name}.causecast")
        for earlier in RELEASES.glob("*.tar.xz"):
            if earlier.name != target.name:
                unpack(earlier, old := Path(temporary, earlier.name))
                with causecast.connect(home=old / "home") as cc:
                    answers = ask(cc, ["riots", "riots@1"])
                name = earlier.name.partition(".")[0]
                (folder / f"answers-from-{name}.json").write_text(json.dumps(answers))
        (folder / "home" / "reserve").unlink()  # Random bytes, which a server writes afresh.
        with tarfile.open(target, "w:xz", preset=9) as archive:
            archive.add(folder, ".")


if __name__ == "__main__":
    main()
