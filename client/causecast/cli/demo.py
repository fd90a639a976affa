"""`causecast demo`: the whole main job, on a simulated city whose true effects are known."""

import csv
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Annotated

from typer import BadParameter, Option

from causecast.cli.output import say, show_table, show_warnings
from causecast.client import Client, connect
from causecast.transport.local import server_command
from causecast.transport.records import to_rows

FILES = ("events.csv", "edges.csv", "locations.csv", "training.csv", "loans.csv", "shops.csv")


def demo(
    save: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Keep the simulated files here, to try commands on."),
    ] = None,
) -> None:
    """Simulate a city, train on it, and compare the answers with the truth."""
    if save and (taken := [name for name in FILES if (save / name).exists()]):
        raise BadParameter(f"{save / taken[0]} exists already.", param_hint="--save")
    with tempfile.TemporaryDirectory(prefix="causecast-demo-") as scratch:
        folder = Path(scratch)
        say("Simulating a city, and training on its event log. This takes up to a minute.")
        subprocess.run([*server_command("causecast_server.demo_data"), folder], check=True)
        if save:
            save.mkdir(parents=True, exist_ok=True)
            for name in FILES:
                shutil.copy(folder / name, save)
        # The model and the study are kept apart from the user's own.
        home = save / "home" if save else Path(tempfile.mkdtemp(prefix="causecast-city-"))
        with connect(home=home) as client:
            _show_forecaster(client, folder)
            _show_study(client, folder)
    _heading("To see this city in the console, and ask your own what-ifs")
    program = (
        "causecast"
        if shutil.which("causecast")
        else str(Path(sys.executable).with_name("causecast"))
    )
    print(shlex.join([program, "console", "--home", str(home)]))


def _show_forecaster(client: Client, folder: Path) -> None:
    truth = {row["treatment"]: float(row["effect"]) for row in _read(folder / "true_effects.csv")}
    model = client.train_forecaster(
        folder / "events.csv",
        outcome="unrest",
        name="city",
        horizon=7,
        treatments=list(truth),
        edges=folder / "edges.csv",
        locations=folder / "locations.csv",
    )
    riskiest = model.forecast().query("lead == 1").nlargest(5, "probability")
    _heading("Tomorrow's riskiest places")
    show_table(to_rows(riskiest), ["date", "location", "probability", "expected_count"])

    effects = model.effects().query("lead == 1").rename(columns={"ate": "estimated"})
    effects["true"] = effects.treatment.map(truth)
    _heading("What each treatment does to the next day's chance of unrest")
    show_warnings(effects.attrs["warnings"])
    show_table(to_rows(effects), ["treatment", "naive", "estimated", "ci_low", "ci_high", "true"])
    say("The naive figure compares days with and without, and the city acts when trouble is near.")

    _heading("Where three dialogues tomorrow would help most")
    ranking = to_rows(model.rank("dialogue", 3))
    show_table(ranking, ["location", "effect", "ci_low", "ci_high", "spillover", "change"])

    plan = _read(folder / "true_plan.csv")
    places = plan[0]["places"].split()
    total = model.scenario({"dialogue": places}, periods=14, leads=21).attrs["total"]
    _heading(f"Two weeks of dialogue in {len(places)} districts: the change in events over three")
    limits = {"ci_low": total["count_low"], "ci_high": total["count_high"]}
    show_table(
        [{"estimated": total["count_change"], **limits, "true": float(plan[0]["change"])}], places=1
    )


def _show_study(client: Client, folder: Path) -> None:
    study = client.estimate_effect(
        folder / "training.csv",
        treatment="course",
        outcome="earnings",
        covariates=["age", "educ", "region", "earned", "earned==0"],
    )
    true = fmean(
        float(r["true_effect"]) for r in _read(folder / "training.csv") if r["course"] == "1"
    )
    _heading("A matching study: what a training course did for the earnings of those who took it")
    show_warnings(study.warnings)
    interval = {"ci_low": study.ci_low, "ci_high": study.ci_high}
    show_table([{"naive": study.naive, "estimated": study.estimate, **interval, "true": true}])
    say()
    show_table(study.to_dict()["balance"], ["covariate", "smd_before", "smd_after"])


def _heading(text: str) -> None:
    say()
    say(text, "bold")


def _read(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))
