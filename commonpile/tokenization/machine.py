"""How the encoder is compiled, and the machine operations that it needs."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

LANES = 16
I64: Any = np.int64
"""Makes what is an `int` in compiled code."""

# The encoder allocates nothing, so reference counts, which cost more than a cached word, are off.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
entry_point = njit(cache=True, nogil=True, **_OPTIONS)
helper = njit(forceinline=True, **_OPTIONS | {"no_cpython_wrapper": True})
"""Inlined by LLVM, which compiles several times faster than numba's own inlining."""
_operation: Any = intrinsic  # callers leave out the first argument, which its type does not say


def _address(context: Any, builder: Any, signature: Any, arguments: Any, of: ir.Type) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), of.as_pointer())


@_operation
def store_word(_context: Any, array: Any, _at: Any, _word: Any) -> Any:
    """Writes eight bytes over the items from `array[at]` on. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, ir.IntType(64))
        builder.store(arguments[2], address, align=1)

    return types.void(array, types.int64, types.uint64), generate


@_operation
def least_of_lanes(_context: Any, array: Any, _at: Any) -> Any:
    """The minimum of the uint32 values `array[at : at + LANES]`. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(32), LANES)
        kind = ir.FunctionType(ir.IntType(32), [vector])
        least = get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.umin.v{LANES}i32")
        lanes = builder.load(_address(context, builder, signature, arguments, vector), align=4)
        return builder.zext(builder.call(least, [lanes]), ir.IntType(64))

    return types.int64(array, types.int64), generate


@_operation
def items_per_word(_context: Any, array: Any) -> Any:
    """How many of the array's items fill eight bytes: a constant, which `itemsize` is not."""

    def generate(context: Any, *_: Any) -> Any:
        return context.get_constant(types.int64, 64 // array.dtype.bitwidth)

    return types.int64(array), generate


@_operation
def prefetch(_context: Any, array: Any, _at: Any) -> Any:
    """Starts to load `array[at]` into the processor's cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, flag = (
            _address(context, builder, signature, arguments, ir.IntType(8)),
            ir.IntType(32),
        )
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        fetch = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, flag(0), flag(3), flag(1)])  # to read, nearest level, data

    return types.void(array, types.uint64), generate
