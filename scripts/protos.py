"""Regenerate the stubs, option tables, API reference and OpenAPI, or check them and the contract.

To add an option, see `option_tables.py`, and for a design of study `design_calls.py`.

To add an RPC:
1. Declare it in its service, with its route in `option (google.api.http)`, and with
   `option (read_only) = true` if a read-only token may call it.
2. Write its handler in `causecast_server/services/` or, if it only queues a job, mark it
   `option (job) = "KIND"`. `causecast_server/jobs/KIND.py` has the job's `run(job)`.
3. Write its method in `causecast/calls/`, and a job's result in `causecast/results/`.
4. Write its command in `causecast/cli/`. List a top-level command in `cli/__init__.py`.

To add a service, write `proto/causecast/v1/NAME.proto`, with one service. The server finds
it there, and the client's stub is `connection.NAME`. Add its `Calls` class to the bases of
`Client`.
"""

import argparse
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from functools import cache
from pathlib import Path

import design_calls
from api_reference import pages
from contract import Contract
from option_tables import HEADING, modules

ROOT = Path(__file__).parents[1]
BUF = ROOT / ".tools" / "node_modules" / ".bin" / "buf"
BASELINE = ROOT / "proto" / "baseline.binpb"
"""The contract that clients may rely on, which `buf breaking` holds every change to."""

# The googleapis wheel files this one under another name than the one every language imports.
STANDARD_IMPORT = "google/longrunning/operations.proto"
WHEEL_IMPORT = "google/longrunning/operations_proto.proto"
TYPESCRIPT_IMPORTS = (
    STANDARD_IMPORT,
    "google/rpc/status.proto",
    "google/rpc/error_details.proto",
    *(
        f"google/api/{name}.proto"
        for name in ("annotations", "client", "field_behavior", "http", "launch_stage")
    ),
)


def stage(folder: Path) -> None:
    """Copy the contract, and the Google files that it imports, into one tree."""
    shutil.copytree(ROOT / "proto", folder)
    google = Path(sysconfig.get_path("purelib"), "google")
    for source in google.glob("**/*.proto"):
        target = folder / source.relative_to(google.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
    (folder / WHEEL_IMPORT).rename(folder / STANDARD_IMPORT)


def sources(tree: Path) -> list[str]:
    return sorted(str(path.relative_to(tree)) for path in (tree / "causecast").rglob("*.proto"))


def protoc(tree: Path, *arguments: str) -> None:
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{tree}", *arguments, *sources(tree)]
    subprocess.run(command, check=True)


@cache
def described(tree: Path) -> Contract:
    protoc(tree, f"--descriptor_set_out={tree}.binpb", "--include_source_info")
    return Contract(Path(f"{tree}.binpb").read_bytes())


def every_stub(contract: Contract) -> str:
    """A class with each service's stub, under the name of the service's file."""
    services = {Path(file.name).stem: s.name for file in contract.files for s in file.service}
    lines = [HEADING, "", "import grpc", ""]
    lines += [f"from causecast.v1.{file}_pb2_grpc import {s}Stub" for file, s in services.items()]
    lines += [
        "",
        f"SERVICES = {services!r}",
        "",
        "",
        "class Stubs:",
        "    def __init__(self, channel: grpc.Channel) -> None:",
    ]
    lines += [f"        self.{file} = {s}Stub(channel)" for file, s in services.items()]
    return "\n".join(lines) + "\n"


def python(tree: Path, out: Path) -> Path:
    plugins = Path(sysconfig.get_path("scripts"))
    arguments = [f"--{kind}_out={out}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")]
    for name in ("mypy", "mypy_grpc"):
        arguments += [f"--plugin={plugins}/protoc-gen-{name}", f"--{name}_opt=quiet"]
    protoc(tree, *arguments)
    stubs = out / "causecast" / "v1"
    (stubs / "__init__.py").write_text(f"{HEADING}\n")
    (stubs / "stubs.py").write_text(every_stub(described(tree)))
    for file in described(tree).files:
        if not file.service:
            for unused in stubs.glob(f"{Path(file.name).stem}_pb2_grpc.*"):
                unused.unlink()
    # Only the wheel's own name for the module carries type annotations.
    for hints in stubs.glob("*.pyi"):
        hints.write_text(hints.read_text().replace("operations_pb2 as", "operations_proto_pb2 as"))
    return stubs


