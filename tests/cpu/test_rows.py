"""Row statistics and layer normalisation."""

import numpy as np
import pytest
from cpu.harness import assert_same_values, each_isa, instance_for, laid_out

import ckreg

ALL = ("sum", "sum_squares", "max")


def reduce(isa, x, letter="R"):
    a, b = np.zeros((len(x), 0), np.float32), np.zeros((0, x.shape[1]), np.float32)
    out, instance = laid_out(np.zeros_like(x), letter), instance_for("gemm_reduce", "f32", isa)
    return ckreg.gemm_reduce(a, b, ALL, add=x, out=out, instance=instance)[1:]


@each_isa
@pytest.mark.parametrize("letter", "RCS")
@pytest.mark.parametrize("shape", [(3, 0), (5, 1), (19, 1031), (301, 2050)])
def test_statistics_with_nan_and_infinity(isa, letter, shape):
    x = np.random.default_rng(0).integers(-9, 0, shape).astype(np.float32)
    x[0, :1], x[1, -1:], x[2, :1], x[2, -1:] = np.nan, np.nan, np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        expected = x.sum(axis=1), (x * x).sum(axis=1), x.max(axis=1, initial=-np.inf)
    for found, exact in zip(reduce(isa, x, letter), expected, strict=True):
        assert_same_values(found, exact)


@each_isa
@pytest.mark.parametrize("n", [3, 1031, 50_001])
def test_layernorm_when_the_mean_dwarfs_the_spread(isa, n):
    x = (1e6 + np.random.default_rng(0).standard_normal((9, n))).astype(np.float32)
    instance = instance_for("gemm_layernorm", "f32", isa)
    y = ckreg.gemm_layernorm(np.eye(9, dtype=np.float32), x, instance=instance)
    centred = x - x.mean(axis=1, keepdims=True, dtype=np.float64)
    exact = centred / np.sqrt(centred.var(axis=1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(y, exact, rtol=1e-6, atol=1e-6)
