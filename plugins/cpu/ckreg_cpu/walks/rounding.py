"""Conversions that round once, to nearest even, and saturate where the contract says so."""

import functools
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ckreg.ops import NUMPY_DTYPES

Array = NDArray[Any]
_finfo: Any = ml_dtypes.finfo
_BY_TABLE = {kind for name, kind in NUMPY_DTYPES.items() if name == "f16" or name[0] == "e"}
_LOOKUP_SIZE = 1024  # below it, NumPy's own conversion is quicker


@functools.cache
def _table(dtype: np.dtype[Any]) -> Array:
    codes = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}")
    return codes.view(dtype).astype(np.float32)


def widened(array: Array, compute: np.dtype[Any]) -> Array:
    """It may be `array` itself."""
    # NumPy converts f16 and fp8 bit by bit.
    if array.size >= _LOOKUP_SIZE and array.dtype in _BY_TABLE:
        array = _table(array.dtype).take(array.view(f"u{array.itemsize}"), mode="wrap")
    return array.astype(compute, copy=False)


def store(target: Array, values: Any) -> None:
    kind = target.dtype
    if kind == getattr(values, "dtype", None):
        target[...] = values
    elif kind.kind in "iu":
        limits = np.iinfo(kind)
        rounded = np.nan_to_num(np.rint(values))
        target[...] = rounded.clip(limits.min, limits.max)
        if kind.itemsize == 8:  # The largest is no float.
            np.copyto(target, limits.max, where=rounded >= limits.max)
    elif kind.itemsize > 2 or kind == np.float16:
        target[...] = values if kind.kind == "c" else np.real(values)
    else:
        most = np.float32(_finfo(kind).max)
        single = _rounded_to_odd(np.asarray(values))
        target[...] = single.clip(-most, most) if kind.itemsize == 1 else single


def _rounded_to_odd(values: Array) -> Any:
    """To f32, with the last bit set if that is inexact, so that a second rounding is right."""
    if values.dtype == np.float32:
        return values
    nearest = values.astype(np.float32)
    bits = nearest.view(np.uint32) - (abs(nearest) > abs(values))
    return (bits | (nearest != values)).view(np.float32)
