import numpy as np
import pytest
from support import GPU, call, on

import ckreg
from ckreg import emulator, factory, ops


@pytest.fixture
def grids(monkeypatch):
    """The blocks of each emulated launch."""
    seen, launch = [], emulator.launch
    monkeypatch.setattr(emulator, "launch", lambda *args: (seen.append(args[1][0]), launch(*args)))
    return seen


@pytest.mark.parametrize(
    ("place", "k_batch"),
    [("cpu", 7), *(pytest.param("gpu", k_batch, marks=GPU.marks) for k_batch in (7, "stream"))],
)
def test_a_hundred_runs_give_the_same_bits(place, k_batch):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape).astype("f2") for shape in ((70, 9000), (9000, 72)))

    def bits(parts):
        return call(place, ckreg.gemm, a, b, k_batch=parts, out_dtype="f32").tobytes()

    assert len({bits(k_batch) for _ in range(100)}) == 1
    assert bits(k_batch) != bits(1)  # so K really was split


@pytest.mark.parametrize("place", ["cpu", "gfx942", "gfx1201", GPU])
def test_partials_are_f32_and_the_epilogue_comes_once_after_their_sum(place):
    # The halves are 300 * 256 + 1 and -300 * 256, which overflow an f16.
    a, b = np.ones((4, 1024), "f2"), np.zeros((1024, 8), "f2")
    b[:256], b[-256:], b[300] = 300, -300, 1
    options = {"bias": np.full(8, 2, "f2"), "activation": "relu", "k_batch": 2}
    assert (call(place, ckreg.gemm, a, b, **options) == 3).all()


def test_a_k_batch_that_k_does_not_allow_is_lowered(grids):
    instance = factory.get_instances("gemm", arch="gfx942", dtype="f16", layout="RCR")[0]
    with on("gfx942") as trial:
        for steps in 3, 1:
            trial("f16", instance=instance, options={"k_batch": 10**12}).gemm(
                4, 8, steps * instance.params.block_k
            )
    assert (grids[0], len(grids), grids[2]) == (3, 3, 1)


def test_stream_k_gives_every_block_the_same_work(grids):
    instance = factory.get_instances(
        "grouped_gemm", arch="gfx942", dtype="f16", layout="RCR", backend="tile"
    )[0]
    step, blocks = instance.params.block_k, instance.kernel().blocks_per_unit
    trial = ckreg.testing.Trial(
        "f16", instance=instance, options={"k_batch": "stream"}, tensors={"bias": "n"}
    )
    with ckreg.emulate("gfx942", compute_units=1):
        trial.grouped_gemm([(4, 8, (3 * blocks - 2) * step), (4, 8, step), (4, 8, 0)])
    assert (grids[0], len(grids)) == (blocks, 2)


@pytest.mark.parametrize("arch", ["gfx942", "gfx1201", "sm_90"])
def test_the_factory_splits_deep_thin_problems_only(arch):
    def chosen(m, n, k):
        return factory.explain(ops.Gemm(m=m, n=n, k=k, dtype="bf16"), arch).best()[1].k_batch

    assert chosen(32, 64, 65536) != 1
    assert chosen(8192, 8192, 4096) == chosen(32, 64, 64) == 1
