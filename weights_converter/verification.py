"""Checks an exported model against the NumPy layers."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx

from caffe_port.feeding import example_inputs
from caffe_port.layers.base import Shape
from caffe_port.numpy_engine import Values, run_step
from caffe_port.onnx_engine import start_session
from caffe_port.trace import Step, Trace
from msped_core.errors import CheckFailedError
from msped_core.threads import serial_blas
from weights_converter.comparison import Difference, difference

# Layers may amplify each other's rounding errors, so the whole model is held to less than a layer.
_END_TO_END = 1e-2


def verify(
    run: Trace,
    steps: list[Step],
    exported: tuple[onnx.ModelProto, Values],
    sizes: Sequence[dict[str, Shape]],
) -> None:
    """Raise `CheckFailedError` for the first blob that differs, at any of the `sizes`.

    First every blob is made an output, and each NumPy layer gets the bottoms that ONNX Runtime had.
    That finds a wrong layer even if a later one hides it. Then the model runs as it is written.
    """
    light, constants = exported
    _check_format(light, constants)
    examples = [example_inputs(run.model, each) for each in sizes]
    references = []
    exposed = _with_all_blobs(light, steps)
    for inputs, values in _results(exposed, constants, examples, optimised=False):
        _check_layers(run, steps, values | inputs, inputs)
        references.append({output.name: values[output.name] for output in light.graph.output})
        values.clear()  # Before the next pass fills the memory again.

    jumpy = run.model.downstream_of(lambda layer: layer.data_dependent or not layer.continuous)
    results = _results(light, constants, examples)
    for expected, (inputs, actual) in zip(references, results, strict=True):
        for name in expected:
            blob = run.blobs.get(name, name)
            found = difference(blob, expected[name], actual[name])
            if blob not in jumpy and not found.within(_END_TO_END):
                raise _mismatch(run, found, "the whole model", inputs)


def _check_format(light: onnx.ModelProto, constants: Values) -> None:
    """onnx's full checker, with the large constants as inputs so that they are not copied."""
    model = onnx.ModelProto()
    model.CopyFrom(light)
    for name, array in constants.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, array.shape))
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise CheckFailedError(f"The exported model is not valid ONNX: {error}") from None


def _with_all_blobs(light: onnx.ModelProto, steps: list[Step]) -> onnx.ModelProto:
    exposed = onnx.ModelProto()
    exposed.CopyFrom(light)
    present = {output.name for output in light.graph.output}
    exposed.graph.output.extend(
        onnx.helper.make_tensor_value_info(top, onnx.TensorProto.FLOAT, None)
        for step in steps
        for top in step.tops
        if top not in present
    )
    return exposed


def _results(
    model: onnx.ModelProto, constants: Values, examples: list[Values], optimised: bool = True
) -> Iterator[tuple[Values, Values]]:
    """Each example, and the model's outputs for it."""
    names = [output.name for output in model.graph.output]
    try:
        session = start_session(model, constants, brief=True, optimised=optimised)
        for inputs in examples:
            yield inputs, dict(zip(names, session.run(names, inputs), strict=True))
    except Exception as error:  # ONNX Runtime's errors have no common class of their own.
        raise CheckFailedError(f"ONNX Runtime cannot run the exported model: {error}") from None


def _check_layers(run: Trace, steps: list[Step], values: Values, inputs: Values) -> None:
    with serial_blas():
        for step in steps:
            step.layer.forget()
            tops = run_step(run.model, step, [values[name] for name in step.bottoms])
            step.layer.prepared.clear()
            for name, expected in zip(step.tops, tops, strict=False):
                if not (found := difference(run.blobs[name], expected, values[name])).within():
                    origin = f"layer {step.layer.name} ({step.layer.type})"
                    raise _mismatch(run, found, origin, inputs)


def _mismatch(run: Trace, found: Difference, origin: str, inputs: Values) -> CheckFailedError:
    sizes = ", ".join(f"{name} {array.shape}" for name, array in inputs.items())
    amount = f"by {found.error:.3g}" if np.isfinite(found.error) else "in shape or in NaN"
    return CheckFailedError(
        f"{run.model.source}: the blob {found.name}, from {origin}, differs between ONNX and NumPy "
        f"{amount}, where values reach {found.scale:.3g} (inputs: {sizes}). Nothing was written."
    )
