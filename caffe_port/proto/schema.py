"""Turns a table of messages, in the notation of schema.toml, into protobuf classes."""

import re
import tomllib
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from msped_core.errors import InputError

Message = Any
_Field = descriptor_pb2.FieldDescriptorProto
_NOTATION = re.compile(r"(\d+) (?:(repeated|packed) )?([\w.]+)(?: = (.*))?")
_SCALARS = {"bool", "bytes", "double", "float", "int32", "int64", "string", "uint32"}
_FIRST_FREE_NUMBER = 100_000
_extra_blocks: dict[str, dict[str, str]] = {}


@cache
def messages() -> SimpleNamespace:
    """Caffe's message classes by name, with the parameter blocks that users have added."""
    table = tomllib.loads(Path(__file__).with_name("schema.toml").read_text(encoding="utf-8"))
    for number, (block, fields) in enumerate(_extra_blocks.items(), _FIRST_FREE_NUMBER):
        message = table["LayerParameter"].setdefault(block, f"{number} Custom_{block}").split()[-1]
        numbered = enumerate(fields.items(), _FIRST_FREE_NUMBER)
        table.setdefault(message, {}).update({name: f"{n} {kind}" for n, (name, kind) in numbered})
    return build(table)


def add_block(block: str, fields: dict[str, str]) -> None:
    """Add fields, each ``[repeated] TYPE [= DEFAULT]``, to a parameter block, old or new."""
    _extra_blocks[block] = fields
    messages.cache_clear()
    try:
        messages()
    except (TypeError, ValueError) as error:
        del _extra_blocks[block]
        raise InputError(f"The fields of {block} are not valid: {error}") from None


def build(table: dict[str, dict[str, Any]]) -> SimpleNamespace:
    """One class for each message in `table`."""
    file = descriptor_pb2.FileDescriptorProto(name="caffe.proto", package="caffe", syntax="proto2")
    _describe(file, table)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    described = pool.FindFileByName(file.name).message_types_by_name
    return SimpleNamespace(
        **{name: message_factory.GetMessageClass(each) for name, each in described.items()}
    )


def _describe(parent: Any, table: dict[str, Any]) -> None:
    for name, entry in table.items():
        if isinstance(entry, str):
            _describe_field(parent.field.add(name=name), entry)
        elif any(isinstance(number, int) for number in entry.values()):
            values = [{"name": word, "number": number} for word, number in entry.items()]
            parent.enum_type.add(name=name, value=values)
        else:
            _describe(parent.message_type.add(name=name), entry)


def _describe_field(field: Any, notation: str) -> None:
    if not (parts := _NOTATION.fullmatch(notation)):
        raise ValueError(f"{field.name} is {notation!r}")
    number, repetition, kind, default = parts.groups()
    field.number = int(number)
    field.label = _Field.LABEL_REPEATED if repetition else _Field.LABEL_OPTIONAL
    if repetition == "packed":
        field.options.packed = True
    if kind in _SCALARS:
        field.type = getattr(_Field, f"TYPE_{kind.upper()}")
    else:
        field.type_name = kind
    if default is not None:
        field.default_value = default
