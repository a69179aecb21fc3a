"""pixel · gain + offset as one compiled loop: faster than NumPy's passes and frees the GIL."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from hazewatch.runtime import Compiled, import_openvino

ROWS = 272  # in one call: these stay in the cache, and four calls cover 1080
_WIDTH_STEP = 3 * 128  # OpenVINO fuses only fixed shapes, so few are used


def blend(hazy: NDArray, band: int, gain: NDArray, offset: NDArray, clear: NDArray) -> None:
    """Fill `clear` from `hazy`, both (rows, values) integers, of up to ROWS rows.

    `gain` and `offset` are floats at every `band`th row, from row 0 to row ROWS.
    """
    rows, values = hazy.shape
    width = -(-values // _WIDTH_STEP) * _WIDTH_STEP
    request = _kernel(hazy.dtype, band, width).request()
    pixels = _padded(hazy, ROWS, width).reshape(-1, band, width)
    gain, offset = (_padded(field, len(field), width)[:, None] for field in (gain, offset))
    fields = [gain[:-1], gain[1:], offset[:-1], offset[1:]]
    result = request.infer([pixels, *fields], share_inputs=True, share_outputs=True)[0]
    clear[:] = result.reshape(-1, width)[:rows, :values]


def _padded(array: NDArray, rows: int, columns: int) -> NDArray:
    if array.shape == (rows, columns):
        return array
    padded = np.zeros((rows, columns), array.dtype)
    padded[: len(array), : array.shape[1]] = array
    return padded


@lru_cache(maxsize=32)
def _kernel(dtype: np.dtype, band: int, width: int) -> Compiled:
    openvino = import_openvino()
    ops = openvino.opset13
    hazy = ops.parameter([ROWS // band, band, width], dtype)
    fields = [ops.parameter([ROWS // band, 1, width], np.float32) for _ in range(4)]
    descent = ops.constant(np.arange(band, dtype=np.float32).reshape(1, band, 1) / band)
    gain, offset = (top + (bottom - top) * descent for top, bottom in (fields[:2], fields[2:]))
    rounded = ops.round(ops.convert(hazy, np.float32) * gain + offset, "half_to_even")
    clear = ops.convert(ops.clamp(rounded, 0, np.iinfo(dtype).max), dtype)
    return Compiled(openvino.Model([clear], [hazy, *fields]))
