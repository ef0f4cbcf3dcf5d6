"""Readers for an operator's tables, as CSV, TSV or a workbook.

Each returns what it read with a `summary`, or raises a `TableError` that names the place.
"""

from ._adjacency import Adjacency, read_adjacency
from ._cells import Cells, read_cells
from ._export.layout import Layout
from ._export.reader import Export, read_export
from ._export.settings import Setting
from ._history.by_cell import ByCell
from ._history.importing import History, import_history, read_history
from ._kpis import Kpis, read_kpis
from ._reading.summary import Summary, TableError
from ._reading.table import Format
from ._spec_file import read_spec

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
