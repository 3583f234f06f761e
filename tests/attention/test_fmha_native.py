"""The instances of this machine's own devices, and the contract's points that need a GPU."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import GPU, gpu_arch, memory_of, needs_gpu

import ckreg
from ckreg import factory
from ckreg.testing import ALIGNED, ODD, PACKED, check_instance
from ckreg.testing.fmha_trial import FmhaTrial


@pytest.mark.parametrize("instance", factory.get_instances("fmha_forward", arch="native"), ids=str)
def test_the_kit(instance):
    if instance.arch != "cpu":
        pytest.importorskip("torch")
    check_instance(instance)


@st.composite
def trials(draw):
    def size(most):
        return draw(st.integers(0, most))

    batch, kv_heads, queries, keys = 1 + size(2), 1 + size(2), size(150), size(500)
    heads = kv_heads * (1 + size(4))
    options = {
        "is_causal": draw(st.booleans()),
        "window_size": (draw(st.just(-1) | st.integers(0, 300)), size(40) - 1),
        "align": draw(st.sampled_from(["top_left", "bottom_right"])),
        "num_splits": size(4) or None,
        "return_lse": True,
    }
    limits = [keys] * batch
    if draw(st.booleans()):
        for name, total in ("cu_seq_q", queries), ("cu_seq_k", keys):
            options[name] = sorted(size(total) for _ in range(batch + 1))
        batch, limits = 1, np.diff(options["cu_seq_k"]).tolist()
    if draw(st.booleans()):
        options["seqused_k"] = [size(limit) for limit in limits]
    extras = {}
    if draw(st.booleans()):
        options |= {"dropout_p": 0.2, "seed": size(2**64 - 1)}
        extras = {"bias": ("f32", (heads, 1, keys)), "slopes": (len(limits), heads)}
    sizes = batch, heads, kv_heads, queries, keys, 1 + size(63), 1 + size(63)
    spacing = draw(st.sampled_from([ALIGNED, PACKED, ODD]))
    return FmhaTrial(*sizes, options, spacing=spacing, heads_inside=draw(st.booleans()), **extras)


@pytest.mark.parametrize("place", ["cpu", GPU])
@settings(max_examples=60 if gpu_arch() else 25)
@given(trial=trials())
def test_any_problem(place, trial):
    trial.run("f16", None, memory_of(place))


def test_cpu_blocks_join_along_the_keys_with_any_count_of_threads(monkeypatch):
    options = {"window_size": (2200, 5), "align": "bottom_right", "dropout_p": 0.1, "seed": 3}
    trial = FmhaTrial(1, 4, 1, 230, 2500, 8, 8, options | {"return_lse": True}, slopes=(4,))
    several = trial.run("f32", None)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [x.tobytes() for x in trial.run("f32", None)] == [x.tobytes() for x in several]


def test_the_cpu_holds_no_score_matrix(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    x = np.ones((1, 1, 6000, 8), "f4")
    ckreg.fmha_forward(x[:, :, :1], x, x)
    tracemalloc.start()
    out = ckreg.fmha_forward(x, x, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20  # The scores would take 144 MB.
    np.testing.assert_allclose(out, 1, rtol=1e-5)


@needs_gpu
@pytest.mark.parametrize("queries", [1, 200])
def test_a_graph_replays_with_new_offsets_lengths_and_seeds(queries):
    torch = pytest.importorskip("torch")
    q, k, v = (torch.randn(n, 4, 64, device="cuda").half() for n in (3 * queries, 6000, 6000))
    words = {"cu_seq_q": [0, queries, queries, 3 * queries], "cu_seq_k": [0, 10, 3000, 6000]}
    words["seqused_k"] = [10, 2000, 2500]
    options = {name: torch.tensor(x, dtype=torch.int32, device="cuda") for name, x in words.items()}
    options |= {"seed": torch.tensor([1], device="cuda"), "dropout_p": 0.1, "is_causal": True}
    before = ckreg.fmha_forward(q, k, v, **options)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = ckreg.fmha_forward(q, k, v, **options)
    for name, idx in ("cu_seq_q", -1), ("cu_seq_k", -2), ("seqused_k", -1), ("seed", 0):
        options[name][idx] -= 1
        graph.replay()
        assert torch.equal(out, ckreg.fmha_forward(q, k, v, **options))
        assert not torch.equal(out, before)
        before = out.clone()


@needs_gpu
@pytest.mark.parametrize("causal", [False, True])
def test_many_tiles_repeat_their_bits_and_every_instance_agrees(causal):
    torch = pytest.importorskip("torch")
    q, k, v = torch.randn(3, 5, 12, 1100, 64, device="cuda").half()
    exact = torch.nn.functional.scaled_dot_product_attention(
        q.float(), k.float(), v.float(), is_causal=causal
    )
    for instance in factory.get_instances("fmha_forward", arch=gpu_arch(), dtype="f16"):
        first, *others = (
            ckreg.fmha_forward(q, k, v, is_causal=causal, instance=instance) for _ in range(5)
        )
        torch.testing.assert_close(first.float(), exact, atol=1e-3, rtol=1e-3)
        assert all(torch.equal(first, other) for other in others)


@needs_gpu
@pytest.mark.parametrize("queries", [1, 256])
def test_arrays_may_pass_32_bits(queries):
    torch = pytest.importorskip("torch")
    if torch.cuda.mem_get_info()[0] < 12 << 30:
        pytest.skip("needs 12 GiB")
    cache = torch.empty(33, 8, 2**17, 128, dtype=torch.float16, device="cuda")[
        :, :, -500:
    ].normal_()
    q = torch.randn(33, 8, queries, 128, device="cuda").half()
    assert torch.equal(
        ckreg.fmha_forward(q, cache, cache), ckreg.fmha_forward(q, cache.clone(), cache.clone())
    )
