"""Files, folders and tables in memory to connection records, a chunk at a time.

sources -> unpacking -> formats/ (columns named by role) -> cleaning, with values/ -> records
"""

from tocsin.readers.options import ReadOptions
from tocsin.readers.reading import read_all, read_chunks
from tocsin.readers.reports import FileReport, Tally
from tocsin.readers.sources import Sources

__all__ = ["FileReport", "ReadOptions", "Sources", "Tally", "read_all", "read_chunks"]
