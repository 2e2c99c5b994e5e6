"""Converting and looking into Caffe nets."""

from jobs import Job, reference, sizes
from models import depthwise_net, random_weights

import caffe_port
import prototxt
import weights_converter
from caffe_port.drawing import draw
from caffe_port.feeding import example_inputs
from caffe_port.summary import summarise
from caffe_port.timing import time_layers

MEGABYTES = {"squeezenet_v1_1": 5, "resnet50": 102, "vgg16": 553}
LAYERS = 6, 102, 1002


def _convert(name, suffix, call):
    definition = (
        prototxt.path(name)
        if name == "vgg16"
        else reference(f"caffe/prototxts/{name}_deploy.prototxt")
    )
    files, target = (definition, random_weights(definition)), f"out/net.{suffix}"
    size, command = f"{name}, {MEGABYTES[name]} MB", ["convert", *files, "-o", target]
    return Job(
        f"Convert to .{suffix}", size, lambda: call(*files, target), command, MEGABYTES[name]
    )


@sizes(*MEGABYTES)
def to_onnx(name):
    job = _convert(name, "onnx", lambda *files: weights_converter.to_onnx(*files[:2]))
    job.command_limit, job.gigabytes = 15, 2.5
    return job


@sizes(*MEGABYTES)
def to_hdf5(name):
    return _convert(name, "h5", lambda net, *files: weights_converter.convert_weights(*files, net))


def _deep(tool, layers, call, *options):
    """`call` gets a function that loads a small net of so many `layers`."""
    definition = depthwise_net([(32, 1)] * (layers // 4), side=64)
    files = definition, random_weights(definition)

    def load(**more):
        return caffe_port.Net(*files, caffe_port.TEST, **more)

    command = "net", tool, *files, *options
    return Job(f"Net {tool}", f"{layers:,} layers", lambda: call(load), command, layers)


def _inputs(net):
    return example_inputs(net.model, net.model.inputs)


@sizes(*LAYERS)
def summary(layers):
    return _deep("summary", layers, lambda load: summarise(load().model))


@sizes(*LAYERS)
def drawing(layers):
    file = "out/net.svg"
    return _deep("draw", layers, lambda load: draw(load().model, file), "-o", file)


@sizes(*LAYERS)
def difference(layers):
    def call(load):
        nets = load(backend="numpy"), load(backend="onnx")
        return weights_converter.compare_nets(*nets, _inputs(nets[0]))

    return _deep("diff", layers, call)


@sizes(*LAYERS)
def layer_times(layers):
    return _deep("time", layers, lambda load: time_layers(net := load(), _inputs(net), 5))
