"""Seeded draws of shapes, strides, offsets, alignments and options, on every accepting instance."""

import itertools
import random

import pytest
from support import GPU, arch_of, on

import ckreg
from ckreg import factory
from ckreg.plugin import ROW_OPS
from ckreg.testing import ALIGNED, ODD, PACKED, Spacing

# The emulator's draws are fewer, since each may compile ten kernels.
DRAWS = {"cpu": 150, "gpu": 150, "gfx942": 14, "gfx1201": 14}
METHODS = [
    "gemm",
    "batched_gemm",
    "grouped_gemm",
    "grouped_gemm_fixed_nk",
    "weight_gradient",
    *ROW_OPS,
]


def draw_arguments(rng, method):
    def size():
        return rng.choice(
            [0, 1, rng.randrange(2, 40), rng.randrange(40, 150), 16 * rng.randrange(1, 18)]
        )

    m, n, k = size(), size(), 2 * size() + rng.randrange(2)
    ends = list(itertools.accumulate(size() for _ in range(rng.randrange(4))))
    total = sum(ends[-1:]) + rng.choice([0, 3])
    return {
        "batched_gemm": (rng.randrange(4), m, n, k, rng.choice(["", "a", "b"])),
        "grouped_gemm": ([(m, n, k), *((size(), size(), size()) for _ in ends)],),
        "grouped_gemm_fixed_nk": (total, ends, n, k),
        "weight_gradient": (m, n, total, ends),
    }.get(method, (m, n, k))


def draw_options(rng, product, method):
    options = {"k_batch": rng.choice([None, None, 1, 2, 5, 1000, "stream"])}
    shapes = dict.fromkeys(
        ["multiply", "c", "add", "post_multiply", "post_add"], ("mn", "n", "m1", "", "gmn")
    )
    shapes |= {"bias": ("n", "gn"), "alpha": ("",), "scale_a": ("", "gm1"), "scale_b": ("", "g1n")}
    if product.takes_block_scales and method != "weight_gradient":
        shapes["scale_a"] += ("gmK", "g1K") if method == "grouped_gemm_fixed_nk" else ("gmK", "gMK")
        shapes["scale_b"] += ("gKN", "gKn", "g1N")
    tensors = {name: rng.choice(each) for name, each in shapes.items() if rng.random() < 0.2}
    if "alpha" not in tensors:
        options["alpha"] = rng.choice([None, None, 0, -0.75])
    if "c" in tensors and rng.random() < 0.5:
        tensors["beta"] = ""
    if product.kind in ("c64", "c128"):
        options |= {"conj_a": rng.random() < 0.5, "conj_b": rng.random() < 0.5}
    else:
        options["activation"] = rng.choice([None, None, "relu", "gelu", "fastgelu", "silu"])
    return options, tensors


@pytest.mark.parametrize(
    ("place", "seed"),
    [
        pytest.param(place, seed, marks=GPU.marks if place == "gpu" else ())
        for place, count in DRAWS.items()
        for seed in range(count)
    ],
)
def test_every_accepting_instance_matches_the_reference(place, seed):
    rng = random.Random(f"{place} {seed}")
    method = METHODS[seed % len(METHODS)]
    op = "grouped_gemm_fixed_nk" if method == "weight_gradient" else method
    offered = factory.get_instances(op, arch=arch_of(place).name)
    products = [i.product for i in offered if (method, i.dtype[1]) != ("weight_gradient", "i4")]
    product = rng.choice(list(dict.fromkeys(products)) + products[:: len(products) // 6])
    arguments, (options, tensors) = draw_arguments(rng, method), draw_options(rng, product, method)
    if options["k_batch"] == "stream" and (place == "cpu" or method == "weight_gradient"):
        options["k_batch"] = 3
    # Products of several integer tensors would overflow an f16.
    outputs = [x for x in product.outputs if x != "f16" or not tensors or "i8" not in product.dtype]
    dtype, layout = (product.a, product.b, rng.choice(outputs)), "".join(rng.choices("RC", k=3))
    steps = [2] if place == "gpu" else [2, -1]  # PyTorch has no negative strides
    spacing = rng.choice([PACKED, ALIGNED, ALIGNED, ODD, Spacing(gap=1, step=rng.choice(steps))])

    with on(place) as make:
        getattr(make(dtype, layout, spacing, options=options, tensors=tensors), method)(*arguments)
        accepted = 0
        for instance in (i for i in offered if i.product == product):
            trial = make(
                dtype, layout, spacing, instance=instance, options=options, tensors=tensors
            )
            try:
                getattr(trial, method)(*arguments)
            except ckreg.NoInstanceError:
                continue
            accepted += 1
    assert accepted
