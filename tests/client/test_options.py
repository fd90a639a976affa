"""The contract, Python, the command line and the dataclasses have the same options."""

import dataclasses
import inspect
import pkgutil
from importlib import import_module
from types import SimpleNamespace
from typing import get_args

import pytest
import typer
from google.protobuf.message import Message

from causecast import Client, EffectModel, Forecaster, Graph
from causecast.cli import app
from causecast.cli.flags import SYNTAX, Flags
from causecast.transport import generated
from causecast.transport.options import CONVERTERS, UPLOADERS, RequestOptions
from causecast.v1.common_pb2 import defaults, keyword, unused
from causecast.v1.graphs_pb2 import GraphSource
from causecast_server.messages import to_options

TABLES = {
    table.request.__name__.removesuffix("Request"): table
    for module in pkgutil.iter_modules(generated.__path__, f"{generated.__name__}.")
    for table in vars(import_module(module.name)).values()
    if isinstance(table, RequestOptions)
}
TYPED = {"bool": True, "int": 77, "float": 0.77, "list of int": ["7"], "list of float": ["7"]}
TYPED |= {"map of float": ["a=7"]}
TYPED |= {form: ["a->b"] for form in ("list of Edge", "list of undirected")}
DERIVED = {"other_types", "types", "levels", "likely_id", "ignored", "decimal"}
"""Settled from the other options, or from the table."""
every_request = pytest.mark.parametrize("name", TABLES)


def leaves(message, kind=None):
    """Each option's keyword, field, message and dataclass, from the contract alone."""
    if name := message.DESCRIPTOR.GetOptions().Extensions[defaults]:
        kind = pkgutil.resolve_name(f"causecast_models.{name}")
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if isinstance(value, Message) and value.DESCRIPTOR.name not in CONVERTERS:
            yield from leaves(value, kind)
        elif field.name != "request_id":
            yield field.GetOptions().Extensions[keyword] or field.name, field, message, kind


def commands(group):
    for command in group.commands.values():
        yield from commands(command) if hasattr(command, "commands") else [command]


@every_request
def test_python_and_a_command_take_every_option_of_the_contract(name):
    table = TABLES[name]
    left_out = table.request.DESCRIPTOR.GetOptions().Extensions[unused].split()
    wanted = {leaf[0] for leaf in leaves(table.request())} - {*left_out, table.arguments[0]}
    (taken,) = {
        frozenset({*parameters, *typed.__annotations__})
        for owner in (Client, EffectModel, Forecaster, Graph)
        for _, method in inspect.getmembers(owner, inspect.isfunction)
        if "options" in (parameters := inspect.signature(method).parameters)
        for typed in get_args(parameters["options"].annotation)
        if getattr(typed, "__name__", "") == f"{name}Options"
    }
    assert wanted <= taken
    every = commands(typer.main.get_command(app))
    assert any(wanted <= {flag.name for flag in command.params} for command in every)


@every_request
def test_the_dataclasses_have_no_other_options_and_the_same_defaults(name):
    found = list(leaves(TABLES[name].request()))
    in_contract = {field.name for _, _, message, _ in found for field in message.DESCRIPTOR.fields}
    shown = {option.keyword: option.default for option in TABLES[name].options}
    for option, field, _, kind in found:
        if kind and option in shown:
            declared = {one.name: one.default for one in dataclasses.fields(kind)}
            assert set(declared) - DERIVED <= in_contract
            if declared[field.name] is not dataclasses.MISSING:
                assert shown[option] == (declared[field.name] or None), option


@every_request
def test_every_flag_reaches_its_dataclass(name):
    table = TABLES[name]
    typed = {
        one.keyword: TYPED.get(one.form, "a->b" if SYNTAX[one.form].kind is str else ["a=b"])
        for one in table.options
    }
    typed |= {one.keyword: False for one in table.options if one.default is True}
    request = table.to_request(Flags(table)(**typed), NoUploads())
    store = SimpleNamespace(datasets=SimpleNamespace(open=lambda name, _: name))
    for option, field, message, kind in leaves(request):
        if option in typed:
            assert field in dict(message.ListFields()), option
        if kind and option in typed and field.message_type is not GraphSource.DESCRIPTOR:
            (declared,) = (one for one in dataclasses.fields(kind) if one.name == field.name)
            others = {one.name: None for one in message.DESCRIPTOR.fields if one is not field}
            read = to_options(unchecked(declared, others), message, store=store, **others)
            assert getattr(read, field.name) not in (declared.default, None, (), {}), option


def unchecked(declared, others):
    """A dataclass with this field's type, and no checks to refuse a made-up value."""
    return dataclasses.make_dataclass("Unchecked", [(declared.name, declared.type), *others])


class NoUploads:
    def name(self, table):
        return table

    names = name


def test_every_form_can_be_typed():
    assert set(SYNTAX) == {*CONVERTERS, *UPLOADERS}


@pytest.mark.parametrize("by", ["a,b", ["a", "b"], ("a", "b")])
def test_regions_are_crossed_however_their_columns_are_listed(by):
    for name in ("Forecast", "Nowcast"):
        assert TABLES[name].to_request({"by": by}, NoUploads()).by == "a,b"
