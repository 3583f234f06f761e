"""A plain Triton tile kernel for the moe suite. It is handed its tile list for free."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
import triton
import triton.language as tl

# block M: the choices of block N, block K, warps and stages
_CONFIGS = {
    16: ((32, 256, 4, 4), (64, 128, 4, 4), (128, 128, 4, 3)),
    64: ((64, 128, 4, 4), (128, 64, 4, 4), (256, 64, 8, 4)),
    128: ((128, 64, 8, 4), (256, 64, 8, 3)),
}


@triton.jit
def _kernel(a, b, c, tiles, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    across = tl.cdiv(n, BN)
    entry = tiles + tl.program_id(0) // across * 3  # expert, first row, end row
    rows = tl.load(entry + 1) + tl.arange(0, BM)
    cols = tl.program_id(0) % across * BN + tl.arange(0, BN)
    in_rows, in_cols = rows[:, None] < tl.load(entry + 2), cols[None, :] < n
    depth = tl.arange(0, BK)
    a += rows[:, None] * k + depth[None, :]
    b += tl.load(entry) * n * k + cols[None, :] * k + depth[:, None]
    sums = tl.zeros((BM, BN), tl.float32)
    for done in range(0, k, BK):
        left = tl.load(a + done, in_rows & (depth[None, :] < k - done), 0.0)
        right = tl.load(b + done, in_cols & (depth[:, None] < k - done), 0.0)
        sums = tl.dot(left, right, sums)
    tl.store(c + rows[:, None] * n + cols[None, :], sums.to(tl.bfloat16), in_rows & in_cols)


def candidates(
    a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, m: Sequence[int]
) -> Iterator[Callable[[], object]]:
    """A call for each configuration; the benchmark takes the fastest."""
    _, k, n = b.shape
    bounds = list(enumerate(itertools.pairwise([0, *itertools.accumulate(m)])))
    for bm, configs in _CONFIGS.items():
        rows = [(g, row, end) for g, (start, end) in bounds for row in range(start, end, bm)]
        tiles = torch.tensor(rows, device="cuda")
        for bn, bk, warps, stages in configs:
            launch = _kernel[(len(rows) * triton.cdiv(n, bn),)]
            yield partial(
                launch, a, b, c, tiles, n, k, bm, bn, bk, num_warps=warps, num_stages=stages
            )
