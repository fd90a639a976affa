"""Answering quick calls comes before fitting, and before long calls."""

import os
from contextlib import suppress
from pathlib import Path


def lower_priority(pid: int, niceness: int) -> None:
    """For a process that leads a new session. What the system does not allow is left out."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, niceness)
        # A new session is scheduled as a group of its own, which has its own niceness.
        Path(f"/proc/{pid}/autogroup").write_text(str(niceness))
    with suppress(OSError):
        # If the kernel must kill something for memory, let it be this and not the server.
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
