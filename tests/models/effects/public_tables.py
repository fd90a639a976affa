"""Public tables from the `causaldata` package. Run as a module, it records R's answers for them.

NHEFS is from Hernan and Robins, Causal Inference: What If. NSW and CPS are from LaLonde (1986), as
arranged by Dehejia and Wahba (1999). The answers in r_answers.csv are from R 4.5.3, with
MatchIt 4.7.2, Matching 4.10.15 and sandwich 3.1.3.
"""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd

ANSWERS = Path(__file__).with_name("r_answers.csv")
NSW = ("age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75")
NHEFS = ("age", "smokeintensity", "smokeyrs", "wt71")
COVARIATES = {
    "nhefs": ("sex", "race", "education", "exercise", "active", *NHEFS, *(f"{c}^2" for c in NHEFS)),
    "nsw": NSW,
    "nsw_cps": (*NSW, "age^2", "educ^2", "re74==0", "re75==0"),
}


@cache
def load(name):
    """With the treatment as `t` and the outcome as `y`."""
    import causaldata

    if name == "nhefs":
        frame = causaldata.nhefs_complete.load_pandas().data
        for column in frame.select_dtypes("category"):
            frame[column] = "level " + frame[column].astype(str)
        return frame.rename(columns={"qsmk": "t", "wt82_71": "y"})
    frame = causaldata.nsw_mixtape.load_pandas().data
    if name == "nsw_cps":
        frame = pd.concat([frame[frame.treat == 1], causaldata.cps_mixtape.load_pandas().data])
    frame = frame.rename(columns={"treat": "t", "re78": "y"})[["t", "y", *NSW]]
    return frame.astype(float).reset_index(drop=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, terms in COVARIATES.items():
            load(name).to_csv(Path(folder, f"{name}.csv"), index=False)
            Path(folder, f"{name}.terms").write_text("".join(f"I({term})\n" for term in terms))
        subprocess.run(
            ["Rscript", ANSWERS.with_suffix(".R"), folder, ANSWERS, *COVARIATES], check=True
        )
