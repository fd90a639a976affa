"""Run code with the last release's packages and benchmarks, to compare with it in the same run."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.panels import DATA

RELEASE = "9d52fa2"


def in_release(imports: str, expression: str) -> Any:
    """The value of the expression, which must be JSON."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(
            ["git", "archive", RELEASE], cwd=Path(__file__).parents[1]
        )
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        path = os.pathsep.join(str(Path(folder, part)) for part in ("client", "server", "models"))
        code = f"import json\n{imports}\nprint(json.dumps({expression}))"
        settings = os.environ | {"PYTHONPATH": path, "CAUSECAST_DATA": str(DATA.resolve())}
        output = subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=settings)
    return json.loads(output.splitlines()[-1])
