"""Temporary files, for what an import cannot hold in memory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from pgmemory.errors import Unavailable


@contextmanager
def writing(file: IO[bytes] | None = None) -> Iterator[IO[bytes]]:
    """Gives `file`, or a new temporary file, and flushes it afterwards. The caller closes it.

    A full disk is not InvalidInput, so that --skip-invalid does not take it for a fault of the conversation.
    """
    try:
        file = file or tempfile.TemporaryFile()  # noqa: SIM115
        yield file
        file.flush()
    except OSError as error:
        if file:
            with suppress(OSError):  # closing tries the same write again
                file.close()
        raise Unavailable(
            f"cannot write to the temporary folder {tempfile.tempdir or '$TMPDIR'}: {error.strerror}; make room "
            "there or set TMPDIR to another folder, then import again to add the rest"
        ) from None
