"""The command line. It mirrors the client, and uses nothing else."""

import gc
import os
import sys
import warnings
from importlib.metadata import packages_distributions, version
from typing import Annotated, NoReturn

import typer

from causecast.cli import (
    console,
    datasets,
    demo,
    designs,
    effect_models,
    forecasting,
    graph,
    impact,
    interventions,
    network,
    questions,
    resources,
    serve,
    studies,
    versions,
)
from causecast.cli.invocation import Command
from causecast.errors import DataWarning, Error
from causecast.wording import printable

app = typer.Typer(
    help="What a treatment did, what happens next, and what changes if you act.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMANDS: tuple[Command, ...] = (
    demo.demo,
    console.console,
    *designs.commands,
    effect_models.train_effect_model,
    effect_models.predict,
    effect_models.policy,
    effect_models.evaluate,
    forecasting.train,
    questions.forecast,
    questions.nowcast,
    questions.explain,
    questions.paths,
    questions.performance,
    interventions.what_if,
    interventions.effects,
    interventions.scenario,
    interventions.response,
    interventions.rank,
    impact.log_impact,
    forecasting.append,
    versions.retrain,
    versions.compare,
    forecasting.backtest,
    network.direction,
    serve.serve,
)
for command in _COMMANDS:
    app.command(command.__name__.replace("_", "-"), short_help=command.__doc__)(command)
for group in (
    graph.graph,
    network.network,
    datasets.datasets,
    resources.models,
    studies.studies,
    resources.jobs,
):
    app.add_typer(group, name=group.info.name)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if show_version:
        print(version(packages_distributions().get("causecast", ["causecast"])[0]))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main() -> NoReturn:
    # Commands print an answer's warnings themselves, above it.
    warnings.simplefilter("ignore", DataWarning)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    _keep_only(sys.argv[1] if sys.argv[1:] else "")
    try:
        sys.exit(app(prog_name="causecast", standalone_mode=False))
    except Error as error:
        _fail(error.message, 1)
    except typer.TyperException as error:
        _fail(error.format_message(), 2)
    except BrokenPipeError:
        os._exit(0)
    except OSError as error:
        _fail(str(error), 1)
    finally:
        gc.freeze()  # Collecting garbage on the way out would take a quarter of a quick command.


def _keep_only(name: str) -> None:
    """Typer builds every command before it runs one, which takes longer than most of them do."""
    commands = [one for one in app.registered_commands if one.name == name]
    groups = [one for one in app.registered_groups if one.name == name]
    if commands or groups:
        app.registered_commands, app.registered_groups = commands, groups


def _fail(message: str, status: int) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
