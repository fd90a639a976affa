"""Room set aside on the disk, since even deleting a record needs some."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

STEP_BYTES = 2**22
"""What one transaction is given. Deleting a table or a model writes under a tenth of it."""
STEPS = 3
"""The reserve is released a step at a time, since whatever filled the disk may take each step."""


class Reserve:
    def __init__(self, home: Path) -> None:
        self._home, self._path = home, home / "reserve"
        self._step = min(STEP_BYTES, shutil.disk_usage(home).total // 16)

    def require_room(self) -> None:
        """The disk counts as full until there is room beside a whole reserve."""
        missing = max(STEPS * self._step - self._size(), 0)
        if self._free() < missing + self._step:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if missing:
            with self._path.open("ab") as file:
                # Zeros would take no room on a file system that compresses.
                file.write(os.urandom(missing))

    def make_room(self) -> None:
        if self._free() < self._step / 4:
            with suppress(FileNotFoundError):
                os.truncate(self._path, max(self._size() - self._step, 0))

    def _free(self) -> int:
        return shutil.disk_usage(self._home).free

    def _size(self) -> int:
        with suppress(FileNotFoundError):
            return self._path.stat().st_size
        return 0
