"""fmha_forward against PyTorch: its flash and cuDNN backends on a GPU, or its default on the CPU.

The ratio is to flash, or with a bias, which flash lacks, to the memory-efficient backend.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import report
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import ckreg
from ckreg.testing import Torch
from ckreg.testing.fmha_trial import assert_attention

_DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}
_CHECKED_QUERIES = 24


class Case(NamedTuple):
    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    head: int
    kind: str = "full"  # or causal, window, packed, dropout, bias

    def __str__(self) -> str:
        sizes = f"{self.batch} x {self.queries} x {self.keys}"
        return f"{sizes}, {self.heads}/{self.kv_heads} of {self.head}, {self.kind}"


SUITES = {
    "prefill": [
        Case(1, 32, 8, 512, 512, 128, "causal"),
        Case(1, 32, 8, 2048, 2048, 128, "causal"),
        Case(1, 32, 8, 16384, 16384, 128, "causal"),
        Case(8, 32, 4, 1024, 1024, 128, "causal"),
        Case(4, 16, 16, 4096, 4096, 128, "causal"),
        Case(4, 16, 16, 4096, 4096, 128),
        Case(4, 32, 32, 4096, 4096, 64, "causal"),
        Case(32, 12, 12, 512, 512, 64),
        Case(64, 12, 12, 197, 197, 64),
        Case(2, 32, 32, 2048, 2048, 96, "causal"),
        Case(2, 16, 8, 4096, 4096, 256, "causal"),
        Case(2, 8, 8, 4096, 77, 40),
        Case(256, 8, 8, 49, 49, 32),
        Case(8, 16, 16, 2048, 2048, 32),
        Case(2, 16, 16, 3000, 3000, 192, "causal"),
    ],
    "decode": [
        Case(1, 32, 8, 1, 512, 128),
        Case(1, 32, 8, 1, 4096, 128),
        Case(1, 32, 4, 1, 65536, 128),
        Case(16, 32, 8, 1, 2048, 128),
        Case(128, 64, 8, 1, 1024, 128),
        Case(8, 32, 32, 1, 4096, 128),
        Case(32, 64, 8, 1, 4096, 64),
        Case(8, 16, 8, 1, 8192, 256),
        Case(8, 32, 4, 4, 8192, 128),
        Case(9, 32, 8, 1, 3000, 128),
        Case(34, 32, 8, 1, 3000, 128),
    ],
    "options": [
        Case(1, 32, 8, 8192, 8192, 128, "window"),
        Case(24, 32, 8, 700, 700, 128, "packed"),
        Case(8, 16, 16, 2048, 2048, 64, "dropout"),
        Case(4, 16, 16, 2048, 2048, 128, "bias"),
    ],
}
CPU_CASES = [
    Case(1, 8, 2, 1024, 1024, 128, "causal"),
    Case(2, 12, 12, 512, 512, 64),
    Case(16, 4, 4, 49, 49, 32),
    Case(1, 32, 8, 1, 512, 128),
    Case(4, 32, 8, 1, 4096, 128),
]


def arguments_of(case: Case, dtype: str, device: str) -> dict[str, Any]:
    """Prefill's arrays have the heads inside, as a projection leaves them."""
    random = partial(torch.randn, dtype=_DTYPES[dtype], device=device)
    shapes = {"q": (case.queries, case.heads), **dict.fromkeys("kv", (case.keys, case.kv_heads))}
    given: dict[str, Any] = {"is_causal": case.kind in ("causal", "window", "packed")}
    if case.kind == "packed":
        lengths = np.random.default_rng(0).integers(1, 2 * case.queries, case.batch)
        ends = torch.tensor([0, *lengths.cumsum()], dtype=torch.int32, device=device)
        given |= {"cu_seq_q": ends, "cu_seq_k": ends}
        return given | {
            x: random(int(ends[-1]), heads, case.head) for x, (_, heads) in shapes.items()
        }
    for name, (length, heads) in shapes.items():
        given[name] = random(case.batch, length, heads, case.head).transpose(1, 2)
        given[name] = given[name] if case.queries == case.keys else given[name].contiguous()
    if case.kind == "bias":
        given["attn_mask"] = random(1, case.heads, case.queries, case.keys)
    extras = {"window": {"window_size": (1023, 0)}, "dropout": {"dropout_p": 0.1, "seed": 1}}
    return given | extras.get(case.kind, {})


