"""SIMD vectors for kernels: 64 bytes of one numeric type, with the arithmetic operators.

They lower to LLVM's portable vector types and name no instruction set, so one vector is one
register with AVX-512, two with AVX2 and four with NEON. In an operation on a vector and a scalar,
the scalar is broadcast to every lane. Comparisons return masks, which `where` takes.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from lifecourse._core.typing import AnyArray

VECTOR_BYTES = 64
type Vector = Any
type _Emitter = Callable[[Any, Any, Any, Any], Any]
"""`emit(builder, dtype, a, b)` generates the LLVM instructions of a binary operation."""


def get_lane_count(dtype: DTypeLike) -> int:
    """Return the number of elements of `dtype` in one vector."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def allocate_workspace(*shape: int, dtype: DTypeLike = np.float64) -> AnyArray:
    """Return a zeroed array of vectors, aligned to a cache line, with the lanes as a last axis."""
    byte_count = math.prod(shape) * VECTOR_BYTES
    buffer = np.zeros(byte_count + VECTOR_BYTES, np.uint8)
    offset = -buffer.ctypes.data % VECTOR_BYTES
    return buffer[offset : offset + byte_count].view(dtype).reshape(*shape, get_lane_count(dtype))


def _declare_intrinsic(name: str) -> Callable[..., Vector]:
    def function(*arguments: Any) -> Vector:
        raise TypeError(f"{name}() can be called only inside kernels.")

    function.__name__ = name
    function.__qualname__ = name
    return function


load = _declare_intrinsic("load")
"""`load(array, index)`: the vector at `index` in a contiguous array, whatever its shape."""
store = _declare_intrinsic("store")
"""`store(array, index, vector)`: the inverse of `load`."""
splat = _declare_intrinsic("splat")
"""`splat(array, scalar)`: a vector of the array's dtype with `scalar` in every lane."""
maximum = _declare_intrinsic("maximum")
"""`maximum(a, b)`: the maximum in each lane."""
minimum = _declare_intrinsic("minimum")
"""`minimum(a, b)`: the minimum in each lane."""
count_bits = _declare_intrinsic("count_bits")
"""`count_bits(vector)`: the population count of each lane."""
prefetch = _declare_intrinsic("prefetch")
"""`prefetch(array, index)`: a hint that this element of a flat array will soon be read."""
where = _declare_intrinsic("where")
"""`where(mask, a, b)`: the lanes of `a` where `mask` is true and of `b` elsewhere."""


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lane_count: int | None = None) -> None:
        self.dtype = dtype
        self.lane_count = lane_count or VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype} x {self.lane_count})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        is_mask = vector_type.dtype == types.boolean
        lane_type = ir.IntType(1) if is_mask else manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(lane_type, vector_type.lane_count))


def _find_vector_type(*operand_types: Any) -> Any:
    return next((operand for operand in operand_types if isinstance(operand, _VectorType)), None)


def _get_vector_type(array_type: Any) -> _VectorType | None:
    """Return the type of an array's vectors, or None unless it is C-contiguous."""
    return _VectorType(array_type.dtype) if getattr(array_type, "layout", None) == "C" else None


def _emit_broadcast(
    context: Any, builder: Any, value: Any, value_type: Any, vector_type: _VectorType
) -> Any:
    """Convert a scalar to `vector_type`. A vector is returned unchanged."""
    if isinstance(value_type, _VectorType):
        return value
    undefined = ir.Constant(context.get_value_type(vector_type), ir.Undefined)
    scalar = context.cast(builder, value, value_type, vector_type.dtype)
    first_lane = builder.insert_element(undefined, scalar, ir.IntType(32)(0))
    zero_indices = ir.Constant(ir.VectorType(ir.IntType(32), vector_type.lane_count), None)
    return builder.shuffle_vector(first_lane, undefined, zero_indices)


def _emit_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Compute the address of the vector that the arguments `(array, index)` refer to."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    pointer_type = context.get_value_type(_VectorType(signature.args[0].dtype)).as_pointer()
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(array.data, pointer_type), [index], inbounds=True)


def _infer_store_type(array: Any, index: Any, vector: Any) -> Any:
    return types.none if vector == _get_vector_type(array) else None


