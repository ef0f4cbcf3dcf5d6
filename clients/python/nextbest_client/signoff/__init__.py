"""The document by which a plan is approved: a self-contained HTML page, or a workbook."""

import os
from pathlib import Path

from .._replies import Plan, StudyRecord

__all__ = ["SUFFIXES", "write_sign_off"]

SUFFIXES = (".html", ".htm", ".xlsx")


def write_sign_off(study: StudyRecord, plan: Plan, path: str | os.PathLike[str]) -> None:
    """Write the sign-off of a study's plan, in the format that the file's name ends in.

    It sends no request, so it serves an `AsyncStudy` too.
    """
    # Here, because their libraries would slow the start of every command.
    from ._content import sign_off
    from ._page import page
    from ._workbook import workbook

    file = Path(path)
    if file.suffix.lower() not in SUFFIXES:
        raise ValueError(f"The name of a sign-off must end in .html or .xlsx, unlike {file.name}.")
    write = workbook if file.suffix.lower() == ".xlsx" else page
    file.write_bytes(write(sign_off(study, plan)))
