"""Every call to LightGBM.

On macOS, LightGBM and torch each load an OpenMP runtime, and a process that holds both can crash
(LightGBM's issue 6595). There, these calls run in a helper process that never loads torch.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar, TypeVarTuple

import numpy as np

from causecast_models.arrays import Bools, Floats

if TYPE_CHECKING:
    import lightgbm

IN_HELPER_PROCESS = sys.platform == "darwin"
REPRODUCIBLE = {"num_threads": 1, "force_col_wise": True, "verbose": -1}
# Judgements: early stopping ends nearly every fit well short of the limit.
MAX_TREES = 1_500
PATIENCE = 25
PARSED_MODELS = 64
"""Enough for the trees of a few effect models, which answer many small requests."""

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class Rows(NamedTuple):
    features: Floats
    target: Floats
    weights: Floats
    offset: Floats
    """What the trees add to."""


def grow(rows: Rows, held_out: Bools, parameters: Mapping[str, object]) -> str:
    """Trees in LightGBM's text format, fitted to all rows. Their number is chosen on the held-out
    rows, and the text is empty if trees do not help there."""
    return _call(_grow, rows, held_out, {**parameters, **REPRODUCIBLE})


def predict(trees: str, features: Floats) -> Floats:
    """What the trees add to the offset."""
    return _call(_predict, trees, features)


def _grow(rows: Rows, held_out: Bools, parameters: dict[str, object]) -> str:
    import lightgbm

    def dataset(chosen: Bools | slice) -> lightgbm.Dataset:
        features, target, weights, offset = (values[chosen] for values in rows)
        return lightgbm.Dataset(features, target, weight=weights, init_score=offset)

    stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
    trial = lightgbm.train(
        parameters, dataset(~held_out), MAX_TREES, [dataset(held_out)], callbacks=[stopping]
    )
    if trial.best_iteration <= 1:
        return ""
    return lightgbm.train(parameters, dataset(slice(None)), trial.best_iteration).model_to_string()


def _predict(trees: str, features: Floats) -> Floats:
    return np.asarray(_parse(trees).predict(features, raw_score=True, num_threads=1))


@lru_cache(PARSED_MODELS)
def _parse(trees: str) -> "lightgbm.Booster":
    import lightgbm

    return lightgbm.Booster(model_str=trees)


def _call(function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    if not IN_HELPER_PROCESS:
        return function(*arguments)
    try:
        return _helper().submit(function, *arguments).result()
    except BrokenExecutor:
        _helper.cache_clear()
        raise


@cache
def _helper() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _end_with_parent)


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
