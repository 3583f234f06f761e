"""The functions behind the ALU tables, on arrays that broadcast against one another."""

from collections.abc import Callable
from functools import cache
from typing import Any

import ml_dtypes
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
FLOAT_COMPARISONS: dict[str, Function] = {
    **{name: INTEGER_COMPARISONS[name] for name in ("eq", "lt", "le", "gt", "ge")},
    "lg": lambda a, b: (a < b) | (a > b),
    "o": lambda a, b: (a == a) & (b == b),
    "u": lambda a, b: (a != a) | (b != b),
    "neq": np.not_equal,
    "nlg": lambda a, b: ~((a < b) | (a > b)),
    "nlt": lambda a, b: ~(a < b),
    "nle": lambda a, b: ~(a <= b),
    "ngt": lambda a, b: ~(a > b),
    "nge": lambda a, b: ~(a >= b),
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


def shift_left(a: Array, count: Array) -> Any:
    return a << (count & 8 * a.itemsize - 1).astype(a.dtype, copy=False)


def shift_right(a: Array, count: Array) -> Any:
    return a >> (count & 8 * a.itemsize - 1).astype(a.dtype, copy=False)


def bit_field_mask(width: Array, offset: Array) -> Any:
    return shift_left(shift_left(np.ones_like(width), width) - 1, offset)


def extract(a: Array, offset: Array, width: Array) -> Any:
    """A bit field, sign-extended if `a` is signed. NumPy's shifts saturate at the full width."""
    bits = 8 * a.itemsize
    spare = (bits - np.minimum(width, bits)).astype(a.dtype)
    return shift_right(a, offset) << spare >> spare


def wide_product(a: Array, b: Array) -> Any:
    return np.multiply(a, b, dtype=f"{a.dtype.kind}8")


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


def fused_multiply_add(a: Array, b: Array, c: Array) -> Any:
    # The product of two f32 is exact in f64.
    return np.multiply(a, b, dtype=np.float64) + c


def truncate_to(dtype: type[np.integer[Any]]) -> Function:
    """Float to integer: towards zero and saturating, with 0 for NaN."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return lambda a: np.where(a == a, np.minimum(np.maximum(a.astype(np.float64), low), high), 0)


def pack_toward_zero(a: Array, b: Array) -> Any:
    def narrow(value: Array) -> Any:
        nearest = value.astype(np.float16)
        return nearest.view(np.uint16) - (np.abs(nearest) > np.abs(value))

    return pack(narrow(a), narrow(b))


@cache
def widening_table(kind: str, flush: bool = False) -> Array:
    """Each f16 or bf16 bit pattern as f32. A look-up is faster than NumPy's cast."""
    dtype = np.float16 if kind == "f16" else ml_dtypes.bfloat16
    with np.errstate(invalid="ignore"):
        table: Array = np.arange(1 << 16, dtype=np.uint16).view(dtype).astype(np.float32)
        if flush:
            table[np.abs(table) < (2.0**-14 if kind == "f16" else 2.0**-126)] *= 0
    return table


def dot2(kind: str) -> Function:
    def function(a: Array, b: Array, c: Array) -> Any:
        table = widening_table(kind)
        x, y = table.take(a.view(np.uint16)), table.take(b.view(np.uint16))
        return x[:, 0::2] * y[:, 0::2] + x[:, 1::2] * y[:, 1::2] + c

    return function


# Rows that the scalar and the vector ALU share, less the prefix of their names.
FLOAT_ROWS: list[tuple[str, str, str, Function]] = [
    ("add_{}", "f16 f32 f64", "T = T T", np.add),
    ("sub_{}", "f16 f32", "T = T T", np.subtract),
    ("mul_{}", "f16 f32 f64", "T = T T", np.multiply),
    ("min_{}", "f16 f32 f64", "T = T T", np.fmin),
    ("max_{}", "f16 f32 f64", "T = T T", np.fmax),
    ("fmac_{}", "f16 f32", "T = T T T@dst", fused_multiply_add),
    ("fmaak_{}", "f16 f32", "T = T T T", fused_multiply_add),
    ("fmamk_{}", "f16 f32", "T = T T T", fused_multiply_add),
    ("trunc_{}", "f16 f32 f64", "T = T", np.trunc),
    ("floor_{}", "f16 f32 f64", "T = T", np.floor),
    ("ceil_{}", "f16 f32 f64", "T = T", np.ceil),
    ("rndne_{}", "f16 f32 f64", "T = T", np.rint),
    ("cvt_f16_{}", "f32 u16 i16", "f16 = T", identity),
    ("cvt_f32_{}", "f16 f64 u32 i32", "f32 = T", identity),
    ("cvt_f64_{}", "f32 u32 i32", "f64 = T", identity),
    ("cvt_u32_{}", "f32 f64", "u32 = T", truncate_to(np.uint32)),
    ("cvt_i32_{}", "f32 f64", "i32 = T", truncate_to(np.int32)),
]
