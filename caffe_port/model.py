"""A net's layers and how they connect, for one phase. It holds no activations."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from caffe_port.definition import read_definition
from caffe_port.layers.base import LAYERS, TEST, TRAIN, Layer, Shape, Weight, require
from caffe_port.layers.shaping import warn_of_missing_offsets
from caffe_port.layers.sources import Input
from caffe_port.proto.schema import Message
from caffe_port.selection import kind_of, refuse_unknown, select_layers
from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath

MAX_COUNT = 2**31 - 1  # Caffe's own limit on the values in a blob.
MAX_AXES = 32


class Model:
    """The layers of a prototxt that belong to a phase, a level and some stages.

    `outputs` cuts the net: only what those blobs need is kept. `input_shapes` replaces declared
    shapes, and turns the tops of a data layer into inputs. `kinds` has classes for layer types,
    in place of the registered ones.
    """

    def __init__(
        self,
        prototxt: StrPath | bytes | Message,
        phase: int = TEST,
        level: int = 0,
        stages: Iterable[str] = (),
        outputs: Sequence[str] | None = None,
        input_shapes: Mapping[str, Sequence[int]] | None = None,
        kinds: Mapping[str, type[Layer]] | None = None,
    ) -> None:
        if phase not in (TRAIN, TEST):
            raise InputError(f"The phase must be caffe_port.TRAIN or TEST, not {phase!r}.")
        definition = read_definition(prototxt)
        self.name, self.source = definition.net.name, definition.source
        given = {name: tuple(map(int, shape)) for name, shape in (input_shapes or {}).items()}
        specs = select_layers(definition, (phase, level, stages), outputs, given)
        kinds = {**LAYERS, **(kinds or {})}
        refuse_unknown(specs, definition, kinds)

        self.layers: list[Layer] = []
        for spec in specs:
            with self.blaming(spec):
                self.layers.append(kinds[kind_of(spec)](spec, phase))
        self.outputs = list(dict.fromkeys(outputs or ())) or self._unread_blobs()
        self._check_wiring()
        self.inputs = self._declared_inputs()
        for name in given:
            check_choice("input", name, self.inputs)
        self.inputs.update(given)
        self.weight_specs: dict[Layer, list[Weight]] = {}
        self.shapes = self.infer_shapes(self.inputs)
        if empty := [name for name, shape in self.shapes.items() if 0 in shape]:
            raise InputError(
                f"{self.source}: the blob {empty[0]} has the empty shape {self.shapes[empty[0]]}. "
                "Declare sizes of 1 or more."
            )
        warn_of_missing_offsets(self.layers, self.shapes, self.source)

    def infer_shapes(
        self, given: Mapping[str, Shape], span: slice = slice(None)
    ) -> dict[str, Shape]:
        """The shape of every blob, from those of the blobs that the layers in `span` start from."""
        shapes: dict[str, Shape] = {}
        shared: set[str] = set()
        for layer in self.layers[span]:
            with self.blaming(layer):
                if isinstance(layer, Input):
                    tops = [given.get(top, self.inputs[top]) for top in layer.tops]
                else:
                    bottoms = [shapes[b] if b in shapes else given[b] for b in layer.bottoms]
                    tops = layer.top_shapes(*bottoms)
                    self._check_weights(layer, layer.weight_specs(*bottoms))
                if layer.shares_storage:
                    shared.update(layer.bottoms, layer.tops)
                for name, shape in zip(layer.tops, tops, strict=False):
                    if name in shared and shapes.get(name, shape) != shape:
                        raise InputError(f"it cannot work in place; give its top {name} a new name")
                    shapes[name] = checked_shape(shape)
        return shapes

    def uncertain_blobs(self) -> set[str]:
        """The blobs whose shapes are known only after a forward pass."""
        return self.downstream_of(lambda layer: layer.data_dependent)

    def downstream_of(self, is_cause: Callable[[Layer], bool]) -> set[str]:
        """The blobs that depend on a layer of some kind."""
        found: set[str] = set()
        for layer in self.layers:
            if is_cause(layer) or found.intersection(layer.bottoms):
                found.update(layer.tops)
        return found

    @contextmanager
    def blaming(self, layer: Layer | Message) -> Iterator[None]:
        """Add the file and the layer to the message of an error."""
        try:
            yield
        except InputError as error:
            cause = str(error).rstrip(".")
            raise InputError(
                f"{self.source}, layer {layer.name} ({layer.type}): {cause}."
            ) from None

    def _declared_inputs(self) -> dict[str, Shape]:
        inputs: dict[str, Shape] = {}
        for layer in self.layers:
            if isinstance(layer, Input):
                with self.blaming(layer):
                    inputs.update(zip(layer.tops, layer.top_shapes(), strict=True))
        return inputs

    def _check_weights(self, layer: Layer, specs: list[Weight]) -> None:
        new = [checked_shape(spec.shape) for spec in specs]
        old = [spec.shape for spec in self.weight_specs.setdefault(layer, specs)]
        require(new == old, f"bottoms of this size need weights of shape {new[:1]}, not {old[:1]}")

    def _unread_blobs(self) -> list[str]:
        unread: set[str] = set()
        for layer in self.layers:
            unread.difference_update(layer.bottoms)
            unread.update(layer.tops)
        return sorted(unread)

    def _check_wiring(self) -> None:
        # For each blob so far, a layer that has read its present value.
        readers: dict[str, str] = {}
        for layer in self.layers:
            with self.blaming(layer):
                for bottom in layer.bottoms:
                    require(bottom in readers, f"no earlier layer gives its bottom {bottom}")
                for index, top in enumerate(layer.tops):
                    in_place = layer.bottoms[index : index + 1] == [top]
                    require(in_place or top not in readers, f"another layer has the top {top}")
                    require(
                        not readers.get(top), f"it overwrites {top}, which {readers.get(top)} reads"
                    )
                require(len(set(layer.tops)) == len(layer.tops), "it names a top twice")
            readers |= dict.fromkeys(layer.bottoms, layer.name) | dict.fromkeys(layer.tops, "")


def checked_shape(shape: Iterable[int]) -> Shape:
    """`shape` as a tuple, if a blob can have it. A batch may be empty."""
    shape = tuple(map(int, shape))
    if len(shape) > MAX_AXES:
        raise InputError(f"a blob cannot have {len(shape):,} axes: the limit is {MAX_AXES}")
    if min(shape, default=0) < 0 or 0 in shape[1:]:
        raise InputError(f"a blob cannot have the shape {shape}: sizes must be 1 or more")
    if math.prod(shape) > MAX_COUNT:
        raise InputError(f"a blob cannot have the shape {shape}: the limit is {MAX_COUNT:,} values")
    return shape
