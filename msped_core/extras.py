"""The parts of msped that the base install leaves out."""

from importlib.util import find_spec

from msped_core.errors import InputError

_MODULES = {"train": ("torch", "huggingface_hub", "safetensors"), "cluster": ("distributed",)}


def require_extra(extra: str) -> None:
    """Refuse to go on without the extra ``train`` or ``cluster``. Nothing is imported.

    The remedy names the extra's packages, so it works wherever msped itself came from.
    """
    if not all(map(find_spec, _MODULES[extra])):
        packages = " ".join(_MODULES[extra])
        raise InputError(f"This needs the extra `{extra}`. Run: pip install {packages}")
