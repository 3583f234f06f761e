"""Scalar arithmetic. The row format is described in `alu`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ckreg.emulator import arithmetic as math
from ckreg.emulator import floats
from ckreg.emulator.alu import Row, assign, table
from ckreg.emulator.arithmetic import Function
from ckreg.emulator.operands import writer
from ckreg.emulator.storage import Array
from ckreg.emulator.syntax import Instruction
from ckreg.emulator.waves import Step

_BITS = "b32 b64"


def _flag_nonzero(function: Function) -> Function:
    return lambda *sources: (result := function(*sources), result.astype(bool))


def _add_signed(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    return total, (total ^ a) & (total ^ b) < 0


def _subtract_signed(a: Array, b: Array) -> tuple[Array, Array]:
    difference = a - b
    return difference, (a ^ b) & (difference ^ a) < 0


def _shift_add(count: int) -> Function:
    return lambda a, b: (total := (a.astype(np.uint64) << count) + b, total >> 32 != 0)


def _save_exec(function: Function) -> Function:
    return lambda a, old: (old, new := function(a, old), new.astype(bool))


def _compare_immediate(compare: Function) -> Function:
    return lambda a, immediate: compare(a, immediate.astype(f"{a.dtype.kind}2"))


def _set_bit(a: Array, position: Array) -> Any:
    return a | math.shift_left(np.ones_like(a), position)


# These also set SCC to whether the result is other than zero.
_FLAGGING: list[Row] = [
    *((f"s_{name}_{{}}", _BITS, "T = T T", function) for name, function in math.BITWISE.items()),
    ("s_not_{}", _BITS, "T = T", np.invert),
    ("s_lshl_{}", _BITS, "T = T u32", math.shift_left),
    ("s_lshr_{}", _BITS, "T = T u32", math.shift_right),
    ("s_ashr_{}", "i32 i64", "T = T u32", math.shift_right),
    ("s_bfe_{}", "u32 i32 u64 i64", "T = T u32", lambda a, b: math.extract(a, b, b >> 16 & 127)),
    ("s_abs_i32", "i32", "T = T", np.abs),
    ("s_absdiff_i32", "i32", "T = T T", lambda a, b: np.abs(a - b)),
    ("s_bcnt1_i32_{}", _BITS, "u32 = T", np.bitwise_count),
    ("s_bcnt0_i32_{}", _BITS, "u32 = T", lambda a: np.bitwise_count(~a)),
]
_INTEGER: list[Row] = [
    ("s_mov_{}", _BITS, "T = T", math.identity),
    ("s_movk_i32 s_sext_i32_i16", "", "i32 = i16", math.identity),
    ("s_sext_i32_i8", "", "i32 = u32", lambda a: a.astype(np.int8)),
    ("s_cselect_{}", _BITS, "T = T T u32@scc", lambda a, b, scc: np.where(scc, a, b)),
    ("s_cmov_{}", _BITS, "T = T T@dst u32@scc", lambda a, b, scc: np.where(scc, a, b)),
    ("s_add_u32", "u32", "T T@scc = T T", math.add_with_carry),
    ("s_addc_u32", "u32", "T T@scc = T T T@scc", math.add_with_carry),
    ("s_sub_u32", "u32", "T T@scc = T T", math.subtract_with_borrow),
    ("s_subb_u32", "u32", "T T@scc = T T T@scc", math.subtract_with_borrow),
    ("s_add_i32", "i32", "T T@scc = T T", _add_signed),
    ("s_addk_i32", "i32", "T T@scc = T@dst i16", _add_signed),
    ("s_sub_i32", "i32", "T T@scc = T T", _subtract_signed),
    ("s_add_u64", "u64", "T = T T", np.add),
    ("s_sub_u64", "u64", "T = T T", np.subtract),
    *((f"s_lshl{n}_add_u32", "u32", "T T@scc = T T", _shift_add(n)) for n in (1, 2, 3, 4)),
    ("s_mul_{}", "i32 u64", "T = T T", np.multiply),
    ("s_mulk_i32", "i32", "T = T@dst i16", np.multiply),
    ("s_mul_hi_{}", "u32 i32", "T = T T", math.high_product),
    ("s_min_{}", "u32 i32", "T T@scc = T T", lambda a, b: (np.minimum(a, b), a < b)),
    ("s_max_{}", "u32 i32", "T T@scc = T T", lambda a, b: (np.maximum(a, b), a > b)),
    ("s_bfm_b32", "u32", "T = T T", math.bit_field_mask),
    ("s_brev_{}", _BITS, "T = T", math.reverse_bits),
    ("s_ff1_i32_{} s_ctz_i32_{}", _BITS, "i32 = T", math.lowest_one),
    ("s_flbit_i32_b32 s_clz_i32_u32", "", "i32 = u32", math.leading_zeros),
    ("s_flbit_i32_b64 s_clz_i32_u64", "", "i32 = u64", math.leading_zeros),
    ("s_flbit_i32 s_cls_i32", "", "i32 = i32", math.leading_sign_bits),
    ("s_bitset0_{}", _BITS, "T = T@dst u32", lambda a, b: ~_set_bit(~a, b)),
    ("s_bitset1_{}", _BITS, "T = T@dst u32", _set_bit),
    ("s_bitcmp0_{}", _BITS, "u32@scc = T u32", lambda a, b: ~math.shift_right(a, b) & 1),
    ("s_bitcmp1_{}", _BITS, "u32@scc = T u32", lambda a, b: math.shift_right(a, b) & 1),
    ("s_pack_ll_b32_b16", "u32", "T = T T", lambda a, b: a & 0xFFFF | b << 16),
    ("s_pack_lh_b32_b16", "u32", "T = T T", lambda a, b: a & 0xFFFF | b & 0xFFFF0000),
    ("s_pack_hl_b32_b16", "u32", "T = T T", lambda a, b: a >> 16 | b << 16),
    ("s_pack_hh_b32_b16", "u32", "T = T T", lambda a, b: a >> 16 | b & 0xFFFF0000),
]
_FLOAT: list[Row] = [
    ("s_cvt_hi_f32_f16", "", "f32 = u32", lambda a: (a >> 16).astype(np.uint16).view(np.float16)),
    ("s_cvt_pk_rtz_f16_f32", "", "u32 = f32 f32", floats.pack_toward_zero),
]


def _rows() -> Iterator[Row]:
    yield from _INTEGER
    yield from _FLOAT
    for name, kinds, signature, function in floats.ROWS:
        yield f"s_{name}", kinds, signature, function
    for names, kinds, signature, function in _FLAGGING:
        yield names, kinds, signature.replace("=", "u32@scc ="), _flag_nonzero(function)
    for name, function in math.BITWISE.items():
        signature = "T T@exec u32@scc = T T@exec"
        yield f"s_{name}_saveexec_{{}}", _BITS, signature, _save_exec(function)
    for name, compare in math.INTEGER_COMPARISONS.items():
        yield f"s_cmp_{name}_{{}}", "u32 i32 u64", "u32@scc = T T", compare
        yield f"s_cmpk_{name}_{{}}", "u32 i32", "u32@scc = T T", _compare_immediate(compare)
    for name, compare in floats.COMPARISONS.items():
        yield f"s_cmp_{name}_{{}}", "f16 f32", "u32@scc = T T", compare


_OPERATIONS = table(_rows())


def build(instruction: Instruction) -> Step | None:
    if instruction.name == "s_getpc_b64":
        write = writer(instruction.expect_operands(1)[0], "u64")
        return lambda waves: write(waves, np.array([[waves.constants_address]]))
    if operation := _OPERATIONS.get(instruction.name):
        return assign(operation, instruction.operands).step()
    return None
