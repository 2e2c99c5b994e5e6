"""The nets of the thesis (6.1 to 6.5) as plain Caffe files, which `prototxt.generate` writes.

::

    net = caffe_port.Net(prototxt.path("conv3-fusion/test"), caffe_port.TEST)
"""

from pathlib import Path

from msped_core.errors import check_choice

FOLDER = Path(__file__).parent


def names() -> list[str]:
    """Every file, as ``NET/ROLE``. The roles are train, test, features and solver."""
    return sorted(f"{file.parent.name}/{file.stem}" for file in FOLDER.glob("*/*.prototxt"))


def path(name: str) -> Path:
    """The file called ``NET/ROLE``. A net's name alone stands for its test file."""
    name = name if "/" in name else f"{name}/test"
    check_choice("net", name, names())
    return FOLDER / f"{name}.prototxt"
