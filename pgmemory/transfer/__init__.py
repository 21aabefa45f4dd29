"""Bringing chat histories in, and taking a namespace out."""

from pgmemory.transfer.exporting import Exported, export
from pgmemory.transfer.importing import Imported, import_files

__all__ = ["Exported", "Imported", "export", "import_files"]
