import json
import re

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def reference(data):
    """R's answers for a table, the table, and its specification in our terms."""
    answers = json.loads((data / "effects" / "reference.json").read_text())

    def load(name):
        entry = answers[name]
        options = {
            "treatment": entry["treatment"],
            "outcome": entry["outcome"],
            "covariates": tuple(
                re.sub(r"^\w+\((.*)\)$", r"\1", t) for t in entry["terms"].split(" + ")
            ),
            "categorical": tuple(re.findall(r"factor\((\w+)\)", entry["terms"])),
        }
        return entry, pd.read_csv(data / "effects" / entry["file"]), options

    return load
