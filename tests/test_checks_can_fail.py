"""The tolerances and guards that the other tests rely on."""

import numpy as np
import pytest

import ckreg
from ckreg import ops
from ckreg.dtypes import DTYPES
from ckreg.testing import ODD, Trial, assert_product


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("k", [17, 544, 32768])
def test_tolerance_rejects_zeros_nan_and_a_dropped_k_tile(dtype, k):
    rng, kind = np.random.default_rng(k), DTYPES[dtype].numpy
    a, b = rng.standard_normal((4, k)).astype(kind), rng.standard_normal((k, 8)).astype(kind)
    right, dropped = ops.grouped_gemm.reference([a, a[:, :-16]], [b, b[:-16]])
    assert_product(a, b, right.astype(kind))
    for wrong in dropped, 0 * right, np.where(right == right.max(), np.nan, right):
        with pytest.raises(AssertionError, match="elements are wrong"):
            assert_product(a, b, wrong.astype(kind))


@pytest.mark.parametrize("k", [17, 544, 32768])
def test_tolerance_for_short_sums_rejects_a_dropped_k_tile(k):
    rng, kind = np.random.default_rng(k), DTYPES["e4m3"].numpy
    a, b = rng.standard_normal((4, k)).astype(kind), rng.standard_normal((k, 8)).astype(kind)
    with pytest.raises(AssertionError, match="elements are wrong"):
        assert_product(a, b, ops.gemm.reference(a[:, :-128], b[:-128]), sum_bits=14)


def test_tolerance_rejects_truncation():
    rng, kind = np.random.default_rng(0), DTYPES["bf16"].numpy
    a = rng.standard_normal((16, 16)).astype(kind)
    exact = a.astype("f4") @ a.astype("f4")
    with pytest.raises(AssertionError):
        assert_product(a, a, (exact.view("u4") >> 16).astype("u2").view(kind))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda a, c: np.lib.stride_tricks.as_strided(c, (1, 6)).fill(0), "outside the output"),
        (lambda a, c: a.fill(0), "an input was changed"),
        (lambda a, c: None, "elements are wrong"),
    ],
)
def test_a_trial_notices(monkeypatch, fault, message):
    monkeypatch.setattr(ckreg, "grouped_gemm", lambda a, b, out, **_: fault(a[0], out[0]))
    with pytest.raises(AssertionError, match=message):
        Trial("f16", spacing=ODD).grouped_gemm([(4, 5, 6)])
