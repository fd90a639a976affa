"""The one training loop: Adam, averaged weights and early stopping, repeatable on any cores."""

import copy
import ctypes
import os
import platform
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from causecast_models.arrays import Ints, Weights
from causecast_models.errors import Unanswerable
from causecast_models.progress import Progress, Result

Network = TypeVar("Network", bound=nn.Module)

_GLOBAL_GENERATOR = threading.RLock()
_own_generator: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)


@dataclass(frozen=True)
class Schedule:
    """The defaults are judgements, not tuned one by one."""

    batch_size: int
    max_steps: int
    steps_per_check: int = 25
    patience: int = 4
    least_gain: float = 3e-4
    """Stop when `patience` checks together improve the validation loss by a smaller share."""
    learning_rate: float = 3e-3
    weight_decay: float = 0.1
    averaging: float = 0.96
    """The network that is checked and kept is this moving average of the one being trained."""


@dataclass(frozen=True)
class Fit(Generic[Network]):
    network: Network
    steps: int
    validation_loss: float


def fit(
    network: Network,
    loss: Callable[[Network, Ints], Tensor],
    rows: Ints,
    schedule: Schedule,
    validate: Callable[[Network], float] | None,
    *,
    stage: str,
    progress: Progress,
) -> Fit[Network]:
    """Minimise `loss` over batches of `rows`. Without `validate`, run to `max_steps`."""
    optimiser = torch.optim.AdamW(
        network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    average = copy.deepcopy(network).eval().requires_grad_(False)
    trained: list[Tensor] = list(network.parameters())
    averaged: list[Tensor] = list(average.parameters())
    best = Fit(copy.deepcopy(average), 0, validate(average) if validate else np.inf)
    record = [best.validation_loss]
    network.train()
    batches = _batches(rows, schedule.batch_size)
    for step in range(1, schedule.max_steps + 1):
        progress(stage, step / schedule.max_steps)
        optimiser.zero_grad()
        loss(network, next(batches)).backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(trained, 1.0, foreach=True)
        optimiser.step()
        with torch.no_grad():
            torch._foreach_lerp_(averaged, trained, 1 - schedule.averaging)
        if validate and step % schedule.steps_per_check == 0:
            if (score := validate(average)) < best.validation_loss:
                best = Fit(copy.deepcopy(average), step, score)
            record.append(best.validation_loss)
            earlier = record[-1 - schedule.patience] if len(record) > schedule.patience else np.inf
            if earlier - record[-1] < schedule.least_gain * abs(record[-1]):
                break
    return best if validate else Fit(average, schedule.max_steps, np.nan)


@contextmanager
def seeded(*seeds: int) -> Iterator[None]:
    """Fix initial weights, batches and dropout, leaving the caller's generator as it was.

    All noise is drawn on the CPU. A bare `fork_rng()` would initialise every GPU, in use or not.
    """
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(np.random.SeedSequence(seeds).generate_state(1)[0]))
        yield


@contextmanager
def built(build: Callable[[], Network], *seeds: int) -> Iterator[Network]:
    """Like `seeded`, for networks that train side by side in threads.

    Torch draws initial weights from its global generator, so one thread builds at a time. Each
    then carries on with a copy of that generator, which `generator` returns inside the block.
    """
    with seeded(*seeds):
        network, own = build(), torch.Generator()
        own.set_state(torch.get_rng_state())
    token = _own_generator.set(own)
    try:
        yield network
    finally:
        _own_generator.reset(token)


def generator() -> torch.Generator | None:
    """What a network's noise is drawn from. None stands for torch's global generator."""
    return _own_generator.get()


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Keep every sum on one thread, so that its rounding does not depend on the cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


def side_by_side(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """A `Spread` over this machine's cores. Torch releases the interpreter's lock as it computes.

    There are more threads than cores, so that three networks keep two cores busy to the end.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(2 * (cores or 1) - 1) as threads:
        results = list(threads.map(lambda task: task(), tasks))
    release_memory()
    return results


def release_memory() -> None:
    """Arrow and glibc keep what was freed, for its own pool or thread, until told otherwise."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def weights_of(network: nn.Module) -> Weights:
    return {name: value.cpu().numpy() for name, value in network.state_dict().items()}


def restore(network: Network, weights: Weights) -> Network:
    try:
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    except RuntimeError as error:
        message = "This model's weights do not have the sizes that it records, so it is damaged."
        raise Unanswerable("UNREADABLE_FILE", message) from error
    return network.eval().requires_grad_(False)


def _batches(rows: Ints, size: int) -> Iterator[Ints]:
    while True:
        shuffled = rows[torch.randperm(len(rows), generator=generator()).numpy()]
        yield from np.array_split(shuffled, max(1, len(rows) // size))
