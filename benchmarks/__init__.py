"""Measurements of accuracy and speed. Run one with `python -m benchmarks.NAME`."""

import os

# Every contender gets one thread, as a server's worker does on two cores.
for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(_variable, "1")
