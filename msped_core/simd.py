"""Vectors of float32 for kernels: values that add and multiply like numbers, lane by lane.

LLVM maps a vector of any length onto the registers that the processor has. Nothing here checks
bounds. Importing this module imports numba.
"""

import operator
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_HAS_AVX512 = bool(binding.get_host_cpu_features().get("avx512f"))

# Six vectors of WIDE lanes, and one more, fill the registers.
NARROW, WIDE = (16, 64) if _HAS_AVX512 else (8, 16)


class _Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(_FLOAT, kind.lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: int) -> Any:
    """`value` as a vector: itself, or a number in every lane."""
    if isinstance(kind, _Vector):
        return value
    empty = ir.Constant(ir.VectorType(_FLOAT, lanes), None)
    first = builder.insert_element(
        empty, context.cast(builder, value, kind, types.float32), _INT(0)
    )
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT, lanes), None))


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The `lanes` values from the flat `index` of a contiguous array. `lanes` is a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, kind.as_pointer()), align=4)

    return _Vector(lanes.literal_value)(array, types.intp, lanes), generate


@intrinsic(prefer_literal=True)
def zeros(typing: Any, lanes: Any) -> Any:
    """A vector of zeros."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return _Vector(lanes.literal_value)(lanes), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector at the flat `index` of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(
            arguments[2], builder.bitcast(address, arguments[2].type.as_pointer()), align=4
        )

    return types.void(array, types.intp, vector), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring the flat `index` into the second-level cache. It may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, signature, arguments), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(2), _INT(1)])

    return types.void(array, types.intp), generate


def _lanewise(instruction: Any) -> Any:
    """An operation on two vectors, or on a vector and a number."""

    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, _Vector) else right

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            return instruction(
                builder, *(_spread(context, builder, *p, vector.lanes) for p in pairs)
            )

        return vector(left, right), generate

    return operation


def _define(symbol: Any, name: str) -> None:
    """Give vectors an operator. A product and a sum may be fused."""
    operation = _lanewise(lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"]))

    @overload(symbol, strict=False, jit_options={"forceinline": True})
    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, _Vector) or isinstance(right, _Vector):
            return lambda left, right: operation(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
