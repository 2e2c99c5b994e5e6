"""The parts of msped that the base install leaves out."""

from importlib.util import find_spec

from msped_core.errors import InputError

_MODULES = {"train": ("torch", "huggingface_hub", "safetensors"), "cluster": ("distributed",)}


def require_extra(extra: str) -> None:
    """Refuse to go on without the extra ``train`` or ``cluster``. Nothing is imported.

    pip finds the extra in the msped that is installed, wherever that came from.
    """
    if not all(map(find_spec, _MODULES[extra])):
        raise InputError(f'This needs the extra `{extra}`. Run: pip install "msped[{extra}]"')
