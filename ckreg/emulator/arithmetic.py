"""The integer functions behind the ALU tables, on arrays that broadcast against one another."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ckreg.emulator.storage import Array

Function = Callable[..., Any]

INTEGER_COMPARISONS: dict[str, Function] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lg": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
BITWISE: dict[str, Function] = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
}


def identity(a: Array) -> Array:
    """Enough for most conversions too, since a result is cast to its declared type."""
    return a


# NumPy combines an array with one of no axes in half the time that it takes with a Python integer.
_COUNT_MASKS = {
    np.dtype(f"{kind}{n}"): np.array(8 * n - 1, f"{kind}{n}") for kind in "ui" for n in (2, 4, 8)
}
_WIDE = {"u": np.dtype(np.uint64), "i": np.dtype(np.int64)}


def _count(a: Array, count: Array) -> Any:
    return count.astype(a.dtype, copy=False) & _COUNT_MASKS[a.dtype]


def shift_left(a: Array, count: Array) -> Any:
    return a << _count(a, count)


def shift_right(a: Array, count: Array) -> Any:
    return a >> _count(a, count)


def bit_field_mask(width: Array, offset: Array) -> Any:
    return shift_left(shift_left(np.ones_like(width), width) - 1, offset)


def extract(a: Array, offset: Array, width: Array) -> Any:
    """A bit field, sign-extended if `a` is signed. NumPy's shifts saturate at the full width."""
    bits = 8 * a.itemsize
    spare = (bits - np.minimum(width, bits)).astype(a.dtype)
    return shift_right(a, offset) << spare >> spare


def wide_product(a: Array, b: Array) -> Any:
    wide = _WIDE[a.dtype.kind]
    return a.astype(wide) * b.astype(wide)


def high_product(a: Array, b: Array) -> Any:
    return wide_product(a, b) >> 32


def low_24(a: Array) -> Any:
    return a << 8 >> 8


def add_with_carry(a: Array, b: Array, carry: Array | None = None) -> tuple[Array, Array]:
    total = a + b
    if carry is None:
        return total, total < a
    result = total + carry
    return result, (total < a) | (result < total)


def subtract_with_borrow(a: Array, b: Array, borrow: Array | None = None) -> tuple[Array, Array]:
    difference = a - b
    if borrow is None:
        return difference, a < b
    return difference - borrow, (a < b) | (difference < borrow)


def lowest_one(a: Array) -> Array:
    """The position of the lowest set bit, or -1."""
    return np.where(a == 0, -1, np.bitwise_count(~a & a - 1).astype(np.int32))


def leading_zeros(a: Array) -> Array:
    """The count of clear bits above the highest set one, or -1."""
    for step in (1, 2, 4, 8, 16, 32):
        a = a | a >> step
    return np.where(a == 0, -1, np.bitwise_count(~a).astype(np.int32))


def leading_sign_bits(a: Array) -> Array:
    return leading_zeros(np.where(a < 0, ~a, a).view(f"u{a.itemsize}"))


def reverse_bits(a: Array) -> Array:
    bits = np.unpackbits(a.byteswap().ravel().view(np.uint8))
    return np.packbits(bits, bitorder="little").view(a.dtype).reshape(a.shape)


def pack(low: Array, high: Array) -> Any:
    """Two 16-bit values in one register."""
    return low.view(np.uint16) | high.view(np.uint16).astype(np.uint32) << 16
