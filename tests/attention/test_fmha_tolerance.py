"""The bound passes a result that is only rounded, and fails one with a fault, even in bf16."""

import ml_dtypes
import numpy as np
import pytest

import ckreg
from ckreg import ops
from ckreg.testing.fmha_trial import assert_attention

RNG = np.random.default_rng(0)
Q, K, V = (RNG.standard_normal((1, 2, n, 64)).astype(ml_dtypes.bfloat16) for n in (8, 4096, 4096))
RIGHT = {"q": Q, "k": K, "v": V, "is_causal": True, "align": "bottom_right"}
FAULTS = {
    "zeros": {"v": np.zeros_like(V)},
    "16 keys of 4096 dropped": {"attn_mask": np.arange(4096) // 16 != 100},
    "a diagonal that is one key off": {"is_causal": False, "window_size": (-1, 1)},
    "a scale that is 2% off": {"scale": 1.02 / 8},
    "a slice of the head dropped": {"q": Q * (np.arange(64) < 56).astype(Q.dtype)},
    "the other head's values": {"v": V[:, ::-1]},
}


def test_a_sound_result_passes():
    assert_attention("bf16", *ckreg.fmha_forward(**RIGHT, return_lse=True), **RIGHT)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found(fault):
    with pytest.raises(AssertionError, match=r"out: .* elements are wrong"):
        assert_attention("bf16", ckreg.fmha_forward(**RIGHT | FAULTS[fault]), **RIGHT)


@pytest.mark.parametrize("error", [1e-3, -np.inf])
def test_a_wrong_lse_is_found(error):
    out, lse = ckreg.fmha_forward(**RIGHT, return_lse=True)
    with pytest.raises(AssertionError, match=r"lse: .* elements are wrong"):
        assert_attention("bf16", out, lse + np.float32(error), **RIGHT)


@pytest.mark.parametrize(
    "options", [{"causal": True}, {"bias": True, "alibi": True, "dropout_p": 0.1}]
)
def test_the_profiler_checks_and_times_an_example(options):
    problem = ops.FmhaForward(
        batch=2, heads=4, kv_heads=2, queries=20, keys=90, head=32, dtype="bf16", **options
    )
    report = ckreg.profile(problem, arch="cpu", iterations=1, warmup=0)
    assert report.passed and report.best.instance.name == "cpu_bf16", report
