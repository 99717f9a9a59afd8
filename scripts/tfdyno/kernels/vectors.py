"""One cache line of float32 at a time, in LLVM vectors, which it maps to any processor.

Numba vectorises plain loops too, but has no way to ask for a streaming store. An ordinary store
first reads the line that it overwrites, which is a third of the filter's memory traffic.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from tfdyno.kernels.reference import NINTH

LINE_BYTES = 64
LANES = LINE_BYTES // 4
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
# One 4 KiB page: the hardware's own prefetcher stops at each page's end.
_PREFETCH_AHEAD = 1024


@njit(inline="always")
def skew(array: np.ndarray, itemsize: int = 4) -> Any:
    """By how many elements it starts behind the start of a cache line."""
    # Numba does not know array.itemsize as it compiles, so that would cost a division in each row.
    return np.int64(array.ctypes.data % LINE_BYTES) // itemsize


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def store(builder: Any, value: Any, address: Any, streaming: bool) -> None:
    stored = builder.store(value, address, align=LINE_BYTES if streaming else 1)
    if streaming:
        stored.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))


def prefetch(builder: Any, address: Any) -> None:
    """Ask for the line a page beyond `address`. Past the end of an array, this does nothing."""
    byte_pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [byte_pointer, number, number, number])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    ahead = builder.gep(address, [number(_PREFETCH_AHEAD // LANES)])
    for_reading, into_level_2, as_data = number(0), number(2), number(1)
    builder.call(
        function, [builder.bitcast(ahead, byte_pointer), for_reading, into_level_2, as_data]
    )


def lanes_of(builder: Any, low: Any, high: Any, first: int) -> Any:
    """A vector's worth of values from lane `first` on, of two vectors laid end to end."""
    count = low.type.count
    order = ir.Constant(ir.VectorType(ir.IntType(32), count), list(range(first, first + count)))
    return builder.shuffle_vector(low, high, order)


def store_one_step_late(
    builder: Any,
    start: Any,
    end: Any,
    step: Any,
    compute: Callable[[Any], list[Any]],
    write: Callable[[Any, int, Any], None],
) -> None:
    """Generates a loop that stores each result only after the next step's loads.

    A load waits for an earlier store whose address has the same low bits. Where the output starts
    just after the input, that made streaming five times as slow.
    """
    waiting = [cgutils.alloca_once_value(builder, line) for line in compute(start)]
    with cgutils.for_range_slice(builder, builder.add(start, step), end, step) as (at, _):
        for row, line in enumerate(compute(at)):
            write(builder.sub(at, step), row, builder.load(waiting[row]))
            builder.store(line, waiting[row])
    for row, line in enumerate(waiting):
        write(builder.sub(end, step), row, builder.load(line))


def span_smoother(rows: int, streaming: bool) -> Any:
    """A function that fills out[first:stop] of a flattened image, and the same in `rows` rows.

    The span is one or more whole vectors. Streaming needs each row of it to be aligned.
    """

    @intrinsic
    def smooth_span(typing: Any, x: Any, out: Any, first: Any, stop: Any, width: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            source, target, start, end, stride = arguments
            number = start.type

            def address(array: Any, at: Any, down: int, across: int = 0) -> Any:
                shift = builder.add(builder.mul(stride, number(down)), number(across))
                kind = x if array is source else out
                return _address(context, builder, kind, array, builder.add(at, shift))

            def column_sums(at: Any, across: int) -> list[Any]:
                lines = [
                    builder.load(address(source, at, down, across), align=4)
                    for down in range(-1, rows + 1)
                ]
                return [reduce(builder.fadd, lines[row : row + 3]) for row in range(rows)]

            # Each step loads only the right-hand sums. The other two come from shifting those
            # against the previous step's, of which the last two lanes count.
            previous = [
                cgutils.alloca_once_value(builder, lanes_of(builder, sums, sums, 2))
                for sums in column_sums(start, -1)
            ]

            def means(at: Any) -> list[Any]:
                found = []
                for row, right in enumerate(column_sums(at, 1)):
                    if streaming:
                        prefetch(builder, address(source, at, row + 1))
                    before = builder.load(previous[row])
                    builder.store(right, previous[row])
                    left, centre = (lanes_of(builder, before, right, LANES - k) for k in (2, 1))
                    total = reduce(builder.fadd, [left, centre, right])
                    found.append(builder.fmul(total, ir.Constant(_VECTOR, [float(NINTH)] * LANES)))
                return found

            def write(at: Any, row: int, mean: Any) -> None:
                store(builder, mean, address(target, at, row), streaming)

            store_one_step_late(builder, start, end, number(LANES), means, write)

        return types.void(x, out, types.int64, types.int64, types.int64), generate

    return smooth_span


@intrinsic
def copy_line_streaming(typing_context: Any, x: Any, out: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target, at = arguments
        origin = _address(context, builder, x, source, at)
        prefetch(builder, origin)
        line = builder.load(origin, align=4)
        store(builder, line, _address(context, builder, out, target, at), streaming=True)

    return types.void(x, out, types.int64), generate


@intrinsic
def finish_streaming(typing_context: Any) -> Any:
    """Make this thread's streaming stores visible to the others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), generate
