"""Conversions, special values and the floating-point mode."""

import ctypes
import platform

import ml_dtypes
import numpy as np
import pytest
from cpu.harness import DEFAULTS, assert_same_values, dtypes_of, each, laid_out, whole_numbers

import ckreg

FE_UPWARD = {"x86_64": 0x800, "aarch64": 0x400000}


@each(instance for instance in DEFAULTS if instance.dtype[0] in ("f16", "bf16"))
@pytest.mark.parametrize("num_rows", [8, 16], ids=["streamed", "packed"])
@pytest.mark.parametrize("out_dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_every_16_bit_value_widens_and_rounds_to_nearest_even(instance, num_rows, out_dtype):
    dtype, _ = dtypes_of(instance)
    eps = float(ml_dtypes.finfo(dtype).eps)
    # The products hold ties, near ties, overflows and subnormals, and f32 holds them exactly.
    factors = [1, 1.5, -0.5, 1 + eps, 1 - eps / 2, 2, 0.75 / 256, 0]
    a = np.resize(factors, (num_rows, 1)).astype(dtype)
    b = np.arange(2**16, dtype=np.uint16).view(dtype)[None, :]
    [c] = ckreg.grouped_gemm([a], [b], out_dtype=out_dtype, instance=instance)
    with np.errstate(all="ignore"):
        expected = (a.astype(np.float32) * b.astype(np.float32)).astype(out_dtype)
    assert_same_values(c, expected)


@each(DEFAULTS)
@pytest.mark.parametrize("layout", ["RC", "CR", "SS"])
@pytest.mark.parametrize("m", [3, 17], ids=["streamed", "packed"])
def test_nan_and_infinity_reach_only_their_own_sums(instance, layout, m):
    dtype, out_dtype = dtypes_of(instance)
    rng = np.random.default_rng(0)
    a, b = whole_numbers(rng, (m, 133)), whole_numbers(rng, (133, 197))
    # The last elements are those that padding and repeated edge columns would meet.
    a[0, -1], a[-1, 5], b[-1, -1], b[0, 1] = np.inf, np.nan, -np.inf, np.nan
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None] * b).sum(axis=1).astype(out_dtype)
    operands = [[laid_out(x.astype(dtype), c)] for x, c in zip((a, b), layout, strict=True)]
    [c] = ckreg.grouped_gemm(*operands, out_dtype=out_dtype, instance=instance)
    assert_same_values(c, expected)


@each(instance for instance in DEFAULTS if instance.dtype[0] in ("f32", "f64"))
def test_subnormals_are_kept(instance):
    dtype, _ = dtypes_of(instance)
    least = np.finfo(dtype).smallest_subnormal
    a, b = np.full((2, 5), least, dtype), np.full((5, 3), 2, dtype)
    [c] = ckreg.grouped_gemm([a], [b], instance=instance)
    assert (c / least == 10).all()


@each(instance for instance in DEFAULTS if instance.dtype[0] == "f32")
def test_the_callers_rounding_mode_is_neither_used_nor_changed(instance):
    libm, upward = ctypes.CDLL("libm.so.6"), FE_UPWARD[platform.machine()]
    a, b = np.array([[1, 2**-30]], np.float32), np.ones((2, 1), np.float32)
    ckreg.grouped_gemm([a], [b], instance=instance)  # plans in the default mode
    default = libm.fegetround()
    libm.fesetround(upward)
    try:
        [c] = ckreg.grouped_gemm([a], [b], instance=instance)
        own_sum = a[0, 0] + a[0, 1]
    finally:
        libm.fesetround(default)
    assert c[0, 0] == 1
    assert own_sum > 1
