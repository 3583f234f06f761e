"""Packs 4-bit weights."""

from typing import Any, TypeVar

from ckreg.errors import ArgumentError, ArgumentTypeError

Array = TypeVar("Array")


def pack_int4(b: Array) -> Array:
    """Turns int8 values from -8 to 7, [..., K, N], into the `b` of a call with b_dtype="i4".

    The result is [..., ceil(K / 2), N] and column-major. A byte holds an even k in its low half and
    the next in its high half, each in two's complement.
    """
    values: Any = b
    if str(getattr(b, "dtype", "")).rpartition(".")[2] != "int8" or values.ndim < 2:
        raise ArgumentTypeError("pack_int4 takes an int8 array of two or more dimensions.")
    if ((values < -8) | (values > 7)).any():
        raise ArgumentError("pack_int4 takes values from -8 to 7.")
    rows = values.swapaxes(-1, -2)
    packed, high = rows[..., 0::2] & 15, rows[..., 1::2] << 4
    packed[..., : high.shape[-1]] |= high
    # Flattening copies into row-major order, in NumPy, PyTorch and CuPy alike.
    result: Array = packed.flatten().reshape(packed.shape).swapaxes(-1, -2)
    return result