type_callable(load)(lambda context: lambda array, index: _get_vector_type(array))
type_callable(splat)(lambda context: lambda array, scalar: _get_vector_type(array))
type_callable(store)(lambda context: _infer_store_type)
type_callable(prefetch)(lambda context: lambda array, index: types.none)
type_callable(count_bits)(lambda context: lambda vector: _find_vector_type(vector))
type_callable(where)(lambda context: lambda mask, a, b: _find_vector_type(a, b))


@lower_builtin(load, types.Array, types.Integer)
def _lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_emit_address(context, builder, signature, values), align=1)


@lower_builtin(store, types.Array, types.Integer, _VectorType)
def _lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _emit_address(context, builder, signature, values), align=1)
    return context.get_dummy_value()


@lower_builtin(prefetch, types.Array, types.Integer)
def _lower_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    address = builder.bitcast(builder.gep(array.data, [values[1]]), cgutils.voidptr_t)
    function_type = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    flags = (0, 2, 1)  # for reading, with locality 2 of 3, into the data cache
    builder.call(function, [address, *map(cgutils.int32_t, flags)])
    return context.get_dummy_value()


@lower_builtin(splat, types.Array, types.Number)
def _lower_splat(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _emit_broadcast(context, builder, values[1], signature.args[1], signature.return_type)


@lower_builtin(count_bits, _VectorType)
def _lower_count_bits(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    llvm_type = values[0].type
    name = f"llvm.ctpop.v{signature.return_type.lane_count}{llvm_type.element}"
    function_type = ir.FunctionType(llvm_type, [llvm_type])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), values)


@lower_builtin(where, _VectorType, types.Any, types.Any)
def _lower_where(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    a = _emit_broadcast(context, builder, values[1], signature.args[1], signature.return_type)
    b = _emit_broadcast(context, builder, values[2], signature.args[2], signature.return_type)
    return builder.select(values[0], a, b)


def _register_binary(function: Any, emit: _Emitter, *, returns_mask: bool = False) -> None:
    """Register `function` with Numba for two vectors, or for a vector and a scalar."""

    def infer_result_type(a: Any, b: Any) -> Any:
        vector_type = _find_vector_type(a, b)
        if vector_type is None:
            return None
        if not all(item == vector_type or isinstance(item, types.Number) for item in (a, b)):
            return None
        return _VectorType(types.boolean, vector_type.lane_count) if returns_mask else vector_type

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector_type = _find_vector_type(*signature.args)
        a = _emit_broadcast(context, builder, values[0], signature.args[0], vector_type)
        b = _emit_broadcast(context, builder, values[1], signature.args[1], vector_type)
        return emit(builder, vector_type.dtype, a, b)

    type_callable(function)(lambda context: infer_result_type)
    lower_builtin(function, _VectorType, _VectorType)(lower)
    lower_builtin(function, _VectorType, types.Number)(lower)
    lower_builtin(function, types.Number, _VectorType)(lower)


def _make_instruction_emitter(integer_opcode: str, float_opcode: str = "") -> _Emitter:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        opcode = float_opcode if isinstance(dtype, types.Float) else integer_opcode
        return getattr(builder, opcode)(a, b)

    return emit


def _make_comparison_emitter(symbol: str) -> _Emitter:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(symbol, a, b)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, a, b)

    return emit


def _make_extremum_emitter(symbol: str) -> _Emitter:
    compare = _make_comparison_emitter(symbol)
    return lambda builder, dtype, a, b: builder.select(compare(builder, dtype, a, b), a, b)


_register_binary(operator.add, _make_instruction_emitter("add", "fadd"))
_register_binary(operator.sub, _make_instruction_emitter("sub", "fsub"))
_register_binary(operator.mul, _make_instruction_emitter("mul", "fmul"))
_register_binary(operator.and_, _make_instruction_emitter("and_"))
_register_binary(operator.or_, _make_instruction_emitter("or_"))
_register_binary(operator.xor, _make_instruction_emitter("xor"))
_register_binary(operator.rshift, _make_instruction_emitter("lshr"))
_register_binary(operator.eq, _make_comparison_emitter("=="), returns_mask=True)
_register_binary(operator.lt, _make_comparison_emitter("<"), returns_mask=True)
_register_binary(maximum, _make_extremum_emitter(">"))
_register_binary(minimum, _make_extremum_emitter("<"))
