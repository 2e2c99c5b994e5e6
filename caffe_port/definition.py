"""Reads prototxt files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from google.protobuf import text_format

from caffe_port.proto.schema import Message, messages
from caffe_port.upgrade import upgrade
from msped_core.errors import InputError
from msped_core.files import StrPath, refuse_lfs_pointer

MAX_BYTES = 2**24
MAX_DEPTH = 32
# A comment, a string that may be unfinished, or an opening or a closing bracket.
_BRACKETS = re.compile(r"""#[^\n]*|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|([{<[])|([]}>])""")
_UNKNOWN_FIELD = re.compile(r'has no field named "(\w+)"')
_PLACE = re.compile(r"(\d+):\d+ : (?:'.*': )?(.*)", re.DOTALL)


class Definition(NamedTuple):
    """A `net` in the current format, and a field that we do not know for each layer with any."""

    net: Message
    source: str
    unknown: dict[str, str]


def read_definition(source: StrPath | bytes | Message) -> Definition:
    """Read a net's prototxt of any generation. Its bytes or a ``NetParameter`` serve as well."""
    net = messages().NetParameter()
    if isinstance(source, bytes):
        name, text = "the prototxt", _text(source, "the prototxt")
    elif isinstance(source, str | os.PathLike):
        name, text = str(source), _read_text(source)
    else:
        net.ParseFromString(source.SerializeToString())
        return Definition(upgrade(net, "the net"), net.name or "the net", {})
    unknown = {}
    try:
        text_format.Parse(text, net)
    except text_format.ParseError:
        net.Clear()
        unknown = _parse_by_blocks(text, net, name)
    if not (net.layer or net.layers):
        raise InputError(f"{name} has no layers. Expected the prototxt of a net.")
    return Definition(upgrade(net, name), name, unknown)


def read_solver(path: StrPath) -> Message:
    """Read a solver's prototxt as a ``SolverParameter``."""
    try:
        return text_format.Parse(_read_text(path), messages().SolverParameter())
    except text_format.ParseError as error:
        raise _syntax_error(path, error, 0) from None


def _read_text(path: StrPath) -> str:
    with Path(path).open("rb") as file:
        return _text(file.read(MAX_BYTES + 1), path)


def _text(data: bytes, path: StrPath) -> str:
    refuse_lfs_pointer(data, path)
    if len(data) > MAX_BYTES or b"\0" in data[:4096]:
        raise InputError(
            f"{path} is not UTF-8 text of up to {MAX_BYTES >> 20} MiB. "
            "The prototxt comes first, and the weights second."
        )
    # Caffe takes comments in any encoding.
    return b"\n".join(data.splitlines()).decode("utf-8-sig", errors="replace")


def _parse_by_blocks(text: str, net: Message, path: StrPath) -> dict[str, str]:
    """protobuf can skip unknown fields but does not say where, so each layer is parsed alone."""
    unknown, lines_before = {}, 0
    for block in _top_level_blocks(text, path):
        part = type(net)()
        try:
            text_format.Parse(block, part)
        except text_format.ParseError as error:
            field = _UNKNOWN_FIELD.search(str(error))
            if not field or '"caffe.NetParameter"' in str(error):
                raise _syntax_error(path, error, lines_before) from None
            try:
                text_format.Parse(block, part := type(net)(), allow_unknown_field=True)
            except text_format.ParseError as second:
                raise _syntax_error(path, second, lines_before) from None
            names = [layer.name for layer in part.layer]
            names += [layer.name or layer.layer.name for layer in part.layers]
            if not names:
                raise _syntax_error(path, error, lines_before) from None
            unknown.update(dict.fromkeys(names, field[1]))
        net.MergeFrom(part)
        lines_before += block.count("\n")
    return unknown


def _top_level_blocks(text: str, path: StrPath) -> Iterator[str]:
    depth = start = 0
    for token in _BRACKETS.finditer(text):
        depth += bool(token[1]) - bool(token[2])
        if depth > MAX_DEPTH:
            raise InputError(f"{path}: blocks are nested more than {MAX_DEPTH} deep.")
        if token[2] and depth == 0:
            yield text[start : token.end()].lstrip(",;")
            start = token.end()
    yield text[start:].lstrip(",;")


def _syntax_error(path: StrPath, error: Exception, lines_before: int) -> InputError:
    if place := _PLACE.fullmatch(str(error)):
        path, cause = f"{path}, line {int(place[1]) + lines_before}", place[2]
    else:
        cause = str(error)
    return InputError(
        f"{path}: {cause[:200].rstrip('.')}. Check the prototxt's syntax and its end."
    )
