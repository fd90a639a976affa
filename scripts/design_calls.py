"""Writes `causecast/calls/generated/`: the Python method and the command of each design of study.

To add a design:
1. Its statistics: a folder of `causecast_models.effects` that exports `DESIGN`.
2. Its message: a .proto with one RPC, marked with `design`, `job` and `command`, as arms.proto is.
   The RPC's comment is the method's docstring, and its first sentence the command's help. The
   result has `name`, `create_time`, `captions` and the fields of the design's dataclass.
3. Its report: for the message `FooStudy`, the class `FooStudy` in `causecast/results/foo_study.py`
   and its page in `causecast/reports/foo_study.py`. Export the class from `causecast`.
4. Run `make protos`.

An RPC marked `trains` gets its method in the same way, and keeps a command of its own.
"""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from contract import Contract
from google.longrunning.operations_proto_pb2 import operation_info
from option_tables import ANNOTATIONS, HEADING, options_of, signature, snake_case

IMPORTS = """
from collections.abc import Iterable, Mapping
from typing import Any, Unpack, overload

from causecast.arguments import Date, Names
from causecast.calls.studies import StudyCalls
from causecast.results.study_group import StudyGroup
from causecast.transport.options import RequestOptions
from causecast.transport.uploads import TableLike"""


def module(contract: Contract) -> str:
    calls = [
        _Call(contract, Path(file.name).stem, service.name, method)
        for file in contract.files
        for service in file.service
        for method in service.method
        if contract.marks(method).keys() & {"design", "trains"}
    ]
    lines = [HEADING, IMPORTS, *(line for call in calls for line in call.imports())]
    lines += ["", "COMMANDS: list[tuple[str, str, RequestOptions, str]] = ["]
    lines += [call.command() for call in calls if call.has_command]
    lines += ["]", "", "", "class DesignCalls(StudyCalls):"]
    return "\n".join([*lines, *(line for call in calls for line in call.definitions())])


class _Call:
    def __init__(self, contract: Contract, stub: str, service: str, method) -> None:
        request = contract.messages[method.input_type.rpartition(".")[2]]
        self._stub, self._rpc, self._name = stub, method.name, snake_case(method.name)
        self._command = contract.marks(method).get("command")
        self.has_command = bool(self._command)
        self._comment = contract.comments[service, method.name]
        self._result = method.options.Extensions[operation_info].response_type
        self._types = {one.keyword: ANNOTATIONS[one.form] for one in options_of(contract, request)}
        (self._table, *self._arguments), self._optional = signature(contract, request)

    def imports(self) -> Iterator[str]:
        yield f"from causecast.results.{snake_case(self._result)} import {self._result}"
        names = f"{self._name.upper()}, {self._rpc}Options"
        yield f"from causecast.transport.generated.{self._stub} import {names}"

    def command(self) -> str:
        """The help is in the imperative, where the contract's comment says "Estimates"."""
        verb, _, rest = self._comment.partition(". ")[0].rstrip(".").partition(" ")
        summary = f"{verb.removesuffix('s')} {rest}."
        return f"    ({self._command!r}, {self._name!r}, {self._name.upper()}, {summary!r}),"

    def definitions(self) -> Iterator[str]:
        if "outcomes" in self._types:
            yield f"    @overload\n{self._signature(self._result)} ...\n"
            yield f"    @overload\n{self._signature('StudyGroup', outcome='list[str]')} ...\n"
            yield self._signature("Any", outcome="str | list[str]")
        else:
            yield self._signature(self._result)
        yield textwrap.indent(textwrap.fill(f'"""{self._comment}"""', 92), " " * 8)
        yield "        return self._study(\n            " + ",\n            ".join(
            [
                f"self._connection.{self._stub}.{self._rpc}",
                self._name.upper(),
                "options",
                f"{self._table}=table",
                *(f"{name}={name}" for name in self._arguments),
            ]
        )
        yield "        )\n"

    def _signature(self, result: str, **types: str) -> str:
        parameters = ["self", "table: TableLike", "*"]
        for name in self._arguments:
            default = " | None = None" * (name in self._optional)
            parameters.append(f"{name}: {(self._types | types)[name]}{default}")
        parameters.append(f"**options: Unpack[{self._rpc}Options]")
        listed = "".join(f"        {one},\n" for one in parameters)
        return f"    def {self._name}(\n{listed}    ) -> {result}:"