def options(tree: Path, out: Path) -> Path:
    for name, text in (("__init__.py", f"{HEADING}\n"), *modules(described(tree))):
        (out / name).write_text(text)
    return out


def calls(tree: Path, out: Path) -> Path:
    (out / "__init__.py").write_text(design_calls.module(described(tree)))
    return out


def typescript(tree: Path, out: Path) -> Path:
    plugin = ROOT / "client" / "typescript" / "node_modules" / ".bin" / "protoc-gen-es"
    options = "--es_opt=target=ts,import_extension=js"
    protoc(tree, f"--plugin={plugin}", f"--es_out={out}", options, *TYPESCRIPT_IMPORTS)
    public = [*sources(tree), *(file for file in TYPESCRIPT_IMPORTS if "/api/" not in file)]
    exports = [f'export * from "./{file.removesuffix(".proto")}_pb.js";' for file in public]
    files = {file.name: s.name for file in described(tree).files for s in file.service}
    services = sorted((files | {STANDARD_IMPORT: "Operations"}).items())
    lines = [
        "// Generated by `make protos`.",
        *(f'import {{ {s} }} from "./{f.removesuffix(".proto")}_pb.js";' for f, s in services),
        *exports,
        "export const services = {",
        *(f"  {Path(file).stem}: {service}," for file, service in services),
        "};",
    ]
    (out / "index.ts").write_text("\n".join(lines) + "\n")
    return out


def go(tree: Path, out: Path) -> Path:
    packages = dict.fromkeys(sources(tree), "causecast/v1;causecast")
    packages[STANDARD_IMPORT] = "google.golang.org/genproto/googleapis/longrunning"
    options = ",".join(f"M{file}={package}" for file, package in packages.items())
    protoc(
        tree,
        *(f"--{kind}_{x}" for kind in ("go", "go-grpc") for x in (f"out={out}", f"opt={options}")),
    )
    return out / "causecast" / "v1"


def reference(tree: Path, out: Path) -> Path:
    for name, page in pages(described(tree)):
        (out / name).write_text(page)
    return out


def http(tree: Path, out: Path) -> Path:
    """It comes last, as it reads the routes from the server, which imports the fresh stubs."""
    from openapi import document

    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    text = json.dumps(document(described(tree), version), indent=1)
    (out / "openapi.json").write_text(f"{text}\n")
    return out


GENERATED = {
    python: "client/causecast/v1",
    options: "client/causecast/transport/generated",
    calls: "client/causecast/calls/generated",
    typescript: "client/typescript/generated",
    go: "client/go/v1",
    reference: "docs/api",
    http: "server/causecast_server/http/generated",
}


def contents(folder: Path) -> dict[Path, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def buf(tree: Path, *arguments: str | Path) -> None:
    subprocess.run([BUF, *arguments, "--path", "causecast"], cwd=tree, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=["generate", "check", "baseline"])
    action = parser.parse_args().action
    with tempfile.TemporaryDirectory() as folder:
        stage(tree := Path(folder, "proto"))
        if action == "baseline":
            return buf(tree, "build", "--exclude-source-info", "--output", BASELINE)
        for generate, place in GENERATED.items():
            (out := Path(folder, generate.__name__)).mkdir()
            fresh = generate(tree, out)
            if action == "generate":
                shutil.rmtree(ROOT / place, ignore_errors=True)
                shutil.copytree(fresh, ROOT / place)
            elif contents(fresh) != contents(ROOT / place):
                sys.exit(f"{place} is stale. Run `make protos`.")
        if action == "check":
            buf(tree, "lint")
            buf(tree, "breaking", "--against", BASELINE)
    return None


if __name__ == "__main__":
    main()
