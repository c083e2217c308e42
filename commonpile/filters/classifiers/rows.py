"""Sums of rows picked from tables that are larger than the processor's caches."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from commonpile.text.hashing import U64
from commonpile.text.masks import lean_kernel, operation

LOOK_AHEAD = 24


@operation
def prefetch(_context: Any, table: Any, _row: Any) -> Any:
    """Starts to load `table[row]`, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(array.strides, 0))
        address = cgutils.pointer_add(builder, array.data, offset, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, all_levels, data_cache = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, read, all_levels, data_cache])

    return types.void(table, types.int64), generate


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view with the type of a prepared array, so that kernels compile once for both."""
    view = array.view()
    view.flags.writeable = False
    return view


@lean_kernel
def add_row_groups(
    table: NDArray[np.float32],
    rows: NDArray[np.uint32],
    bounds: NDArray[np.int64],
    sums: NDArray[np.float64],
) -> None:
    """Adds the table's `rows[bounds[i] : bounds[i + 1]]` to `sums[i]`, in order."""
    last = table.shape[1] - 1
    for column in range(0, last + 1, 4):  # four sums fit in registers; the last may be repeated
        a, b = U64(column), U64(min(column + 1, last))
        c, d = U64(min(column + 2, last)), U64(min(column + 3, last))
        for group in range(len(bounds) - 1):
            sum_a, sum_b = sums[group, a], sums[group, b]
            sum_c, sum_d = sums[group, c], sums[group, d]
            for index in range(bounds[group], bounds[group + 1]):
                prefetch(table, rows[U64(min(index + LOOK_AHEAD, len(rows) - 1))])
                row = rows[U64(index)]
                sum_a += table[row, a]
                sum_b += table[row, b]
                sum_c += table[row, c]
                sum_d += table[row, d]
            sums[group, a], sums[group, b] = sum_a, sum_b
            sums[group, c], sums[group, d] = sum_c, sum_d
