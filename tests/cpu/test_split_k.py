"""When K is cut, where, and in what order the parts are added."""

import numpy as np
import pytest
from cpu.harness import NUMPY, each_isa, instance_for, one_thread

import ckreg
from ckreg import factory, ops


@pytest.mark.parametrize(
    ("sizes", "is_split"),
    [
        ((8, 8, 2**20), True),
        ((64, 64, 2**16), True),
        ((8, 8, 512), False),
        ((1, 4096, 4096), False),
    ],
)
def test_only_deep_thin_products_are_split_unasked(sizes, is_split):
    problem = ops.Gemm(**dict(zip("mnk", sizes, strict=True)), dtype="f32")
    _, estimate = factory.explain(problem, arch="cpu").best()
    assert (estimate.k_batch > 1) == is_split


@each_isa
@pytest.mark.parametrize("k_batch", [3, 1000])
def test_parts_are_added_in_order(isa, k_batch):
    rng, instance = np.random.default_rng(0), instance_for("gemm", "f32", isa)
    a, b = rng.random((50, 384), np.float32), rng.random((384, 70), np.float32)
    parts = [
        ckreg.gemm(a[:, k : k + 128], b[k : k + 128], instance=instance) for k in (0, 128, 256)
    ]
    np.testing.assert_array_equal(ckreg.gemm(a, b, k_batch=k_batch, instance=instance), sum(parts))


@each_isa
@pytest.mark.parametrize("dtype", [("f32",) * 3, ("c64",) * 3, ("bf16", "e4m3", "f32")], ids=str)
@pytest.mark.parametrize("shape", [(2, 5, 100_000), (3, 700, 3000), (101, 150, 1000)])
def test_bits_do_not_depend_on_the_thread_count(isa, dtype, shape):
    (m, n, k), rng = shape, np.random.default_rng(0)
    a, b = rng.random((m, k)).astype(NUMPY[dtype[0]]), rng.random((n, k)).astype(NUMPY[dtype[1]]).T
    options = {"k_batch": 5, "out_dtype": dtype[2], "instance": instance_for("gemm", dtype, isa)}
    with one_thread():
        alone = ckreg.gemm(a, b, alpha=0.3, **options)
    assert ckreg.gemm(a, b, alpha=0.3, **options).tobytes() == alone.tobytes()


@pytest.mark.parametrize(
    ("batch", "side"), [(3000, 1), (5, 400), (1, 1100)], ids=["parts", "bytes", "one group"]
)
def test_more_than_the_partials_hold(batch, side):
    numbers = np.arange(1, batch + 1, dtype=np.float32)[:, None, None]
    a, b = np.broadcast_to(numbers, (batch, side, 300)), np.ones((300, side), np.float32)
    assert (ckreg.batched_gemm(a, b, add=numbers, k_batch=3) == 301 * numbers).all()
