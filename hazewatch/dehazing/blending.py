"""pixel · gain + offset as one compiled loop: faster than NumPy's passes and frees the GIL."""

from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from hazewatch.runtime import Compiled, import_openvino

ROWS = 270  # in one call: these stay in the cache, and four calls cover 1080
_WIDTH_STEP = 3 * 128  # OpenVINO fuses only fixed shapes, so few are used
_WIDE = 3 * 2048  # values from which padding a frame or two takes as long as compiling its shape


def blend(inputs: list[NDArray], band: int, gain: NDArray, offset: NDArray, clear: NDArray) -> None:
    """Fill `clear`, (rows, values) integers of up to ROWS rows.

    `inputs` are the hazy pixels and, if the gain acts on only a part of them, that part.
    `gain` and `offset` are floats at every `band`th row, from row 0 to row ROWS.
    The result is rounded down.
    """
    rows, values = clear.shape
    width = values if values > _WIDE else values + -values % _WIDTH_STEP
    shape = (ROWS // band, band, width)
    inputs = [_padded(each.reshape(rows, -1), ROWS, width).reshape(shape) for each in inputs]
    gain, offset = (_padded(field, len(field), width)[:, None] for field in (gain, offset))
    fields = [gain[:-1], offset[:-1], gain[1:], offset[1:]]
    fits = clear.shape == (ROWS, width)
    result = clear if fits else np.empty((ROWS, width), clear.dtype)
    # `infer` would keep arrays that it is handed, and their whole frames, until its next call.
    arrays = [np.require(each, requirements=["C", "W"]) for each in (*inputs, *fields)]
    shared = partial(import_openvino().Tensor, shared_memory=True)
    with _kernel(clear.dtype, shape, len(inputs)).request() as request:
        request.set_input_tensors(dict(enumerate(map(shared, arrays))))
        request.set_output_tensor(shared(result.reshape(shape)))
        request.infer(share_outputs=True)
    if not fits:
        clear[:] = result[:rows, :values]


def _padded(array: NDArray, rows: int, columns: int) -> NDArray:
    if array.shape == (rows, columns):
        return array
    padded = np.zeros((rows, columns), array.dtype)
    padded[: len(array), : array.shape[1]] = array
    return padded


@lru_cache(maxsize=32)
def _kernel(dtype: np.dtype, shape: tuple[int, int, int], count: int) -> Compiled:
    openvino, (bands, band, width) = import_openvino(), shape
    ops = openvino.opset13
    inputs = [ops.parameter(shape, dtype) for _ in range(count)]
    fields = [ops.parameter([bands, 1, width], np.float32) for _ in range(4)]
    descent = np.arange(band, dtype=np.float32).reshape(1, band, 1) / band
    hazy, *part = (ops.convert(each, np.float32) for each in inputs)
    amplified = part[0] if part else hazy
    # Blending two results takes fewer operations than blending the gains and the offsets.
    top, bottom = (amplified * gain + offset for gain, offset in (fields[:2], fields[2:]))
    blended = top * ops.constant(1 - descent) + bottom * ops.constant(descent)
    whole = blended + (hazy - amplified) if part else blended
    clear = ops.convert(ops.clamp(whole, 0, np.iinfo(dtype).max), dtype)
    return Compiled(openvino.Model([clear], [*inputs, *fields]))
