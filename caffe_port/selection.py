"""Picks the layers of a prototxt that are to run, and refuses those that cannot."""

from collections.abc import Container, Iterable, Sequence

from caffe_port.definition import Definition
from caffe_port.layers.base import Shape
from caffe_port.proto.schema import Message
from msped_core.errors import InputError, check_choice


def select_layers(
    definition: Definition,
    state: tuple[int, int, Iterable[str]],
    outputs: Sequence[str] | None,
    inputs: dict[str, Shape],
) -> list[Message]:
    """The layers of a phase, level and stages that `outputs` need. `inputs` replace data layers."""
    phase, level, stages = state
    stages = {*definition.net.state.stage, *stages}
    specs = [spec for spec in definition.net.layer if _included(spec, phase, level, stages)]
    if not specs:
        raise InputError(f"{definition.source} has no layers in this phase, level and stage.")
    return [_as_input(spec, inputs) for spec in _needed_for(specs, outputs)]


def _included(spec: Message, phase: int, level: int, stages: set[str]) -> bool:
    def meets(rule: Message) -> bool:
        return (
            (not rule.HasField("phase") or rule.phase == phase)
            and (not rule.HasField("min_level") or rule.min_level <= level)
            and (not rule.HasField("max_level") or level <= rule.max_level)
            and stages.issuperset(rule.stage)
            and stages.isdisjoint(rule.not_stage)
        )

    return any(map(meets, spec.include)) if spec.include else not any(map(meets, spec.exclude))


def _needed_for(specs: list[Message], outputs: Sequence[str] | None) -> list[Message]:
    """The layers that `outputs` depend on, and any that work in place on those blobs."""
    if not outputs:
        return specs
    blobs = dict.fromkeys(top for spec in specs for top in spec.top)
    for name in outputs:
        check_choice("blob", name, blobs)
    needed, kept = set(outputs), []
    for spec in reversed(specs):
        if needed.intersection(spec.top):
            needed.update(spec.bottom)
            kept.append(spec)
    return kept[::-1]


def _as_input(spec: Message, given: dict[str, Shape]) -> Message:
    if spec.bottom or not spec.top or not set(spec.top) <= set(given):
        return spec
    stand_in = type(spec)(name=spec.name, type="Input", top=spec.top)
    for top in spec.top:
        stand_in.input_param.shape.add(dim=given[top])
    return stand_in


def kind_of(spec: Message) -> str:
    """The name under which a layer's class is registered."""
    return spec.python_param.layer if spec.type == "Python" else spec.type


def refuse_unknown(specs: list[Message], definition: Definition, kinds: Container[str]) -> None:
    """Name every layer that cannot run, and the blobs at which the net can be cut."""
    problems = []
    for spec in specs:
        if spec.type == "Python" and kind_of(spec) not in kinds:
            where = f"{spec.python_param.module}.{spec.python_param.layer}"
            problems.append((spec, f"the Python layer {where}, which is never imported"))
        elif kind_of(spec) not in kinds:
            problems.append((spec, "an unknown type" if spec.bottom else "it reads a data set"))
        elif spec.name in definition.unknown:
            problems.append((spec, f"the unknown setting {definition.unknown[spec.name]}"))
    if not problems:
        return
    listed = "".join(f"\n  {spec.name} ({spec.type}): {why}" for spec, why in problems)
    first = problems[0][0]
    if first.bottom:
        earlier = [blob for blob in first.bottom if blob not in first.top] or first.bottom
        remedy = f"Cut the net at a blob before them, with --outputs {','.join(earlier)}"
    else:
        remedy = f"Use a deploy prototxt, or give a --shape for each of {', '.join(first.top)}"
    raise InputError(
        f"{definition.source} has layers that cannot run:{listed}\n{remedy} (in Python, `outputs` "
        "and `input_shapes`), or add your own layer with caffe_port.register_layer."
    )
