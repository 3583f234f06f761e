"""Vector arithmetic. The row format is described in `alu`."""

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np

from ckreg.emulator import arithmetic as math
from ckreg.emulator.alu import Row, table
from ckreg.emulator.arithmetic import Function
from ckreg.emulator.storage import Array

_INTEGERS = "u16 i16 u32 i32"
_NUMBERS = f"{_INTEGERS} f16 f32"


def _reversed(function: Function) -> Function:
    return lambda a, b, *rest: function(b, a, *rest)


def _product_24(a: Array, b: Array) -> Any:
    return math.low_24(a) * math.low_24(b)


def _high_product_24(a: Array, b: Array) -> Any:
    return math.high_product(math.low_24(a), math.low_24(b))


def _multiply_add_unsigned(a: Array, b: Array, c: Array) -> tuple[Array, Array]:
    return math.add_with_carry(math.wide_product(a, b), c)


def _multiply_add_signed(a: Array, b: Array, c: Array) -> tuple[Array, Array]:
    product = math.wide_product(a, b)
    total = product + c
    return total, np.where(product ^ c < 0, total, c) < 0  # bit 64 of the exact sum


def _align(high: Array, low: Array, count: Array) -> Any:
    return low >> count | high << 32 - count


def _permute(high: Array, low: Array, selectors: Array) -> Any:
    pair = high.astype(np.uint64) << 32 | low
    result = np.uint64(0)
    for shift in (0, 8, 16, 24):
        selector = selectors >> shift & 255
        byte = pair >> 8 * selector & 255
        if (selector >= 8).any():  # 8 to 11 repeat a half's sign bit, 12 is 0 and the rest are 255
            fill = np.where(selector < 12, pair >> 16 * (selector & 3) + 15 & 1, selector > 12)
            byte = np.where(selector < 8, byte, fill * 255)
        result = result | byte << shift
    return result


def _median(a: Array, b: Array, c: Array) -> Any:
    middle = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return np.where(middle == middle, middle, np.fmin(np.fmin(a, b), c))


def _is_in_class(a: Array, classes: Array) -> Any:
    """The bits are: signalling NaN, quiet NaN, then -inf, -normal, -subnormal, -0, +0 ... +inf."""
    info, size = np.finfo(a.dtype), np.abs(a)
    rank = (size > 0).astype(np.uint32) + (size >= info.smallest_normal) + (size > info.max)
    quiet = a.view(f"u{a.itemsize}") >> info.nmant - 1 & 1
    return classes >> np.where(a != a, quiet, np.where(np.signbit(a), 5 - rank, 6 + rank)) & 1 != 0


def _pack_rounded(dtype: type) -> Function:
    return lambda a, b: math.pack(a.astype(dtype), b.astype(dtype))


def _byte(index: int) -> Function:
    return lambda a: a >> 8 * index & 255


