"""The call that poses a problem of the GEMM family."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import ckreg
from ckreg import dtypes
from ckreg.example import Example, Random
from ckreg.ops import BatchedGemm, GroupedGemm, GroupedGemmFixedNK
from ckreg.ops._gemm import Sizes

SCALE_BLOCK = 128
_Stacks = tuple[tuple[int, ...], ...]  # for each of A, B and C: its axis of groups, if it has one
_FLAT: _Stacks = (), (), ()


def example(problem: Any) -> Example:
    """`problem` is any GemmProblem."""
    leading = problem.stride_a, problem.stride_b, problem.stride_c
    more: list[object] = []
    if isinstance(problem, GroupedGemm):
        groups = list(zip(problem.m, problem.n, problem.k, strict=True))
        strides = zip(*(each or [None] * len(groups) for each in leading), strict=True)
        by_group = [_arrays(problem, *pair) for pair in zip(groups, strides, strict=True)]
        names = _arrays(problem, (0, 0, 0), (None,) * 3)
        arrays: dict[str, Any] = {name: [each[name] for each in by_group] for name in names}
    elif isinstance(problem, GroupedGemmFixedNK):
        m, k = (axis if isinstance(axis, tuple) else (axis,) for axis in (problem.m, problem.k))
        groups = [(rows, problem.n, depth) for rows in m for depth in k]
        cuts_rows, count = isinstance(problem.m, tuple), (len(groups),)
        stacks = ((), count, ()) if cuts_rows else ((), (), count)
        arrays = _arrays(problem, (sum(m), problem.n, sum(k)), leading, stacks)
        more.append(np.cumsum(m if cuts_rows else k, dtype=np.int32))
    elif isinstance(problem, BatchedGemm):
        groups = [(problem.m, problem.n, problem.k)]
        between = problem.batch_stride_a, problem.batch_stride_b, problem.batch_stride_c
        arrays = _arrays(problem, groups[0], leading, ((problem.batch,),) * 3, between)
    else:
        groups = [(problem.m, problem.n, problem.k)]
        arrays = _arrays(problem, groups[0], leading)

    a, b, out = (arrays.pop(name) for name in ("a", "b", "out"))
    if problem.op == "gemm_layernorm":
        more += [Random((problem.n,), problem.dtype[2])] * 2
    if problem.op == "gemm_reduce":
        out = (out, *[Random((problem.m,), "f32")] * 2)
    a_bytes, b_bytes, c_bytes = map(dtypes.element_bytes, problem.dtype)
    moved = sum((m * a_bytes + n * b_bytes) * k + m * n * c_bytes for m, n, k in groups if m and n)
    flops = (8 if problem.dtype[0] in ("c64", "c128") else 2) * sum(map(math.prod, groups))
    batch, options = getattr(problem, "batch", 1), arrays | _plain_options(problem)
    function = getattr(ckreg, problem.op)
    return Example(function, [a, b, *more], options, None, batch * flops, batch * moved, out)


def _plain_options(problem: Any) -> dict[str, object]:
    values = {"conj_a": True, "conj_b": True, "alpha": 0.75, "beta": 0.5 * ("c" in problem.options)}
    options: dict[str, object] = {name: values[name] for name in problem.options & values.keys()}
    if problem.activation:
        options["activation"] = problem.activation
    return options | ({"b_dtype": "i4"} if problem.dtype[1] == "i4" else {})


def _arrays(
    problem: Any,
    sizes: Sizes,
    leading: Sequence[int | None],
    stacks: _Stacks = _FLAT,
    between: Sequence[int | None] = (None, None, None),
) -> dict[str, Random]:
    (m, n, k), arrays = sizes, {}
    shapes = (m, k), (-(-k // 2) if problem.dtype[1] == "i4" else k, n), (m, n)
    for idx, name in enumerate(("a", "b", "out")):
        is_row_major, dtype = problem.layout[idx] == "R", problem.dtype[idx]
        lines, length = shapes[idx] if is_row_major else shapes[idx][::-1]
        stride = length if (given := leading[idx]) is None else given
        strides: tuple[int, ...] = (stride, 1) if is_row_major else (1, stride)
        if stacks[idx]:
            strides = (lines * stride if (given := between[idx]) is None else given, *strides)
        shape = *stacks[idx], *shapes[idx]
        packed = dtype == "i4"
        arrays[name] = (
            Random(shape, "i8", strides, -128, 128) if packed else Random(shape, dtype, strides)
        )

    for name in problem.options & {"multiply", "c", "add", "post_multiply", "post_add", "bias"}:
        arrays[name] = Random((n,) if name == "bias" else (*stacks[2], m, n), problem.dtype[2])
    # Offsets that cut K leave no room for blocks along it.
    in_blocks, cuts_k = problem.block_scales, bool(stacks[2] and not stacks[0])
    depth = -(-k // SCALE_BLOCK) if in_blocks and not cuts_k else 1
    scales = {
        "scale_a": (*stacks[0], m, depth),
        "scale_b": (*stacks[1], depth, -(-n // SCALE_BLOCK) if in_blocks else n),
    }
    dtype = problem.dtype[2] if problem.dtype[2] in ("f64", "c64", "c128") else "f32"
    for name in problem.options & scales.keys():
        arrays[name] = Random(scales[name], dtype, low=0.5)
    return dict(sorted(arrays.items()))
