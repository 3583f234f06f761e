"""What the conformance kit and the profiler run for `moe`."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ckreg.dtypes import element_bytes
from ckreg.example import Example, Random
from ckreg.instance import Instance
from ckreg.ops.moe import Moe, moe
from ckreg.testing.buffers import ODD, PACKED, STRIDED
from ckreg.testing.case import Case
from ckreg.testing.moe_bound import bound
from ckreg.testing.moe_trial import MoeTrial, spread_ids

LAYOUTS = ("CC", "RR", "CR", "RC")
_MOST_DRAWN_IDS = 2**24  # more are left for the profiler to fill, or to refuse
_GPT_OSS = {"interleaved": True, "limit": 1.25, "slope": 1.702, "shift": 1}  # a limit that bites


def _trials(own: str) -> dict[str, MoeTrial]:
    """Sizes are tokens, hidden, intermediate, experts and top_k. `own` is the layer's dtype."""
    both, other = (own, own), "f16" if own == "bf16" else "bf16"
    gelu, relu = {"activation": "gelu", "limit": 0.75}, {"activation": "relu", "shift": -0.5}
    fastgelu = {"activation": "fastgelu", "interleaved": True, "slope": 0.5}
    return {
        "tile edges": MoeTrial(19, 136, 72, 3, 2),
        "biases, and an interleaved, clamped gate": MoeTrial(
            9, 72, 136, 2, 2, ids_dtype="i32", weights_dtype=own, bias_dtypes=both, options=_GPT_OSS
        ),
        "remote experts": MoeTrial(11, 40, 24, 3, 3, "remote", bias_dtypes=(None, "f32")),
        "one expert takes everything": MoeTrial(67, 24, 24, 3, 2, "one expert"),
        "one token": MoeTrial(1, 264, 40, 6, 3, spacing=PACKED, weights_dtype=own),
        "odd sizes, strides and pointers": MoeTrial(7, 37, 21, 3, 2, spacing=ODD, bias_dtypes=both),
        "odd and interleaved": MoeTrial(15, 19, 35, 2, 2, "remote", ODD, options=_GPT_OSS),
        "strided": MoeTrial(5, 18, 9, 2, 2, spacing=STRIDED, ids_dtype="i32", bias_dtypes=both),
        "duplicate ids, gelu": MoeTrial(6, 32, 64, 2, 4, "duplicates", options=gelu),
        "empty experts, relu": MoeTrial(
            9, 16, 8, 8, 1, "empty experts", weights_dtype=other, options=relu
        ),
        "remote i32 ids, fastgelu": MoeTrial(
            8, 64, 24, 2, 2, "remote", ids_dtype="i32", bias_dtypes=("f32", other), options=fastgelu
        ),
        "every expert is remote": MoeTrial(3, 16, 8, 2, 2, "all remote", bias_dtypes=both),
        "many experts": MoeTrial(3, 8, 8, 300, 2, spacing=PACKED),
        "many tokens": MoeTrial(350, 8, 8, 5, 3, "remote", PACKED),
        "several tiles each way": MoeTrial(70, 264, 136, 1, 2, bias_dtypes=(own, None)),
        "no tokens": MoeTrial(0, 16, 8, 2, 2),
        "hidden is 0": MoeTrial(3, 0, 8, 2, 2, bias_dtypes=both),
        "intermediate is 0": MoeTrial(3, 16, 0, 2, 2, bias_dtypes=both),
        "no experts": MoeTrial(3, 16, 8, 0, 2),
        "top_k is 0": MoeTrial(3, 16, 8, 2, 0),
    }


_QUICK_CASES = 7
_REPEATED_CASES = (0, 2)


def cases(instance: Instance[Any]) -> Iterator[Case]:
    dtype = instance.dtype[0]
    for number, (name, trial) in enumerate(_trials(dtype).items()):
        # Only the first that is accepted runs, so each layout comes first in turn.
        layouts = [LAYOUTS[(number + idx) % len(LAYOUTS)] for idx in range(len(LAYOUTS))]
        attempts = [partial(trial.run, dtype, layout, instance) for layout in layouts]
        yield Case(name, attempts, repeats=number in _REPEATED_CASES, quick=number < _QUICK_CASES)


def example(problem: Moe) -> Example:
    dtype, routing = problem.dtype[0], (problem.tokens, problem.top_k)
    tokens, hidden, inner = problem.tokens, problem.hidden, problem.intermediate
    ids: object = Random(routing, "i32", low=0, high=problem.experts)
    if math.prod(routing) <= _MOST_DRAWN_IDS:
        ids = spread_ids(np.random.default_rng(0), tokens, problem.experts, problem.top_k)

    def matrices(k: int, n: int, strides: tuple[int, ...]) -> Random:
        reach = 3 / math.sqrt(max(k, 1))  # so that sums come out near 1
        return Random((problem.experts, k, n), dtype, strides, -reach, reach)

    first, second = problem.weight_strides()
    inputs = [Random((tokens, hidden), dtype), ids, Random(routing, "f32", low=0)]
    inputs += matrices(hidden, 2 * inner, first), matrices(inner, hidden, second)
    # Only the experts that are named have their weights read.
    used = len(np.unique(ids)) if isinstance(ids, np.ndarray) else problem.experts
    elements = min(used, problem.experts) * 3 * hidden * inner + 2 * tokens * hidden
    return Example(
        moe,
        inputs,
        {"interleaved": problem.interleaved},
        partial(bound, dtype),
        flops=6.0 * math.prod(routing) * hidden * inner,
        bytes_moved=elements * element_bytes(dtype) + 8 * math.prod(routing),
        by_row=(0, 1, 2),
    )
