"""What only a real GPU shows: every instance, streams, graphs, memory and CuPy."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from support import all_instances, gpu_arch, needs_gpu, run_python

import ckreg
from ckreg import ops
from ckreg.testing import Torch, Trial, assert_product, check_tile_edges

pytestmark = needs_gpu
torch = pytest.importorskip("torch")
GPU = Torch("cuda")
INSTANCES = all_instances(arch=gpu_arch()) if gpu_arch() else []
# Enough tiles that every persistent block takes several.
CROWD = [(300, 520, 72 + 8 * (g % 30)) for g in range(70)]


def integers(*shape):
    """Their products are exact, so results can be compared for equality."""
    return torch.randint(-2, 3, shape, device="cuda").half()


def expected(a, b, offsets):
    return torch.tensor(
        ops.grouped_gemm_fixed_nk.reference(*(x.cpu().numpy() for x in (a, b, offsets)))
    )


def int32(*values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


@pytest.mark.parametrize("name", dict.fromkeys(instance.name for instance in INSTANCES))
def test_tile_edges(name):
    """Instances of one name, in several operations, mostly share a binary."""
    for instance in INSTANCES:
        if instance.name == name:
            check_tile_edges(instance, GPU)


@pytest.mark.parametrize(
    "instance",
    [
        i
        for i in INSTANCES
        if i.dtype[:2] == ("bf16", "bf16") and i.layout[:2] in ("RC", "**") and "grouped" in i.op
    ],
    ids=lambda i: f"{i.op}-{i.name}",
)
def test_blocks_that_take_several_tiles(instance):
    for k_batch in 1, "stream" if instance.streams_k else 2:
        trial = Trial("bf16", memory=GPU, instance=instance, options={"k_batch": k_batch})
        if instance.op == "grouped_gemm":
            trial.grouped_gemm(CROWD)
        else:
            ends = list(itertools.accumulate(k for _, _, k in CROWD))
            trial.grouped_gemm_fixed_nk(ends[-1] + 500, ends, 520, 296)


@pytest.mark.parametrize(
    "name",
    [
        i.name
        for i in INSTANCES
        if i.op == "gemm" and i.dtype[:2] == ("f16", "f16") and i.layout[:2] in ("RC", "**")
    ],
)
def test_broadcast_inputs(name):
    a, b = integers(1, 64).expand(3, 70, 64), integers(1, 64).expand(72, 64).T
    assert torch.equal(ckreg.batched_gemm(a, b, instance=name), a @ b)


@pytest.mark.parametrize(
    "instance",
    [
        i
        for i in INSTANCES
        if i.op == "grouped_gemm_fixed_nk" and i.layout == "RCR" and i.dtype[1] in ("f16", "e4m3")
    ],
    ids=lambda i: i.name,
)
def test_hoppers_light_epilogue(instance):
    vectors = {"scale_a": "m1", "scale_b": "g1n", "bias": "gn", "post_add": "m1", "alpha": ""}
    kinds = [vectors, {"add": "mn"}] + [{"scale_a": "mK", "scale_b": "gKn"}] * (
        instance.sum_bits is not None
    )
    for tensors, alpha in itertools.product(kinds, (0, -2)):
        options = {"k_batch": 1, "activation": "relu"} | (
            {} if "alpha" in tensors else {"alpha": alpha}
        )
        trial = Trial(
            instance.dtype, memory=GPU, instance=instance, options=options, tensors=tensors
        )
        trial.grouped_gemm_fixed_nk(480, [7, 7, 300, 470], 328, 272)


def test_work_goes_on_the_current_stream_and_does_not_wait():
    a, b, offsets = integers(64, 64), integers(2, 64, 64), int32(10, 64)
    late = torch.zeros_like(a)
    ckreg.grouped_gemm_fixed_nk(late, b, offsets), ckreg.grouped_gemm([late], [b[0]])
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        outs = [torch.empty_like(a) for _ in "12"]
        torch.cuda._sleep(10**9)
        late.copy_(a)
        ckreg.grouped_gemm_fixed_nk(late, b, offsets, out=outs[0])
        ckreg.grouped_gemm([late], [b[0]], out=outs[1:])
        assert not side.query()
    side.synchronize()
    assert (outs[0].cpu() == expected(a, b, offsets)).all()
    assert torch.equal(outs[1], a @ b[0])


def test_a_graph_replays_with_new_offsets_and_values():
    a, b, offsets = integers(100, 40), integers(3, 40, 24), int32(10, 50, 100)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        c = ckreg.grouped_gemm_fixed_nk(a, b, offsets)
        listed = ckreg.grouped_gemm([a[: g % 100] for g in range(500)], [b[1]] * 500)
    ckreg.grouped_gemm([b[0]] * 500, [b[1].T] * 500)  # A table in host memory would now be stale.
    for ends in (0, 0, 100), (33, 34, 60):
        offsets.copy_(int32(*ends))
        a.copy_(integers(100, 40))
        graph.replay()
        assert (c.cpu() == expected(a, b, offsets)).all()
        assert all(torch.equal(x, a[: len(x)] @ b[1]) for x in listed)


def test_a_graph_replays_a_split_with_new_device_scalars():
    a, b, alpha = integers(24, 4096), integers(4096, 32), torch.ones((), device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        c, sums = ckreg.gemm_reduce(a, b, "sum", alpha=alpha, k_batch=8)
    for value in 0.5, 0, -1:
        alpha.fill_(value)
        torch.full((2**20,), torch.nan, device="cuda")  # would land on a workspace that was let go
        graph.replay()
        assert torch.equal(c, value * (a @ b))
        assert torch.equal(sums, c.float().sum(1))


def test_the_first_call_of_a_process_can_be_captured():
    code = """
