"""A row for each function and form of the GEMM family, with what a PyTorch user would call."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import ckreg

Call = Callable[[], Any]


class Row(NamedTuple):
    name: str
    ours: Call
    peers: dict[str, Call]  # each gives the same result as ours


def rows(device: str, size: int) -> Iterator[Row]:
    """`size` is the side of a large product."""
    on_gpu = device == "cuda"
    # The CPU's fast path in PyTorch is f32.
    main = torch.bfloat16 if on_gpu else torch.float32

    def random(*shape: int, dtype: torch.dtype = main) -> torch.Tensor:
        if dtype == torch.int8:
            return torch.randint(-8, 8, shape, device=device, dtype=dtype)
        return torch.randn(shape, device=device, dtype=dtype if dtype.is_complex else None).to(
            dtype
        )

    def product(name: str, m: int, n: int, k: int, dtype: torch.dtype = main) -> Row:
        a, b = random(m, k, dtype=dtype), random(n, k, dtype=dtype).T
        peer = torch._int_mm if dtype == torch.int8 else torch.mm
        return Row(
            f"gemm {name} {m}x{n}x{k}",
            partial(ckreg.gemm, a, b),
            {peer.__name__: partial(peer, a, b)},
        )

    yield product("large", size, size, size)
    yield product("small", 200, 136, 264)
    yield product("thin", 8, size, size)
    yield product("deep", 64, 96, 16 * size)
    yield product("odd", size // 2 - 1, size // 2 + 1, size // 4 + 3)
    for dtype in (
        torch.float32 if on_gpu else torch.bfloat16,
        torch.float64,
        torch.complex64,
        torch.int8,
    ):
        yield product(str(dtype).removeprefix("torch."), *[size // 2] * 3, dtype)

    for batch, side in (8, size // 4), (size // 2, 48):
        a, b = random(batch, side, side), random(batch, side, side)
        yield Row(
            f"batched_gemm {batch}x{side}^3",
            partial(ckreg.batched_gemm, a, b),
            {"bmm": partial(torch.bmm, a, b)},
        )

    m, n, k = size, size, size // 8
    a, b, bias, residual = random(m, k), random(n, k).T, random(n), random(m, n)
    yield Row(
        f"gemm, bias {m}x{n}x{k}",
        partial(ckreg.gemm, a, b, bias=bias),
        {"addmm": partial(torch.addmm, bias, a, b)},
    )
    yield Row(
        f"gemm, bias, gelu, add {m}x{n}x{k}",
        partial(ckreg.gemm, a, b, bias=bias, activation="gelu", post_add=residual),
        {"addmm, gelu, add": lambda: functional.gelu(torch.addmm(bias, a, b)).add_(residual)},
    )

    def mm_and_sums() -> torch.Tensor:
        c = a @ b
        c.sum(1, dtype=torch.float32)
        return torch.linalg.vector_norm(c, dim=1, dtype=torch.float32).square()

    yield Row(
        f"gemm_reduce {m}x{n}x{k}",
        lambda: ckreg.gemm_reduce(a, b)[2],
        {"mm, sum, norm": mm_and_sums},
    )
    yield Row(
        f"gemm_layernorm {m}x{n}x{k}",
        partial(ckreg.gemm_layernorm, a, b, bias, bias, bias=bias, add=residual),
        {
            "addmm, add, layer_norm": lambda: functional.layer_norm(
                torch.addmm(bias, a, b).add_(residual), [n], bias, bias
            )
        },
    )

    tokens, width = 2 * size, size // 4
    x, gradient = random(tokens, width), random(tokens, width)
    heights = [tokens // 32 * share for share in (1, 9, 2, 4, 3, 7, 1, 5)]
    offsets = torch.tensor(heights, device=device).cumsum(0, dtype=torch.int32)
    pairs = list(zip(x.split(heights), gradient.split(heights), strict=True))
    peers: dict[str, Call] = {
        "mm loop": lambda: torch.stack([left.T @ right for left, right in pairs])
    }
    if on_gpu:
        peers["_grouped_mm"] = partial(torch._grouped_mm, x.T, gradient, offsets)
    yield Row(
        f"weight gradient 8x{width}^2x{tokens}",
        partial(ckreg.grouped_gemm_fixed_nk, x.T, gradient, offsets),
        peers,
    )
    yield from _quantised(random, size, on_gpu)


def _quantised(random: Callable[..., torch.Tensor], size: int, on_gpu: bool) -> Iterator[Row]:
    bf16, n, k = torch.bfloat16, 2 * size, size
    a, weights, scales = (
        random(8, k, dtype=bf16),
        random(n, k, dtype=torch.int8),
        random(n, dtype=bf16),
    )
    plain = (weights * scales[:, None]).T
    peers = {
        "mm on bf16 weights": partial(torch.mm, a, plain),
        "_weight_int8pack_mm": partial(torch._weight_int8pack_mm, a, weights, scales),
    }
    yield Row(
        f"gemm bf16 by i8 8x{n}x{k}", partial(ckreg.gemm, a, weights.T, scale_b=scales[None]), peers
    )
    ours = partial(ckreg.gemm, a, ckreg.pack_int4(weights.T), b_dtype="i4", scale_b=scales[None])
    yield Row(f"gemm bf16 by i4 8x{n}x{k}", ours, peers)

    side = size if on_gpu else size // 2
    a, b = (random(side, side, dtype=torch.float8_e4m3fn) for _ in "ab")
    scale_a, scale_b = random(side, 1, dtype=torch.float32), random(1, side, dtype=torch.float32)
    peers = {"mm through f32": lambda: (a.float() @ b.float().T * scale_a * scale_b).to(bf16)}
    if on_gpu:
        peers = {"_scaled_mm": partial(torch._scaled_mm, a, b.T, scale_a, scale_b, out_dtype=bf16)}
    yield Row(
        f"gemm fp8, scaled {side}^3",
        partial(ckreg.gemm, a, b.T, scale_a=scale_a, scale_b=scale_b),
        peers,
    )
