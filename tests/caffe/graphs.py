"""Random nets: valid ones with branches and layers in place, and the same with one odd setting."""

import math
import random

from google.protobuf import text_format

from caffe_port.layers.base import LAYERS
from caffe_port.model import Model
from caffe_port.proto.schema import messages
from msped_core import InputError
from tests.caffe.nets import RANDOM, layer, source

_POINTWISE = "ReLU ReLU6 PReLU ELU Sigmoid Swish TanH BNLL AbsVal Dropout BatchNorm"
_FILLER = 'filler { type: "uniform" min: -1 }'
_ODD_NUMBERS = 0, 0, 1, 2, 3, 5, -1, -2, -5, 255, 10_000, 2**16, 2**31 - 1, 2**32 - 1, 2**62
_ODD_FLOATS = 0, -1, 0.5, 1e-30, 1e30, math.inf, math.nan
_ODD_NAMES = "", "b0", "b1", "b2", "data", "data@0", "b1@1", "a b\n", "\0", "end", "self", "Ü/../x"


def _window(chance):
    kernels = [chance.randint(1, 4) for _ in "hw"]
    pads = [chance.randrange(n) for n in kernels] if chance.random() < 0.6 else [0, 0]
    values = {"kernel": kernels, "pad": pads, "stride": [chance.randint(1, 3) for _ in "hw"]}
    return " ".join(f"{name}_h: {h} {name}_w: {w}" for name, (h, w) in values.items())


def _proposals(chance):
    """Layers as (type, number of bottoms, number of tops, settings). Many will not fit."""

    def pick(*choices):
        return chance.choice(choices)

    axis, flag = f"axis: {pick(-1, 0, 1, 1, 2, 3)}", pick("true", "false")
    window = pick(_window(chance), "kernel_size: 3 pad: 1", "kernel_size: 1")
    filters = f"num_output: {pick(2, 4, 8)} group: {pick(1, 1, 2, 4)} bias_term: {flag} {RANDOM}"
    dilation = f"dilation: {pick(1, 1, 2)}"
    dims = " ".join(f"dim: {n}" for n in pick([0, -1], [0, 2, -1, 0], [-1], [0, 0, -1, 1], [1, 0]))
    order = " ".join(f"order: {n}" for n in chance.sample(range(4), pick(1, 4)))
    return [
        *[(pick(*_POINTWISE.split()), 1, 1, "")] * 4,
        *[("Convolution", 1, 1, f"{window} {dilation} {filters}")] * 3,
        ("Convolution", 2, 2, f"{window} {filters}"),
        ("ConvolutionDepthwise", 1, 1, f"{window} {filters}"),
        ("Deconvolution", 1, 1, f"{window} {dilation} {filters}"),
        ("Im2col", 1, 1, f"{window} {dilation}"),
        *[("Pooling", 1, 1, f"pool: {pick('MAX', 'AVE')} {window} ceil_mode: {flag}")] * 2,
        ("Pooling", 1, 1, f"pool: {pick('MAX', 'AVE')} global_pooling: true"),
        ("SPP", 1, 1, f"pool: {pick('MAX', 'AVE')} pyramid_height: {pick(1, 2, 3)}"),
        ("InnerProduct", 1, 1, f"num_output: 4 {axis} transpose: {flag} {RANDOM}"),
        ("ReLU", 1, 1, "negative_slope: 0.2"),
        ("Power", 1, 1, f"power: {pick(1, 2)} scale: 0.5 shift: -1"),
        ("Exp", 1, 1, "base: 2 scale: 0.1"),
        ("Clip", 1, 1, "min: -0.5 max: 1"),
        ("Softmax", 1, 1, axis),
        ("LRN", 1, 1, f"norm_region: {pick(0, 1)} local_size: {pick(1, 3, 5)}"),
        ("MVN", 1, 1, f"across_channels: {flag} normalize_variance: {pick(0, 1)} eps: 0.1"),
        ("Normalize", 1, 1, f"across_spatial: {flag} channel_shared: {pick(0, 1)} eps: 0.1"),
        ("BN", 1, 1, f"bn_mode: INFERENCE scale_{_FILLER} shift_{_FILLER}"),
        ("Scale", pick(1, 2), 1, f"{axis} num_axes: {pick(-1, 0, 1)} bias_term: {flag} {_FILLER}"),
        ("Bias", pick(1, 2), 1, f"{axis} {_FILLER}"),
        *[("Eltwise", pick(2, 3), 1, f"operation: {pick('SUM', 'PROD', 'MAX')}")] * 3,
        ("Axpy", 3, 1, ""),
        ("Reduction", 1, 1, f"{axis} operation: {pick(1, 2, 3, 4)} coeff: 0.1"),
        *[("Concat", pick(1, 2, 3), 1, axis)] * 2,
        ("Slice", 1, 2, f"{axis} {pick('', 'slice_point: 1')}"),
        ("Split", 1, pick(1, 2), ""),
        ("Crop", 2, 1, f"{axis} offset: {pick(0, 1)}"),
        ("Flatten", 1, 1, f"{axis} end_axis: {pick(-1, 2)}"),
        ("Reshape", 1, 1, f"shape {{ {dims} }} {pick('', axis)}"),
        ("Permute", 1, 1, order),
        ("Tile", 1, 1, f"{axis} tiles: 2"),
        ("ShuffleChannel", 1, 1, "group: 2"),
    ]


