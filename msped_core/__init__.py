"""What the other packages share: boxes, NMS, errors, threads, files and downloads."""

from msped_core.errors import InputError, MissingFileError
from msped_core.threads import get_threads, set_threads

__all__ = ["InputError", "MissingFileError", "get_threads", "set_threads"]
