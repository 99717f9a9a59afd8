"""Four neighbouring pixels in one memory instruction, which Numba's indexing cannot ask for.

Positions count pixels from the start of a contiguous array, and must be multiples of four.
"""

from typing import Any

import numpy as np
from numba import config

if config.ENABLE_CUDASIM:  # which runs kernels as Python, and so cannot run LLVM code

    def load_six(x: Any, at: int, left: int, right: int) -> tuple[Any, ...]:
        assert at % 4 == 0
        pixels = (x[np.unravel_index(at + shift, x.shape)] for shift in (left, 0, 1, 2, 3, right))
        return tuple(map(np.uint32 if x.dtype == np.uint8 else np.float32, pixels))

    def store_four(out: Any, at: int, pixels: tuple[Any, ...]) -> None:
        assert at % 4 == 0
        for shift, pixel in enumerate(pixels):
            out[np.unravel_index(at + shift, out.shape)] = pixel

else:
    from llvmlite import ir
    from numba import types
    from numba.cuda.extending import intrinsic

    _LANE = ir.IntType(32)

    def _pointers(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> tuple[Any, Any]:
        """To the pixel at `at`, and to the four from there."""
        pixel = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
        vector = ir.VectorType(context.get_data_type(kind.dtype), 4)
        return pixel, builder.bitcast(pixel, vector.as_pointer())

    @intrinsic
    def load_six(typing: Any, x: Any, at: Any, left: Any, right: Any) -> Any:
        """The pixel at `at + left`, the four from `at`, and the one at `at + right`."""
        result = types.UniTuple(x.dtype, 6)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pixel, vector = _pointers(context, builder, x, *arguments[:2])
            four = builder.load(vector, align=x.dtype.bitwidth // 2)
            before, after = (builder.load(builder.gep(pixel, [shift])) for shift in arguments[2:])
            middle = [builder.extract_element(four, _LANE(lane)) for lane in range(4)]
            return context.make_tuple(builder, result, [before, *middle, after])

        return result(x, types.int64, types.int64, types.int64), generate

    @intrinsic
    def store_four(typing: Any, out: Any, at: Any, pixels: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            _, vector = _pointers(context, builder, out, *arguments[:2])
            four = ir.Constant(ir.VectorType(context.get_data_type(out.dtype), 4), ir.Undefined)
            for lane in range(4):
                pixel = builder.extract_value(arguments[2], lane)
                pixel = context.cast(builder, pixel, pixels[lane], out.dtype)
                four = builder.insert_element(four, pixel, _LANE(lane))
            builder.store(four, vector, align=out.dtype.bitwidth // 2)

        return types.void(out, types.int64, pixels), generate