_MOVES: list[Row] = [
    ("v_mov_{}", "b16 b32 b64", "T = T", math.identity),
    ("v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32", "b32", "T = T", math.identity),
    ("v_swap_{}", "b16 b32", "T T = T@dst T@second", lambda a, b: (b, a.copy())),
    ("v_cndmask_{}", "b16 b32", "T = T T mask", lambda a, b, mask: np.where(mask, b, a)),
    ("v_pack_b32_f16", "", "u32 = f16 f16", math.pack),
    ("v_cvt_u32_u16", "", "u32 = u16", math.identity),
    ("v_cvt_i32_i16", "", "i32 = i16", math.identity),
]
_BITS: list[Row] = [
    *((f"v_{n}_{{}}", "b16 b32", "T = T T", math.BITWISE[n]) for n in ("and", "or", "xor", "xnor")),
    ("v_not_{}", "b16 b32", "T = T", np.invert),
    ("v_or3_b32", "b32", "T = T T T", lambda a, b, c: a | b | c),
    ("v_xor3_b32", "b32", "T = T T T", lambda a, b, c: a ^ b ^ c),
    ("v_and_or_b32", "b32", "T = T T T", lambda a, b, c: a & b | c),
    ("v_bfi_b32", "b32", "T = T T T", lambda a, b, c: a & b | ~a & c),
    ("v_lshlrev_{}", "b16 b32", "T = T T", _reversed(math.shift_left)),
    ("v_lshlrev_b64", "b64", "T = u32 T", _reversed(math.shift_left)),
    ("v_lshrrev_{}", "b16 b32", "T = T T", _reversed(math.shift_right)),
    ("v_ashrrev_{}", "i16 i32", "T = T T", _reversed(math.shift_right)),
    ("v_lshrrev_b64", "b64", "T = u32 T", _reversed(math.shift_right)),
    ("v_ashrrev_i64", "i64", "T = u32 T", _reversed(math.shift_right)),
    ("v_lshl_or_b32", "b32", "T = T T T", lambda a, b, c: math.shift_left(a, b) | c),
    ("v_bfe_{}", "u32 i32", "T = T u32 u32", lambda a, b, c: math.extract(a, b, c & 31)),
    ("v_bfm_b32", "b32", "T = T T", math.bit_field_mask),
    ("v_alignbit_b32", "b32", "T = T T T", lambda a, b, c: _align(a, b, c & 31)),
    ("v_alignbyte_b32", "b32", "T = T T T", lambda a, b, c: _align(a, b, 8 * (c & 3))),
    ("v_perm_b32", "b32", "T = T T T", _permute),
    ("v_bfrev_b32", "b32", "T = T", math.reverse_bits),
    ("v_bcnt_u32_b32", "u32", "T = T T", lambda a, b: np.bitwise_count(a) + b),
    ("v_ffbl_b32 v_ctz_i32_b32", "", "i32 = u32", math.lowest_one),
    ("v_ffbh_u32 v_clz_i32_u32", "", "i32 = u32", math.leading_zeros),
    ("v_ffbh_i32 v_cls_i32", "", "i32 = i32", math.leading_sign_bits),
]
_INTEGER: list[Row] = [
    ("v_add_{}", _INTEGERS, "T = T T", np.add),
    ("v_sub_{}", _INTEGERS, "T = T T", np.subtract),
    ("v_subrev_{}", "u16 u32 f16 f32", "T = T T", _reversed(np.subtract)),
    ("v_add_co_u32", "u32", "T mask = T T", math.add_with_carry),
    ("v_addc_co_u32", "u32", "T mask = T T mask", math.add_with_carry),
    ("v_sub_co_u32", "u32", "T mask = T T", math.subtract_with_borrow),
    ("v_subb_co_u32", "u32", "T mask = T T mask", math.subtract_with_borrow),
    ("v_subrev_co_u32", "u32", "T mask = T T", _reversed(math.subtract_with_borrow)),
    ("v_subbrev_co_u32", "u32", "T mask = T T mask", _reversed(math.subtract_with_borrow)),
    ("v_add3_u32", "u32", "T = T T T", lambda a, b, c: a + b + c),
    ("v_xad_u32", "u32", "T = T T T", lambda a, b, c: (a ^ b) + c),
    ("v_sad_u32", "u32", "T = T T T", lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c),
    ("v_lshl_add_u32", "u32", "T = T T T", lambda a, b, c: math.shift_left(a, b) + c),
    ("v_lshl_add_u64", "u64", "T = T u32 T", lambda a, b, c: math.shift_left(a, b & 7) + c),
    ("v_add_lshl_u32", "u32", "T = T T T", lambda a, b, c: math.shift_left(a + b, c)),
    ("v_mul_lo_{}", "u16 u32", "T = T T", np.multiply),
    ("v_mul_hi_{}", "u32 i32", "T = T T", math.high_product),
    ("v_mul_u32_u24", "u32", "T = T T", _product_24),
    ("v_mul_i32_i24", "i32", "T = T T", _product_24),
    ("v_mul_hi_u32_u24", "u32", "T = T T", _high_product_24),
    ("v_mul_hi_i32_i24", "i32", "T = T T", _high_product_24),
    ("v_mad_u32_u24", "u32", "T = T T T", lambda a, b, c: _product_24(a, b) + c),
    ("v_mad_i32_i24", "i32", "T = T T T", lambda a, b, c: _product_24(a, b) + c),
    ("v_mad_{} v_mad_legacy_{}", "u16 i16 f32", "T = T T T", lambda a, b, c: a * b + c),
    ("v_mad_u32_u16", "", "u32 = u16 u16 u32", lambda a, b, c: math.wide_product(a, b) + c),
    ("v_mad_i32_i16", "", "i32 = i16 i16 i32", lambda a, b, c: math.wide_product(a, b) + c),
    ("v_mad_u64_u32", "", "u64 mask = u32 u32 u64", _multiply_add_unsigned),
    ("v_mad_i64_i32", "", "i64 mask = i32 i32 i64", _multiply_add_signed),
    ("v_min_{}", _INTEGERS, "T = T T", np.minimum),
    ("v_max_{}", _INTEGERS, "T = T T", np.maximum),
    ("v_min3_{}", _NUMBERS, "T = T T T", lambda a, b, c: np.fmin(np.fmin(a, b), c)),
    ("v_max3_{}", _NUMBERS, "T = T T T", lambda a, b, c: np.fmax(np.fmax(a, b), c)),
    ("v_minmax_{}", _NUMBERS, "T = T T T", lambda a, b, c: np.fmax(np.fmin(a, b), c)),
    ("v_maxmin_{}", _NUMBERS, "T = T T T", lambda a, b, c: np.fmin(np.fmax(a, b), c)),
    ("v_med3_{}", _NUMBERS, "T = T T T", _median),
]
_FLOAT: list[Row] = [
    ("v_fma_{}", "f16 f32", "T = T T T", math.fused_multiply_add),
    ("v_mac_f32", "f32", "T = T T T@dst", lambda a, b, c: a * b + c),
    ("v_madak_f32 v_madmk_f32", "f32", "T = T T T", lambda a, b, c: a * b + c),
    ("v_rcp_{} v_rcp_iflag_{} v_s_rcp_{}", "f16 f32", "T = T", np.reciprocal),
    ("v_ldexp_{}", "f32 f64", "T = T i32", np.ldexp),
    *((f"v_cvt_f32_ubyte{index}", "", "f32 = u32", _byte(index)) for index in range(4)),
    ("v_cvt_pk_f16_f32", "", "u32 = f32 f32", _pack_rounded(np.float16)),
    ("v_cvt_pk_bf16_f32", "", "u32 = f32 f32", _pack_rounded(ml_dtypes.bfloat16)),
    ("v_cvt_f32_bf16", "", "u32 = u16", lambda a: a.astype(np.uint32) << 16),
    ("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32", "", "u32 = f32 f32", math.pack_toward_zero),
    ("v_dot2_f32_f16", "", "f32 = f16x2 f16x2 f32", math.dot2("f16")),
    ("v_dot2c_f32_f16 v_dot2acc_f32_f16", "", "f32 = f16x2 f16x2 f32@dst", math.dot2("f16")),
    ("v_dot2_f32_bf16", "", "f32 = u32 u32 f32", math.dot2("bf16")),
    ("v_dot2c_f32_bf16 v_dot2acc_f32_bf16", "", "f32 = u32 u32 f32@dst", math.dot2("bf16")),
    ("v_cmp_class_{}", "f16 f32 f64", "mask = T u32", _is_in_class),
]


def _rows() -> Iterator[Row]:
    yield from (*_MOVES, *_BITS, *_INTEGER, *_FLOAT)
    for name, kinds, signature, function in math.FLOAT_ROWS:
        yield f"v_{name}", kinds, signature, function
    for name, compare in math.INTEGER_COMPARISONS.items():
        yield f"v_cmp_{name}_{{}}", f"{_INTEGERS} u64 i64", "mask = T T", compare
    for name, compare in math.FLOAT_COMPARISONS.items():
        yield f"v_cmp_{name}_{{}}", "f16 f32 f64", "mask = T T", compare


OPERATIONS = table(_rows())
