"""Where a table from the server is written."""

import codecs
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

Destination = str | os.PathLike[str] | BinaryIO
Sink = Callable[[bytes], object]


@contextmanager
def csv_sink(destination: Destination) -> Iterator[Sink]:
    """Take UTF-8 in chunks. A named file is left alone unless the whole table arrives."""
    if not isinstance(destination, str | os.PathLike):
        yield destination.write
        return
    with tempfile.TemporaryFile() as whole:
        only_ascii = True

        def write(chunk: bytes) -> None:
            nonlocal only_ascii
            only_ascii &= chunk.isascii()
            whole.write(chunk)

        yield write
        whole.seek(0)
        with Path(destination).open("wb") as file:
            # Without the mark, Excel takes the file to be in the machine's legacy encoding.
            if not only_ascii:
                file.write(codecs.BOM_UTF8)
            shutil.copyfileobj(whole, file)
