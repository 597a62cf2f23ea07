"""Reading telemetry as operators, spreadsheets and monitoring systems save it."""

from cloudvigil.data.reading.files import Reading, read, read_files
from cloudvigil.data.reading.options import ReadOptions

__all__ = ["ReadOptions", "Reading", "read", "read_files"]