import torch, ckreg
a = torch.ones(32, 32, device="cuda").half()
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    (c,) = ckreg.grouped_gemm([a], [a])
graph.replay()
print(c.unique().tolist())
"""
    assert run_python(code) == "[32.0]\n"


def test_threads_on_their_own_streams():
    def work(seed):
        with torch.cuda.stream(torch.cuda.Stream()):
            for size in range(seed + 1, 200, 23):
                a, b = integers(size, 72), integers(72, size)
                assert torch.equal(ckreg.grouped_gemm([a], [b])[0], a @ b)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_a_thread_that_has_never_used_the_gpu():
    a, out = integers(32, 32), integers(32, 32)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(ckreg.grouped_gemm, [a], [a], out=[out]).result()
    assert torch.equal(out, a @ a)


def test_a_call_allocates_only_its_outputs_and_its_workspace():
    a, b, offsets = integers(512, 256), integers(4, 256, 128), int32(1, 2, 300, 512)
    out = ckreg.grouped_gemm_fixed_nk(a, b, offsets)

    def allocated_by(call):
        before = torch.cuda.memory_stats()["allocated_bytes.all.allocated"]
        call()
        return torch.cuda.memory_stats()["allocated_bytes.all.allocated"] - before

    assert allocated_by(lambda: ckreg.grouped_gemm_fixed_nk(a, b, offsets, out=out)) == 0
    assert allocated_by(lambda: ckreg.grouped_gemm([a], [b[0]], out=[out])) == 0
    instance = ckreg.factory.get_instances("gemm", arch=gpu_arch(), dtype="f16", layout="RRR")[0]
    deep, kernel = integers(4, 8192), instance.kernel()
    split = partial(ckreg.gemm, deep, integers(8192, 8), out=out[:4, :8], instance=instance)
    assert allocated_by(partial(split, k_batch=5)) == 5 * kernel.slot_bytes
    assert allocated_by(lambda: ckreg.grouped_gemm([a] * 3, b[:3])) == 3 * out.nbytes


def test_tensors_past_2_to_the_32_elements():
    if torch.cuda.mem_get_info()[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB")
    rows = 2**26 + 100
    a = torch.zeros(rows, 64, dtype=torch.half, device="cuda")
    a[-200:], b = integers(200, 64), integers(2, 64, 64)
    c = ckreg.grouped_gemm_fixed_nk(a, b, int32(rows - 50, rows))
    assert (c[-200:].cpu() == expected(a[-200:], b, int32(150, 200))).all()
    assert not c[:300].any()


def test_weights_past_2_to_the_32_elements():
    if torch.cuda.mem_get_info()[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB")
    weights = torch.zeros(66, 8192, 8192, dtype=torch.half, device="cuda")
    a, weights[-1] = integers(5, 8192), integers(8192, 8192)
    exact = a.float() @ weights[-1].float().T
    c = ckreg.grouped_gemm_fixed_nk(a, weights.mT, int32(*[2] * 65, 5), out_dtype="f32")
    assert not c[:2].any()
    assert torch.equal(c[2:], exact[2:])
    assert torch.equal(ckreg.batched_gemm(a, weights.mT, out_dtype="f32")[-1], exact)
    assert torch.equal(ckreg.gemm(a, weights.flatten(0, 1).T, out_dtype="f32")[:, -8192:], exact)


def test_mixed_devices_and_emulation_are_refused():
    a = integers(4, 4)
    with pytest.raises(ckreg.ArgumentError, match=r"offsets is on cpu:0, but b is on (cuda|hip):0"):
        ckreg.grouped_gemm_fixed_nk(a, a[None], int32(4).cpu())
    with ckreg.emulate("gfx942"), pytest.raises(ckreg.ArgumentError, match="takes host arrays"):
        ckreg.grouped_gemm([a], [a])
    with pytest.raises(ckreg.ArgumentError, match=r"out\[0\] overlaps a\[0\]"):
        ckreg.grouped_gemm([a[:, 1:3]], [integers(2, 2)], out=[a[:, 2:]])


def test_cupy_arrays_on_a_cupy_stream():
    cupy = pytest.importorskip("cupy")
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape).astype("f2") for shape in ((70, 40), (40, 33)))
    with cupy.cuda.Stream(non_blocking=True):
        left, right = cupy.asarray(a), cupy.asarray(b)
        plain, backwards = (ckreg.grouped_gemm([x], [right])[0] for x in (left, left[::-1, ::-1]))
        assert isinstance(plain, cupy.ndarray)
        assert_product(a, b, plain.get())
        assert_product(a[::-1, ::-1], b, backwards.get())
