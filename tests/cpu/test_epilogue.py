"""The accuracy of the activations, and what an epilogue may and may not read."""

import numpy as np
import pytest
from cpu.harness import NUMPY, assert_same_values, each_isa, instance_for, laid_out, whole_numbers

import ckreg
from ckreg import ops


@each_isa
@pytest.mark.parametrize("name", ["f32", "f64"])
@pytest.mark.parametrize("activation", ["relu", "gelu", "fastgelu", "silu"])
def test_activations_are_within_3_ulp(isa, name, activation):
    far = np.geomspace(1e-30, 1e30, 1001)
    x = np.concatenate([np.linspace(-12, 12, 20_001), far, -far, [np.inf, np.nan]])
    a, b = np.ones((1, 1), NUMPY[name]), x.astype(NUMPY[name])[None]
    [found] = ckreg.gemm(a, b, activation=activation, instance=instance_for("gemm", name, isa))
    assert_same_values(found[-2:], x[-2:])
    [exact] = ops.gemm.reference(a, b[:, :-2], activation=activation)
    allowed = 3 * np.finfo(a.dtype).eps * np.maximum(1, np.abs(x[:-2]))
    assert (np.abs(found[:-2] - exact) <= allowed).all()


@each_isa
@pytest.mark.parametrize("name", ["f32", "f64", "c64"])
@pytest.mark.parametrize("letter", "RCS")
@pytest.mark.parametrize("k_batch", [1, 3])
def test_c_may_be_the_output(isa, name, letter, k_batch):
    rng, instance = np.random.default_rng(0), instance_for("gemm", name, isa)
    for m in (3, 100):
        shapes = (m, 800), (800, 200), (m, 200)
        a, b, c = (laid_out(whole_numbers(rng, s).astype(NUMPY[name]), letter) for s in shapes)
        expected = a @ b - 2 * c
        ckreg.gemm(a, b, c=c, beta=-2, out=c, k_batch=k_batch, instance=instance)
        np.testing.assert_array_equal(c, expected)


def test_a_zero_factor_hides_what_it_scales():
    ones, nans = np.ones((3, 3), np.float32), np.full((3, 3), np.nan, np.float32)
    assert (ckreg.gemm(ones, ones, c=nans, beta=0) == 3).all()
    assert (ckreg.gemm(nans, nans, scale_a=nans[:, :1], alpha=0, c=ones, beta=2) == 2).all()


@each_isa
@pytest.mark.parametrize("name", ["c64", "c128"])
@pytest.mark.parametrize("letter", "RCS")
def test_complex_cache_blocks(isa, name, letter):
    rng, instance = np.random.default_rng(0), instance_for("gemm", name, isa)
    for m, n, k in [(97, 577, 9), (97, 97, 385), (1, 55_297, 2), (1, 2, 36_865)]:
        a, b, factor = (
            laid_out(
                (whole_numbers(rng, s) + 1j * whole_numbers(rng, s)).astype(NUMPY[name]), letter
            )
            for s in ((m, k), (k, n), (m, n))
        )
        c = ckreg.gemm(a, b, conj_b=True, multiply=factor, k_batch=1, instance=instance)
        np.testing.assert_array_equal(c, a @ b.conj() * factor)
