"""What the other packages share: boxes, NMS, errors, threads, files and downloads."""

from msped_core.errors import CheckFailedError, InputError, MissingFileError
from msped_core.threads import get_threads, set_threads

__all__ = ["CheckFailedError", "InputError", "MissingFileError", "get_threads", "set_threads"]
