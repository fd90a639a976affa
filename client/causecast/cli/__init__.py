"""The command line. It mirrors the client, and uses nothing else."""

import gc
import os
import sys
import warnings
from importlib.metadata import packages_distributions, version
from itertools import chain
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from causecast.cli import (
    console,
    datasets,
    demo,
    designs,
    effect_models,
    forecasting,
    graph,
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

SECTIONS: dict[str, list[Command | typer.Typer]] = {
    "Start": [demo.demo, console.console, serve.serve],
    "Studies of a table": [*designs.commands],
    "Effects that vary by row": [
        effect_models.train_effect_model,
        effect_models.predict,
        effect_models.policy,
        effect_models.evaluate,
    ],
    "Forecasts": [
        forecasting.train,
        questions.forecast,
        questions.nowcast,
        questions.explain,
        questions.paths,
        forecasting.backtest,
    ],
    "What if": [
        interventions.what_if,
        interventions.effects,
        interventions.scenario,
        interventions.response,
        interventions.rank,
        interventions.log_impact,
    ],
    "Every night": [forecasting.append, questions.performance, versions.retrain, versions.compare],
    "Causal graphs": [graph.graph, network.network, network.direction],
    "What is stored": [datasets.datasets, resources.models, studies.studies, resources.jobs],
}


def _name(one: Command | typer.Typer) -> str:
    return str(one.info.name) if isinstance(one, typer.Typer) else one.__name__.replace("_", "-")


class _Sectioned(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, members in SECTIONS.items():
            with formatter.section(title):
                names = map(_name, members)
                formatter.write_dl([(name, self.commands[name].help) for name in names])


app = typer.Typer(
    cls=_Sectioned,
    help="What a treatment did, what happens next, and what changes if you act.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for member in chain(*SECTIONS.values()):
    if isinstance(member, typer.Typer):
        app.add_typer(member, name=_name(member))
    else:
        app.command(_name(member))(member)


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
