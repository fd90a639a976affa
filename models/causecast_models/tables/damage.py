"""The libraries' errors on a broken file, as refusals."""

import errno
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from causecast_models.errors import InvalidInput

_DAMAGE = (
    *(OSError, EOFError, UnicodeError, NotImplementedError, pa.ArrowException),
    *(zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile),
)


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except UnicodeDecodeError as error:
        raise InvalidInput(
            "UNREADABLE_FILE",
            f"The file is in no known format, and is not text in {error.encoding}. If it is text, "
            "save it as UTF-8 or name its code page with the option encoding, such as 'cp1251'.",
        ) from error
    except _DAMAGE as error:
        # A system call's failure, such as a full disk, is no fault of the file's.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        message = f"The file is damaged or cut short: {error}"
        raise InvalidInput("UNREADABLE_FILE", message) from error
    except TypeError as error:  # From pandas, which cannot read back its own interval categories.
        message = "A column's type cannot be read. Save it as numbers, text or dates."
        raise InvalidInput("UNREADABLE_FILE", message) from error