def random_net(seed, length=8):
    """A prototxt of `length` layers after its input, each reading any of the earlier blobs."""
    chance = random.Random(seed)
    text = source("data", chance.randint(1, 2), 4, chance.randint(5, 24), chance.randint(5, 24))
    blobs = ["data"]
    while (index := text.count("layer {") - 1) < length:
        kind, n_bottoms, n_tops, settings = chance.choice(_proposals(chance))
        bottoms = chance.choices(blobs, [n * n for n in range(1, len(blobs) + 1)], k=n_bottoms)
        tops = [f"b{index}{'x' * n}" for n in range(n_tops)]
        if n_bottoms == n_tops == 1 and LAYERS[kind].local and chance.random() < 0.5:
            tops = bottoms
        block = f"{LAYERS[kind].block} {{ {settings} }}" if settings else ""
        longer = text + layer(kind, f"l{index}", " ".join(bottoms), " ".join(tops), block)
        try:
            shapes = Model(longer.encode()).shapes
        except InputError:
            continue
        if max(map(math.prod, shapes.values())) < 20_000:
            text, blobs = longer, list(shapes)
    return text


def with_odd_setting(text, seed):
    """A prototxt with one change that its syntax allows: to a number, a name, a type or a link."""
    chance = random.Random(seed)
    net = text_format.Parse(text, messages().NetParameter())
    spec = chance.choice(net.layer or net.layers)
    fields = spec.DESCRIPTOR.fields_by_name
    block = getattr(LAYERS.get(spec.type), "block", "")
    change_field(
        spec,
        fields[chance.choice(["name", "type", "bottom", "top", *[block] * 8]) or "top"],
        chance,
    )
    return text_format.MessageToString(net)


def change_field(message, field, chance):
    """Give a field of a protobuf message, or one somewhere inside it, an odd value."""
    target = getattr(message, field.name)
    is_list = hasattr(target, "append")
    if field.message_type:
        inner = (chance.choice(target) if target else target.add()) if is_list else target
        given = [each for each, _ in inner.ListFields()]
        change_field(inner, chance.choice([*inner.DESCRIPTOR.fields, *given * 3]), chance)
        return
    if is_list and target and chance.random() < 0.3:
        del target[chance.randrange(len(target))]
        return
    value = chance.choice(_odd_values(field))
    try:
        if not is_list:
            setattr(message, field.name, value)
        elif target and chance.random() < 0.7:
            target[chance.randrange(len(target))] = value
        else:
            target.append(value)
    except ValueError:  # Out of the range of this field's type.
        change_field(message, field, chance)


def _odd_values(field):
    if field.enum_type:
        return list(field.enum_type.values_by_number)
    if field.type == field.TYPE_STRING:
        return sorted(LAYERS) if field.name == "type" else _ODD_NAMES
    if field.type == field.TYPE_BOOL:
        return [False, True]
    return _ODD_FLOATS if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE) else _ODD_NUMBERS
