"""Options that many commands share."""

import csv
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

FORMATS = (".csv", ".json", ".parquet")


def _check_output(path: Path | None) -> Path | None:
    """Before the work, so that none is wasted."""
    if path and path.suffix.lower() not in FORMATS:
        raise typer.BadParameter(f"the name must end in {', '.join(FORMATS)}.")
    if path and not path.parent.is_dir():
        raise typer.BadParameter(f"there is no folder {path.parent}.")
    return path


Address = Annotated[
    str | None,
    Option(
        envvar="CAUSECAST_ADDRESS",
        metavar="HOST:PORT",
        help="A running server. Without one, a private server is started.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        callback=_check_output,
        metavar="FILE",
        help="Write a .csv, .json or .parquet file.",
    ),
]
ModelName = Annotated[str, Argument(metavar="MODEL", help="A model's name, or NAME@VERSION.")]
Extrapolate = Annotated[
    bool, Option("--extrapolate", help="Give numbers even where the data has no comparable case.")
]
Text = str | None
Several = list[str] | None


def split(values: Several) -> list[str] | None:
    """`--covariates a,b --covariates c`. An item that holds a comma is quoted as in CSV."""
    if values is None:
        return None
    rows = csv.reader(values, skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]
