"""The commands that list, show and delete models and jobs."""

from typing import Annotated, Any

from typer import Argument, Option

from causecast.cli.effect_models import show_effect_model
from causecast.cli.forecasting import show_forecaster
from causecast.cli.groups import MOMENT, add_deletion, resource_group
from causecast.cli.invocation import ANSWER, REPORT, Invocation, command
from causecast.cli.network import show_network
from causecast.cli.options import ModelName, Name, Text
from causecast.cli.output import say
from causecast.client import Client
from causecast.exports import Rows
from causecast.transport.jobs import Job

_IF_NO_WORSE = Option("--if-no-worse", help="Promote it only if it forecasts no worse.")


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


def _jobs_wanted(
    model: Annotated[Text, Option(help="Only the jobs of this model.")] = None,
    state: Annotated[Text, Option(help="queued, running, succeeded, failed or cancelled.")] = None,
    kind: Annotated[Text, Option(help="Such as retraining or study.")] = None,
) -> None: ...


def _job_rows(client: Client, **wanted: Text) -> Rows:
    return list(map(_job_row, client.jobs(**wanted)))


def _job_row(job: Job[Any]) -> dict[str, Any]:
    return {
        "name": job.name,
        "kind": job.kind,
        "model": (job.model or "") + (f"@{job.version}" if job.version else ""),
        "state": job.state,
        "reason": job.error.reason if job.error else "",
        "progress": job.progress,
        "create_time": job.create_time.strftime(MOMENT),
        "detail": job.error.message if job.error else "" if job.done else job.stage,
    }


models = resource_group("models", "List, promote, export, import and delete models.", _model_rows)
jobs = resource_group("jobs", "List, wait for and cancel jobs.", _job_rows, _jobs_wanted)

add_deletion(models, "Delete a model and its events, or NAME@VERSION.", Client.delete_model)


@models.command("show")
@command(ANSWER, REPORT)
def show_model(run: Invocation, model: ModelName) -> None:
    """Describe a model and how it did on held-out data."""
    match run.client.model(model).kind:
        case "forecaster":
            show_forecaster(run.client.forecaster(model), run)
        case "network":
            show_network(run.client.network(model), run)
        case _:
            show_effect_model(run.client.effect_model(model), run)


@models.command()
@command()
def restore(
    run: Invocation,
    name: Name,
    version: Annotated[int, Argument(metavar="VERSION")],
    if_no_worse: Annotated[bool, _IF_NO_WORSE] = False,
) -> None:
    """Make a version current: promote it, or go back."""
    model = run.client.restore_model(name, version, if_no_worse=if_no_worse)
    say(f"{model.name} now answers with version {model.version}.")


@models.command()
@command()
def prune(
    run: Invocation,
    name: Name,
    keep: Annotated[int, Option(help="How many of the newest to keep. The current one stays too.")],
) -> None:
    """Delete old versions. The issued forecasts stay."""
    deleted = run.client.prune_model(name, keep)
    say(f"Deleted versions: {', '.join(map(str, deleted)) or 'none'}.")


@models.command()
@command()
def export(
    run: Invocation,
    model: ModelName,
    file: Annotated[str, Argument(metavar="FILE")],
) -> None:
    """Write one version, with its events, as one file."""
    run.client.export_model(model, file)
    say(f"Wrote {file}.")


@models.command("import")
@command()
def import_model(
    run: Invocation,
    file: Annotated[str, Argument(metavar="FILE")],
    name: Annotated[Text, Option(help="By default, the name that it had.")] = None,
    promote: Annotated[bool, Option(help="Or keep it as a candidate.")] = True,
) -> None:
    """Add an exported model as a new version."""
    model = run.client.import_model(file, name, promote=promote)
    say(f"Imported {model.name}@{max(model.versions)}.")


@jobs.command()
@command()
def wait(run: Invocation, name: Name) -> None:
    """Follow a job until it ends."""
    result = run.client.job(name).wait()
    for line in repr(result).splitlines():
        say(line)


@jobs.command()
@command()
def cancel(run: Invocation, name: Name) -> None:
    """Stop a job. Nothing of it is stored."""
    job = run.client.job(name)
    job.cancel()
    say(f"{job.name}: {job.state}.")
