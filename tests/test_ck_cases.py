"""The grouped shapes of Composable Kernel's own tests, examples and scripts."""

import pytest
from support import load_test_data, needs_gpu

from ckreg.testing import HOST, Torch, Trial

SHARDS = 8


def grouped_cases():
    """Each distinct (sizes, strides, dtypes, layout) with f16 or bf16 inputs."""
    found = {}
    for case in load_test_data("ck/cases.json"):
        if not case["op"].startswith("grouped_gemm"):
            continue
        groups = tuple(zip(case["Ms"], case["Ns"], case["Ks"], strict=True))
        strides = "strides" in case and tuple(zip(*map(case["strides"].get, "ABC"), strict=True))
        for dtype in case["dtypes"]:
            # A mixed form lends its shapes, in A's dtype.
            if dtype["a"] in ("f16", "bf16"):
                for layout in case["layouts"]:
                    found[groups, strides, (dtype["a"], dtype["a"], dtype["c"]), layout] = None
    return list(found)


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("place", ["cpu", pytest.param("gpu", marks=needs_gpu)])
def test_cases_match_the_reference(place, shard):
    cases = grouped_cases()
    if place == "cpu":
        cases = [case for case in cases if sum(2 * m * n * k for m, n, k in case[0]) <= 10e9]
    assert cases[shard::SHARDS]
    for groups, strides, dtype, layout in cases[shard::SHARDS]:
        trial = Trial(dtype, layout, memory=HOST if place == "cpu" else Torch("cuda"))
        trial.grouped_gemm(groups, strides)
        if not strides and len({group[1:] for group in groups}) == 1:
            ends = [sum(m for m, _, _ in groups[: g + 1]) for g in range(len(groups))]
            trial.grouped_gemm_fixed_nk(ends[-1], ends, *groups[0][1:])
