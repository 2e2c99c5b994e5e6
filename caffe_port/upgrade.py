"""Brings nets of the two older generations (V0 and V1, both ``layers``) into the current format."""

from caffe_port.proto.schema import Message
from msped_core.errors import InputError

# The V1 types whose current name is not simply the same words in camel case.
_V1_TYPES = {
    "ABSVAL": "AbsVal",
    "ARGMAX": "ArgMax",
    "BNLL": "BNLL",
    "HDF5_DATA": "HDF5Data",
    "HDF5_OUTPUT": "HDF5Output",
    "IM2COL": "Im2col",
    "LRN": "LRN",
    "MVN": "MVN",
    "RELU": "ReLU",
    "ROIPOOLING": "ROIPooling",
    "SOFTMAX_LOSS": "SoftmaxWithLoss",
    "TANH": "TanH",
}
_V0_TYPES = {
    "conv": "CONVOLUTION",
    "images": "IMAGE_DATA",
    "innerproduct": "INNER_PRODUCT",
    "pool": "POOLING",
}
# V0 keeps all settings in the layer itself. These are the blocks that they move to.
_V0_BLOCKS = {
    "conv": "convolution_param",
    "im2col": "convolution_param",
    "innerproduct": "inner_product_param",
    "pool": "pooling_param",
    "lrn": "lrn_param",
    "dropout": "dropout_param",
    "concat": "concat_param",
}
_V0_FIELDS = {"biasterm": "bias_term", "kernelsize": "kernel_size"}


def upgrade(net: Message, source: str) -> Message:
    """Change `net` in place: ``layers`` become ``layer``, and ``input`` becomes an Input layer."""
    if net.layer and net.layers:
        raise InputError(f"{source} mixes `layer` and `layers`. Use one of the two.")
    for old in _without_v0_padding(net, source):
        new = net.layer.add(bottom=old.bottom, top=old.top)
        (_from_v0 if old.HasField("layer") else _from_v1)(old, new)
    net.ClearField("layers")
    if net.input:
        _add_input_layer(net, source)
    return net


def current_type(old: str) -> str:
    """The current name of a V0 or V1 layer type."""
    name = _V0_TYPES.get(old, old.upper())
    return _V1_TYPES.get(name, name.title().replace("_", ""))


def _without_v0_padding(net: Message, source: str) -> list[Message]:
    """The old layers. A V0 padding layer becomes the `pad` of the layer that reads it."""
    paddings, kept = {}, []
    for old in net.layers:
        if old.layer.type == "padding":
            if len(old.bottom) != 1 or len(old.top) != 1:
                raise InputError(
                    f"{source}: padding {old.layer.name} needs one bottom and one top."
                )
            paddings[old.top[0]] = old.bottom[0], old.layer.pad
            continue
        if len(old.bottom) == 1 and old.bottom[0] in paddings:
            if old.layer.type not in ("conv", "pool"):
                raise InputError(f"{source}: {old.layer.name} cannot follow a padding layer.")
            old.bottom[0], old.layer.pad = paddings[old.bottom[0]]
        kept.append(old)
    return kept


def _from_v0(old: Message, new: Message) -> None:
    settings = old.layer
    new.name, new.type = settings.name, current_type(settings.type)
    _add_multipliers(settings, new)
    if settings.type in _V0_BLOCKS:
        block = getattr(new, _V0_BLOCKS[settings.type])
        for field, value in settings.ListFields():
            name = _V0_FIELDS.get(field.name, field.name)
            if name in block.DESCRIPTOR.fields_by_name:
                _copy(block, name, value)


def _from_v1(old: Message, new: Message) -> None:
    new.name, new.type = old.name, current_type(old.LayerType.Name(old.type))
    new.include.extend(old.include)
    new.exclude.extend(old.exclude)
    new.loss_weight.extend(old.loss_weight)
    for index, name in enumerate(old.param):
        _param(new, index).name = name
    for index, mode in enumerate(old.blob_share_mode):
        _param(new, index).share_mode = mode
    _add_multipliers(old, new)
    for field, value in old.ListFields():
        if field.name.endswith("_param"):
            _copy(new, field.name, value)


def _add_multipliers(old: Message, new: Message) -> None:
    for index, rate in enumerate(old.blobs_lr):
        _param(new, index).lr_mult = rate
    for index, decay in enumerate(old.weight_decay):
        _param(new, index).decay_mult = decay


def _param(layer: Message, index: int) -> Message:
    return layer.param[index] if index < len(layer.param) else layer.param.add()


def _copy(message: Message, name: str, value: Message) -> None:
    target = getattr(message, name)
    if hasattr(target, "CopyFrom"):
        target.CopyFrom(value)
    elif hasattr(target, "append"):
        target.append(value)
    else:
        setattr(message, name, value)


def _add_input_layer(net: Message, source: str) -> None:
    shapes = [list(shape.dim) for shape in net.input_shape] or [
        net.input_dim[start : start + 4] for start in range(0, len(net.input_dim), 4)
    ]
    if len(shapes) not in (0, len(net.input)) or len(net.input_dim) % 4:
        raise InputError(f"{source}: each input needs one input_shape, or four input_dim.")
    layer = type(net)().layer.add(name="input", type="Input", top=net.input)
    for shape in shapes:
        layer.input_param.shape.add(dim=shape)
    net.layer.insert(0, layer)
    for field in ("input", "input_shape", "input_dim"):
        net.ClearField(field)
