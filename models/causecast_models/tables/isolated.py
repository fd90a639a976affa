"""Running a reader as a process of its own, where it cannot crash or exhaust the server."""

import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import IO

from causecast_models.errors import InvalidInput, TooLarge
from causecast_models.tables.limits import Limits, size_of

MAX_MEMORY_BYTES = 2**31
MAX_SECONDS = 300
"""Both are judgements, not tuned."""
# Each thread and memory pool reserves address space, which the memory limit counts.
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
_OUT_OF_MEMORY = rb"MemoryError|limit exceeded|Unable to allocate"


def run_reader(
    script: str,
    arguments: list[object],
    files: tuple[IO[bytes], IO[bytes]],
    limits: Limits,
    *,
    too_large: str,
    damaged: str,
) -> None:
    """Run a script of this folder from the first file to the second, and rewind the second.

    Its last two arguments are the most bytes that it may write, and that it may hold.
    """
    limits.reserve(MAX_MEMORY_BYTES)
    source, target = files
    command = [sys.executable, "-P", str(Path(__file__).with_name(script))]
    with limits.scratch() as copy, TemporaryFile(dir=limits.folder) as errors:
        if not isinstance(source, SpooledTemporaryFile):
            source.seek(0)
            shutil.copyfileobj(source, copy)
            source = copy
        source.flush()
        os.lseek(source.fileno(), 0, os.SEEK_SET)
        process = subprocess.Popen(
            [*command, json.dumps([*arguments, limits.size, MAX_MEMORY_BYTES])],
            stdin=source,
            stdout=target,
            stderr=errors,
            env=os.environ | ENVIRONMENT,
        )
        status = _wait(process, limits)
        errors.seek(0)
        complaint = errors.read(2**16)
    if b"No space left" in complaint:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if status in (-signal.SIGKILL, -signal.SIGABRT) or re.search(_OUT_OF_MEMORY, complaint):
        raise TooLarge("FILE_TOO_LARGE", too_large)
    if status:
        raise InvalidInput("UNREADABLE_FILE", damaged)
    limits.check(size=size_of(target))


def _wait(process: "subprocess.Popen[bytes]", limits: Limits) -> int:
    deadline = time.monotonic() + MAX_SECONDS
    try:
        while time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(0.5)
            limits.check()
    finally:
        process.kill()
        process.wait()
    return process.returncode
