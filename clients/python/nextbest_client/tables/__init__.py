"""Readers for an operator's tables, as CSV, TSV or a workbook.

Each returns what it read with a `summary`, or raises a `TableError` that names the place.
"""

from ._adjacency import Adjacency, read_adjacency
from ._cells import Cells, read_cells
from ._export import Export, read_export
from ._export_runs import ByCell
from ._importing import History, import_history, read_history
from ._kpis import Kpis, read_kpis
from ._layout import Layout
from ._report import Summary, TableError
from ._settings import Setting
from ._spec_file import read_spec
from ._table import Format

__all__ = [
    "Adjacency",
    "ByCell",
    "Cells",
    "Export",
    "Format",
    "History",
    "Kpis",
    "Layout",
    "Setting",
    "Summary",
    "TableError",
    "import_history",
    "read_adjacency",
    "read_cells",
    "read_export",
    "read_history",
    "read_kpis",
    "read_spec",
]
