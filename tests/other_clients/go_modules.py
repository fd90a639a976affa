"""A Go application that builds without a module proxy.

Debian's sources stand in for the libraries, but only at the versions that the client's go.mod
requires. A requirement that is missing there fails the build.
"""

import re
import shutil
from pathlib import Path

DEBIAN = Path("/usr/share/gocode/src")
INDIRECT = (
    "github.com/golang/protobuf",
    "golang.org/x/net",
    "golang.org/x/sys",
    "golang.org/x/text",
)


def go_application(folder, client):
    """The folder of a new module that requires the client, as docs/clients.md says to."""
    direct = dict(re.findall(r"^\t(\S+) (v\S+)$", (client / "go.mod").read_text(), re.MULTILINE))
    lines = ["module application", "go 1.19", "require causecast v0.0.0"]
    lines.append(f"replace causecast => {client}")
    needs = "".join(f"require {module} v0.0.1\n" for module in INDIRECT)
    for module, version in (direct | dict.fromkeys(INDIRECT, "v0.0.1")).items():
        (copy := folder / "libraries" / module).mkdir(parents=True)
        for entry in (DEBIAN / module).iterdir():
            if entry.is_dir():
                (copy / entry.name).symlink_to(entry)
            else:
                shutil.copy(entry, copy)
        (copy / "go.mod").write_text(f"module {module}\ngo 1.17\n{needs * (module in direct)}")
        lines.append(f"replace {module} {version} => {copy}")
    (application := folder / "application").mkdir()
    (application / "go.mod").write_text("\n".join(lines) + "\n")
    return application