def verify(dtype: str, given: dict[str, Any], out: Any) -> None:
    """Checks the last queries of the last sequence, or with dropout the first of the first."""
    given, group = dict(given), given["q"].shape[1] // given["k"].shape[1]
    if (ends := given.pop("cu_seq_q", None)) is not None:
        del given["cu_seq_k"]
        given["q"], given["k"], given["v"], out = (
            x[int(ends[-2]) :].transpose(0, 1)[None] for x in (*map(given.get, "qkv"), out)
        )
    keys, queries = np.s_[-1:, -1:], np.s_[-1:, -group:, -_CHECKED_QUERIES:]
    if "seed" in given:
        keys, queries = np.s_[:1, :1], np.s_[:1, :1, :_CHECKED_QUERIES]
    parts = {"q": queries, "attn_mask": queries, "k": keys, "v": keys}
    given |= {name: _on_host(given[name][part]) for name, part in parts.items() if name in given}
    assert_attention(dtype, _on_host(out[queries]), **given, align="bottom_right")


def _on_host(array: Any) -> Any:
    return Torch("cpu").download(array.flatten().clone()).reshape(array.shape)


def peer(case: Case, given: dict[str, Any], backend: SDPBackend | None) -> Callable[[], object]:
    q, k, v, ends = *map(given.get, "qkv"), given.get("cu_seq_q")
    options = {
        name: given[name] for name in ("attn_mask", "is_causal", "dropout_p") if name in given
    }
    default = partial(
        scaled_dot_product_attention, q, k, v, **options, enable_gqa=case.heads > case.kv_heads
    )
    if case.kind not in ("window", "packed"):
        return sdpa_kernel(backend)(default) if backend else default
    # Only the operator behind scaled_dot_product_attention takes these.
    longest = case.keys if ends is None else int(ends.diff().max())
    arrays = [x.transpose(1, 2) if ends is None else x for x in (q, k, v)]
    window = {"window_size_left": 1023, "window_size_right": 0} if ends is None else {}
    flash = torch.ops.aten._flash_attention_forward
    return partial(flash, *arrays, ends, ends, longest, longest, 0.0, True, False, **window)


def checked(case: Case, dtype: str, device: str) -> tuple[dict[str, Any], Callable[[], object]]:
    given = arguments_of(case, dtype, device)
    verify(dtype, given, ckreg.fmha_forward(**given))
    return given, partial(ckreg.fmha_forward, **given)


def on_gpu(suite: str, cases: list[Case], dtype: str) -> None:
    from gpu_timing import in_graph

    table, against_cudnn = report.Table(f"{suite}, {dtype}, microseconds"), []
    for case in cases:
        given, ours = checked(case, dtype, "cuda")
        backend = (
            SDPBackend.EFFICIENT_ATTENTION if case.kind == "bias" else SDPBackend.FLASH_ATTENTION
        )
        own, flash, cudnn = in_graph(ours), in_graph(peer(case, given, backend)), math.nan
        if case.kind not in ("window", "packed"):
            cudnn = in_graph(peer(case, given, SDPBackend.CUDNN_ATTENTION))
            against_cudnn.append(cudnn / own)
        table.add(
            str(case), own, {"flash": flash}, cuDNN=f"{cudnn:.4g}", to_cuDNN=f"{cudnn / own:.2f}"
        )
    table.finish()
    if against_cudnn:
        print(f"Against cuDNN: {geometric_mean(against_cudnn):.2f}")


def on_cpu(cases: list[Case], dtype: str) -> None:
    table = report.Table(f"CPU, {dtype}, milliseconds")
    for case in cases:
        given, ours = checked(case, dtype, "cpu")
        rounds = [[_milliseconds(x) for x in (ours, peer(case, given, None))] for _ in range(7)]
        own, theirs = np.min(rounds, axis=0)
        table.add(str(case), own, {"PyTorch": theirs})
    table.finish()


def _milliseconds(call: Callable[[], object]) -> float:
    time.sleep(0.02)  # The other library's threads spin for a while.
    # One thread's CPU time is its own, even on a busy machine.
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    start = clock()
    call()
    return 1e3 * (clock() - start)


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("--dtype", default="bf16", choices=_DTYPES)
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    torch.manual_seed(options.seed or 0)
    for suite, every in ({"cpu": CPU_CASES} if options.cpu else SUITES).items():
        if cases := [case for case in every if options.case in f"{suite} {case}"]:
            on_cpu(cases, options.dtype) if options.cpu else on_gpu(suite, cases, options.dtype)


if __name__ == "__main__":
    main()
