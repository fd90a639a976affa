"""Long plans, single periods, elasticities and budgets, against the truth of small worlds."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pandas as pd

from benchmarks.plans import cases, families

QUESTIONS = {
    "plans": (cases.long_plans, (*families.ON_OFF, *families.AMOUNTS)),
    "one_period": (cases.one_period, families.ON_OFF),
    "elasticity": (cases.elasticity, (families.prices,)),
    "budgets": (cases.budgets, families.BUDGETS),
}
WORLDS = {"prices": 12} | {family.__name__: 4 for family in families.BUDGETS}
"""Other families have two, since each of their worlds gives eight plans."""


def measure(family: str, seed: int, questions: list[str]) -> list[cases.Row]:
    started, world = time.process_time(), families.world(family, seed)
    live = cases.fit(world)
    trained = time.process_time()
    rows = [
        {"question": question, "family": family, "seed": seed, "scale": "count"} | row
        for question in questions
        for row in QUESTIONS[question][0](world, live)
    ]
    spent = f"{trained - started:.1f} s to train, {time.process_time() - trained:.1f} s to ask"
    print(f"{family} {seed}: {spent}", flush=True)
    return rows


def show(rows: pd.DataFrame) -> None:
    for question, asked in rows.groupby("question", sort=False):
        summary = cases.rows_summary if question == "one_period" else cases.totals_summary
        both = pd.concat([asked, asked.assign(family="ALL")])
        table = both.groupby(["scale", "family"], sort=False).apply(summary)
        table = table.unstack() if isinstance(table, pd.Series) else table
        print(f"\n{question}\n{table.sort_index(level=0, sort_remaining=False).round(3)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--design", action="store_true", help="the seeds that may set the method")
    parser.add_argument("--questions", nargs="+", choices=QUESTIONS, default=list(QUESTIONS))
    parser.add_argument("--families", nargs="+", choices=families.FAMILIES)
    parser.add_argument("--worlds", type=int, help="in each family: by default 2 to 12")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--save", help="a CSV file for every case's figures")
    arguments = parser.parse_args()

    first, jobs = 0 if arguments.design else 2000, []
    for name in arguments.families or families.FAMILIES:
        asked = [one for one in arguments.questions if families.FAMILIES[name] in QUESTIONS[one][1]]
        count = (arguments.worlds or WORLDS.get(name, 2)) if asked else 0
        jobs += [(name, seed, asked) for seed in range(first, first + count)]
    jobs.sort(key=lambda job: job[1])
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        spread = pool.map if arguments.processes > 1 else map
        rows = pd.DataFrame(
            [row for one in spread(measure, *zip(*jobs, strict=True)) for row in one]
        )
    if arguments.save:
        rows.to_csv(arguments.save, index=False)
    with pd.option_context(
        "display.width", 200, "display.max_columns", None, "display.max_rows", None
    ):
        show(rows)


if __name__ == "__main__":
    main()
