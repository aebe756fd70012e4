"""Runs of numbers that a loop holds in vector registers, which numba's arrays cannot express.

Lanes can be added, and multiplied by a number. LLVM splits them into the registers that the processor has.
"""

import operator
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # Callers leave out the first parameter.
# In bytes. Four such lanes fill half of the registers, or less.
WIDE = 128 if binding.get_host_cpu_features().get("avx512f") else 64
_FLAGS = ("contract",)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"lanes({dtype}, {count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _address(context: Any, builder: Any, row: Any, kind: Lanes, values: Any) -> Any:
    start = builder.gep(context.make_array(row)(context, builder, values[0]).data, [values[1]])
    return builder.bitcast(start, context.get_value_type(kind).as_pointer())


def _repeated(context: Any, builder: Any, kind: Lanes, number: Any) -> Any:
    empty = ir.Constant(context.get_value_type(kind), None)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), kind.count), None))


@intrinsic(prefer_literal=True)
def load(_: Any, row: Any, at: Any, size: Any) -> Any:
    """From row[at] on, `size` bytes, which must be a constant and a power of two."""
    if not isinstance(size, types.IntegerLiteral):
        return None
    kind = Lanes(row.dtype, 8 * size.literal_value // row.dtype.bitwidth)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, row, kind, values), align=1)

    return kind(row, types.intp, size), generate


@intrinsic
def filled(_: Any, like: Any, number: Any) -> Any:
    return like(like, like.dtype), lambda context, builder, _, values: _repeated(context, builder, like, values[1])


@intrinsic
def store(_: Any, row: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, row, lanes, values), align=1)

    return types.none(row, types.intp, lanes), generate


@intrinsic
def _add(_: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda _, builder, __, values: builder.fadd(*values, flags=_FLAGS)


@intrinsic
def _multiply(_: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda _, builder, __, values: builder.fmul(*values, flags=_FLAGS)


@overload(operator.add, jit_options={"forceinline": True})
@overload(operator.iadd, jit_options={"forceinline": True})
def _sum(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202  # numba wants both signatures equal.
    return (lambda left, right: _add(left, right)) if isinstance(left, Lanes) else None


@overload(operator.mul, jit_options={"forceinline": True})
def _product(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    return (lambda left, right: _multiply(left, filled(left, right))) if isinstance(left, Lanes) else None


@intrinsic
def square(_: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda _, builder, __, values: builder.fmul(*values, *values, flags=_FLAGS)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda _, builder, __, values: builder.select(builder.fcmp_ordered(">", *values), *values)


@intrinsic
def at_least(_: Any, lanes: Any, bounds: Any) -> Any:
    """An integer with a bit for each of up to 64 lanes, which is set if the lane is at least its bound."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        mask = builder.fcmp_ordered(">=", *values)
        return builder.zext(builder.bitcast(mask, ir.IntType(lanes.count)), ir.IntType(64))

    return types.int64(lanes, lanes), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(0))


@intrinsic
def prefetch(_: Any, row: Any, at: Any) -> Any:
    """Start to bring row[at] into the second-level cache. It may lie outside the row."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        address, word = _address(context, builder, row, Lanes(types.int8, 1), values), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [address, *map(word, (0, 2, 1))])

    return types.none(row, types.intp), generate
