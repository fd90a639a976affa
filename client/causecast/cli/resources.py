"""The commands that list, show and delete what is stored. Each group lists by default."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

import typer
from typer import Argument, Option

from causecast.cli.effect import show_effect_model, show_study
from causecast.cli.forecasting import show_forecaster
from causecast.cli.options import Address, AsJson, ModelName, Output, Text
from causecast.cli.output import Destination, Rows, say, show_table, to_rows
from causecast.client import Client, connect
from causecast.jobs import Job
from causecast.uploads import Dataset

Name = Annotated[str, Argument(metavar="NAME")]
MOMENT = "%Y-%m-%d %H:%M:%SZ"


def _group(name: str, summary: str, read: Callable[[Client], Rows]) -> typer.Typer:
    group = typer.Typer(name=name, help=summary, rich_markup_mode=None)

    @group.command("list")
    def list_all(address: Address = None, as_json: AsJson = False, output: Output = None) -> None:
        """List them."""
        with connect(address) as client:
            rows = read(client)
        if Destination(as_json, output).deliver(rows, rows):
            show_table(rows)

    @group.callback(invoke_without_command=True)
    def default(
        context: typer.Context,
        address: Address = None,
        as_json: AsJson = False,
        output: Output = None,
    ) -> None:
        if context.invoked_subcommand is None:
            list_all(address, as_json, output)
        else:
            # An --address before the subcommand must not leave it acting on the local store.
            given = {"address": address, "as_json": as_json, "output": output}
            context.default_map = {context.invoked_subcommand: given}

    return group


def _deletion(group: typer.Typer, summary: str, delete: Callable[[Client, str], None]) -> None:
    @group.command("delete", help=summary)
    def command(name: Name, address: Address = None) -> None:
        with connect(address) as client:
            delete(client, name)
        say(f"Deleted {name}.")


def _model_rows(client: Client) -> Rows:
    return [
        {
            "name": model.name,
            "kind": model.kind,
            "version": model.version,
            "versions": " ".join(map(str, model.versions)),
            "trained": model.versions[model.version].strftime(MOMENT),
        }
        for model in client.models()
    ]


def _dataset_row(dataset: Dataset) -> dict[str, Any]:
    created = dataset.create_time.strftime(MOMENT)
    return asdict(dataset) | {"columns": len(dataset.columns), "create_time": created}


def _study_rows(client: Client) -> Rows:
    fields = ("name", "treatment", "outcome", "method", "estimand", "estimate", "ci_low", "ci_high")
    return [{field: getattr(study, field) for field in fields} for study in client.studies()]


def _job_row(job: Job[Any]) -> dict[str, Any]:
    return {
        "name": job.name,
        "kind": job.kind,
        "state": job.state,
        "progress": job.progress,
        "create_time": job.create_time.strftime(MOMENT),
        "detail": job.error.message if job.error else "" if job.done else job.stage,
    }


models = _group("models", "List, restore, export, import and delete models.", _model_rows)
datasets = _group(
    "datasets", "Upload, list and delete tables.", lambda c: list(map(_dataset_row, c.datasets()))
)
studies = _group("studies", "List, show and delete studies.", _study_rows)
jobs = _group("jobs", "List, wait for and cancel jobs.", lambda c: list(map(_job_row, c.jobs())))

_deletion(models, "Delete a model and its events, or NAME@VERSION.", Client.delete_model)
_deletion(datasets, "Delete a table.", Client.delete_dataset)
_deletion(studies, "Delete a study.", Client.delete_study)


@models.command("show")
def show_model(
    model: ModelName, address: Address = None, as_json: AsJson = False, output: Output = None
) -> None:
    """Describe a model and how it did on held-out data."""
    with connect(address) as client:
        if client.model(model).kind == "forecaster":
            show_forecaster(client.forecaster(model), Destination(as_json, output))
        else:
            show_effect_model(client.effect_model(model), Destination(as_json, output))


@models.command()
def restore(
    name: Name, version: Annotated[int, Argument(metavar="VERSION")], address: Address = None
) -> None:
    """Make another version the current one."""
    with connect(address) as client:
        model = client.restore_model(name, version)
    say(f"{model.name} now answers with version {model.version}.")


@models.command()
def export(
    model: ModelName, file: Annotated[str, Argument(metavar="FILE")], address: Address = None
) -> None:
    """Write one version, with its events, as one file."""
    with connect(address) as client:
        client.export_model(model, file)
    say(f"Wrote {file}.")


@models.command("import")
def import_model(
    file: Annotated[str, Argument(metavar="FILE")],
    name: Annotated[Text, Option(help="By default, the name that it had.")] = None,
    address: Address = None,
) -> None:
    """Add an exported model as a new version."""
    with connect(address) as client:
        model = client.import_model(file, name)
    say(f"Imported {model.name}@{model.version}.")


@datasets.command()
def upload(
    file: Annotated[str, Argument(metavar="FILE")],
    name: Annotated[Text, Option(help="Then use datasets/NAME wherever a file goes.")] = None,
    decimal: Annotated[Text, Option(help="'.' or ',', if numbers read both ways.")] = None,
    date_order: Annotated[Text, Option(help="dmy or mdy, if dates read both ways.")] = None,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Store a table."""
    with connect(address) as client:
        _show_dataset(client.upload(file, name, decimal=decimal, date_order=date_order), as_json)


@datasets.command("show")
def show_dataset(name: Name, address: Address = None, as_json: AsJson = False) -> None:
    """Give a table's size and columns."""
    with connect(address) as client:
        _show_dataset(client.dataset(name), as_json)


def _show_dataset(dataset: Dataset, as_json: bool) -> None:
    if Destination(as_json).deliver(asdict(dataset)):
        say(f"{dataset.name}: {dataset.rows:,} rows of {', '.join(dataset.columns)}")


@studies.command("show")
def show_stored_study(
    name: Name, address: Address = None, as_json: AsJson = False, output: Output = None
) -> None:
    """Print a study again."""
    with connect(address) as client:
        show_study(client.study(name), Destination(as_json, output))


@studies.command("rows")
def study_rows(
    name: Name,
    matches: Annotated[bool, Option("--matches", help="Give the matched sets instead.")] = False,
    address: Address = None,
    as_json: AsJson = False,
    output: Output = None,
) -> None:
    """Give each row's score and weight."""
    with connect(address) as client:
        study = client.study(name)
        rows = to_rows(study.matches() if matches else study.rows())
    if Destination(as_json, output).deliver(rows, rows):
        say(f"Wrote {len(rows):,} rows to {output}.") if output else show_table(rows)


@jobs.command()
def wait(name: Name, address: Address = None) -> None:
    """Follow a job until it ends."""
    with connect(address) as client:
        result = client.job(name).wait()
    for line in repr(result).splitlines():
        say(line)


@jobs.command()
def cancel(name: Name, address: Address = None) -> None:
    """Stop a job. Nothing of it is stored."""
    with connect(address) as client:
        job = client.job(name)
        job.cancel()
    say(f"{job.name}: {job.state}.")
