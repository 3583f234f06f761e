"""Random calls of every operation, with every product and option."""

import numpy as np
import pytest
from cpu.harness import each_isa, instance_for

from ckreg.plugin import products_of
from ckreg.testing import ALIGNED, ODD, PACKED, Trial

BROADCASTS = ["gmn", "mn", "1n", "m1", "11"]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def draw_sizes(rng):
    """Tiny, thin enough to stream on either side, or past a block of scales."""
    ranges = pick(
        rng,
        [
            [(0, 10), (0, 20), (0, 20)],
            [(1, 13), (60, 260), (1, 700)],
            [(60, 260), (1, 13), (1, 700)],
            [(13, 140), (13, 140), (100, 420)],
        ],
    )
    return tuple(int(rng.integers(*limits)) for limits in ranges)


def draw_trial(rng, op, product, isa, row_blocks=True, k_blocks=True):
    is_complex = product.kind in ("c64", "c128")
    options, tensors = {"k_batch": pick(rng, [None, 1, 2, 5])}, {}
    if is_complex:
        options |= {name: bool(rng.integers(2)) for name in ("conj_a", "conj_b")}
    if rng.integers(4):
        for name in ("multiply", "c", "add", "post_multiply", "post_add"):
            if rng.integers(3) == 0:
                tensors[name] = pick(rng, BROADCASTS)
        if rng.integers(2):
            tensors["bias"] = "n"
        for name in ["alpha", "beta"][: 1 + ("c" in tensors)]:
            options[name] = pick(rng, [1, -0.75, 0.5 - 2j if is_complex else 3])
        if not is_complex:
            options["activation"] = pick(rng, [None, "relu", "gelu", "fastgelu", "silu"])
    if rng.integers(2):
        depth = "K1" if product.takes_block_scales and k_blocks else "1"
        blocks = product.takes_block_scales and row_blocks
        tensors["scale_a"] = "g" + pick(rng, "m1M"[: 2 + blocks]) + pick(rng, depth)
        tensors["scale_b"] = "g" + pick(rng, depth) + pick(rng, "n1N"[: 2 + blocks])
    return Trial(
        (product.a, product.b, pick(rng, product.outputs)),
        layout="".join(pick(rng, "RC") for _ in "abc"),
        spacing=pick(rng, [PACKED, ALIGNED, ODD]),
        instance=instance_for(op, product.dtype, isa),
        options=options,
        tensors=tensors,
        rng=rng,
    )


@each_isa
@pytest.mark.parametrize("product", products_of("gemm"), ids=lambda p: f"{p.a}_{p.b}")
def test_gemm(product, isa):
    rng = np.random.default_rng(list(f"{product}{isa}".encode()))
    for _ in range(8 if product.kind in ("fp8", "mixed") else 24):
        draw_trial(rng, "gemm", product, isa).gemm(*draw_sizes(rng))


def draw_ends(rng, length):
    return sorted(rng.integers(0, length + 1, 3).tolist())


CALLS = {
    "batched_gemm": lambda trial, rng, m, n, k: trial.batched_gemm(2, m, n, k),
    "grouped_gemm": lambda trial, rng, m, n, k: trial.grouped_gemm([(m, n, k), (n, m, k)]),
    "grouped_gemm_fixed_nk": lambda trial, rng, m, n, k: trial.grouped_gemm_fixed_nk(
        m, draw_ends(rng, m), n, k
    ),
    "gemm_reduce": lambda trial, rng, m, n, k: trial.gemm_reduce(m, n, k),
    "gemm_layernorm": lambda trial, rng, m, n, k: trial.gemm_layernorm(m, n, k),
}


@each_isa
@pytest.mark.parametrize("op", CALLS)
def test_other_operations(op, isa):
    rng = np.random.default_rng(list(f"{op}{isa}".encode()))
    for _ in range(16):
        trial = draw_trial(
            rng, op, pick(rng, products_of(op)), isa, row_blocks=op == "batched_gemm"
        )
        CALLS[op](trial, rng, *draw_sizes(rng))


@each_isa
def test_offsets_that_cut_k(isa):
    rng, op = np.random.default_rng(0), "grouped_gemm_fixed_nk"
    products = [product for product in products_of(op) if product.b != "i4"]
    for product in products:
        m, n, k = draw_sizes(rng)
        draw_trial(rng, op, product, isa, k_blocks=False).weight_gradient(
            m, n, k, draw_ends(rng, k)
        )
