"""How often the true cause of a simulated fault is ranked first, and a diagnosis's time on
alarm."""

import time

import numpy as np
import pandas as pd

from benchmarks.panels import DATA
from causecast_models.graphs.formats import read_graph
from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.inference.queries import FittedGraph
from causecast_models.graphs.inference.sampling import in_causal_order
from causecast_models.graphs.mechanisms.mechanism import Mechanism, ProbabilityTable

WORLDS, FAULTS, CAUSES, SYMPTOMS = 30, 40, 6, 3
ALARM_CAUSES = {
    **dict.fromkeys(["HYPOVOLEMIA", "LVFAILURE", "ANAPHYLAXIS", "INSUFFANESTH"], "FALSE"),
    **dict.fromkeys(["PULMEMBOLUS", "KINKEDTUBE", "DISCONNECT"], "FALSE"),
    "INTUBATION": "NORMAL",
}


def machine(random: np.random.Generator) -> FittedGraph:
    """Wear makes every fault likelier. Each symptom is a logistic function of a few faults."""

    def binary(parents: list[str], base: float, slopes: np.ndarray) -> Mechanism:
        logits = base + np.tensordot(slopes, np.indices((2,) * len(parents)), 1)
        chance = 1 / (1 + np.exp(-logits))
        return Mechanism(
            tuple(parents), ("no", "yes"), ProbabilityTable(np.stack([1 - chance, chance], -1))
        )

    causes = [f"cause{n}" for n in range(CAUSES)]
    parts = {"wear": binary([], -0.5, np.zeros(0))}
    for name in causes:
        parts[name] = binary(["wear"], random.uniform(-4, 0), random.uniform(0, 3, 1))
    for n in range(SYMPTOMS):
        parents = random.choice(causes, 3, replace=False).tolist()
        parts[f"symptom{n}"] = binary(parents, -4, random.uniform(0.5, 5, 3))
    edges = [Edge(parent, name) for name, one in parts.items() for parent in one.parents]
    return FittedGraph(Graph.of(edges, parts), parts)


def run(model: FittedGraph, noise: dict[str, float], mended: str = "") -> dict[str, int]:
    values: dict[str, int] = {}
    for name, one in in_causal_order(model.mechanisms):
        chance = one.table.probabilities[(*(values[parent] for parent in one.parents), 1)]
        values[name] = int(noise[name] < chance and name != mended)
    return values


def hit_rates(seed: int) -> dict[str, float]:
    """A true cause is one whose repair, with the same noise, would have removed a symptom."""
    random, hits = np.random.default_rng(seed), []
    model, causes = machine(random), [f"cause{n}" for n in range(CAUSES)]
    while len(hits) < FAULTS:
        noise = dict(zip(model.mechanisms, random.random(len(model.mechanisms)), strict=True))
        symptoms = {n: value for n, value in run(model, noise).items() if n.startswith("symptom")}
        shown = [name for name, value in symptoms.items() if value]
        true = {c for c in causes if not all(run(model, noise, c)[name] for name in shown)}
        if true:
            absent = dict.fromkeys(symptoms.keys() - set(shown), "no")
            ranked, _ = model.diagnose(
                dict.fromkeys(shown, "yes"), dict.fromkeys(causes, "no"), absent
            )
            likeliest = max(ranked, key=lambda one: one.posterior)
            hits.append((ranked[0].cause in true, likeliest.cause in true))
    return dict(zip(("necessity", "posterior"), np.mean(hits, axis=0), strict=True))


def main() -> None:
    rates = pd.DataFrame(map(hit_rates, range(WORLDS))).eval("gain = necessity - posterior")
    print("A true cause is first:", rates.agg(["mean", "sem"]).round(3).to_string(), sep="\n")
    alarm = FittedGraph(*read_graph((DATA / "graphs" / "networks" / "alarm.bif").read_bytes()))
    for observed in (
        {"BP": "LOW"},
        {"BP": "LOW", "HRBP": "HIGH", "SAO2": "LOW", "EXPCO2": "LOW", "PRESS": "HIGH"},
    ):
        started = time.perf_counter()
        ranked, _ = alarm.diagnose(observed, ALARM_CAUSES, {})
        seconds, exact = time.perf_counter() - started, sum(one.exact for one in ranked)
        print(f"alarm, {len(observed)} symptoms: {seconds:.2f} s, {exact} of {len(ranked)} exact")


if __name__ == "__main__":
    main()
