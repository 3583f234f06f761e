"""8-bit and 4-bit inputs, and integer outputs."""

import itertools

import numpy as np
import pytest
from cpu.harness import NUMPY, assert_same_values, each_isa, instance_for, laid_out

import ckreg

FP8 = ["e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz"]


@each_isa
@pytest.mark.parametrize("name", [*FP8, "i8"])
def test_every_byte_widens_exactly(name, isa):
    instance = instance_for("gemm", ("bf16", name, "f32"), isa)
    values = np.arange(256, dtype=np.uint8).view(NUMPY[name])
    b = np.zeros((259, 256), NUMPY[name])
    b[np.arange(256) + 3, np.arange(256)] = values
    for m, letter in itertools.product([1, 4, 13], "RCS"):
        a = np.ones((m, len(b)), NUMPY["bf16"])
        c = ckreg.gemm(a, laid_out(b, letter), out_dtype="f32", instance=instance)
        assert_same_values(c, np.broadcast_to(values, c.shape))


@each_isa
@pytest.mark.parametrize("letter", "RCS")
@pytest.mark.parametrize("m", [1, 4, 13])
def test_the_spare_half_of_the_last_i4_byte_is_ignored(isa, letter, m):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-4, 5, (m, 131)), rng.integers(-8, 8, (132, 197), np.int8)
    c = ckreg.gemm(
        a.astype(np.float16),
        laid_out(ckreg.pack_int4(b), letter),
        b_dtype="i4",
        out_dtype="f32",
        instance=instance_for("gemm", ("f16", "i4", "f32"), isa),
    )
    assert_same_values(c, a @ b[:-1])


@each_isa
@pytest.mark.parametrize("m", [2, 13], ids=["streamed", "packed"])
@pytest.mark.parametrize("k_batch", [1, 3])
def test_integer_sums_are_exact_beyond_f32(isa, m, k_batch):
    k, instance = 40_001, instance_for("gemm", ("i8", "i8", "i32"), isa)
    a, b = np.full((m, k), -128, np.int8), np.full((13, k), -128, np.int8).T
    a[:, 0], b[0] = 127, -127
    c = ckreg.gemm(a, b, bias=np.full(13, 2, np.int32), k_batch=k_batch, instance=instance)
    assert (c == (k - 1) * 128**2 - 127**2 + 2).all()


def from_bias(isa, out_dtype, bias, **options):
    """The epilogue of an integer product of zero."""
    a, b = np.zeros((1, 1), np.int8), np.zeros((1, len(bias)), np.int8)
    instance = instance_for("gemm", ("i8", "i8", "i32"), isa)
    return ckreg.gemm(a, b, bias=bias, out_dtype=out_dtype, instance=instance, **options)[0]


@each_isa
@pytest.mark.parametrize("name", ["i8", "i32"])
def test_integer_outputs_round_to_even_and_saturate(isa, name):
    limits = np.iinfo(NUMPY[name])
    bias = np.array([0.5, 1.5, 2.5, -0.5, -1.5, np.nan, 2**31, np.inf, -3e9, -np.inf], np.float32)
    expected = [0, 2, 2, 0, -2, 0, limits.max, limits.max, limits.min, limits.min]
    assert from_bias(isa, name, bias).tolist() == expected


@each_isa
@pytest.mark.parametrize(("name", "eps"), [("f16", 2**-10), ("bf16", 2**-7)])
def test_f64_is_rounded_to_16_bits_once(isa, name, eps):
    ties = np.array([1 + eps / 2, 1 + 3 * eps / 2, 1 + eps / 2], np.float32)
    nudges = np.array([2**-40, -(2**-40), 0], np.float32)  # which rounding to f32 would lose
    assert from_bias(isa, name, ties, add=nudges).tolist() == [1 + eps, 1 + eps, 1]
