"""Runs a grouped GEMM on guarded arrays and checks all that it did."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ckreg
from ckreg import dtypes
from ckreg.instance import Instance
from ckreg.testing.buffers import ALIGNED, HOST, ODD, PACKED, Guarded, Memory, Spacing
from ckreg.testing.compare import assert_product

Sizes = tuple[int, int, int]  # M, N, K


@dataclass
class Trial:
    """How the arrays of a call are made. Each method returns the checked result."""

    dtype: object
    layout: str = "RCR"
    spacing: Spacing = PACKED
    memory: Memory = HOST
    instance: Instance[Any] | None = None
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def _random(self, shape: Sequence[int]) -> NDArray[np.float32]:
        """None is subnormal in f16, since gfx90a's matrix cores read those as zero."""
        values = self.rng.standard_normal(shape, np.float32)
        return values + np.copysign(np.float32(2**-14), values)

    def matrix(self, operand: int, *shape: int, leading: int | None = None) -> Guarded:
        """Operands 0 and 1 are random, and 2, the output, is poisoned."""
        spacing = self.spacing if leading is None else Spacing(multiple=leading)
        strides = spacing.strides(shape, self.layout[operand])
        values = self._random(shape) if operand < 2 else None
        dtype = dtypes.parse_triple(self.dtype)[operand]
        return Guarded(self.memory, shape, strides, spacing.shift, dtype, values)

    def grouped_gemm(
        self, groups: Sequence[Sizes], leading: Sequence[Sizes] | None = None
    ) -> list[NDArray[Any]]:
        """`leading` may give each group's strides of A, B and C."""
        arrays = [
            (
                self.matrix(0, m, k, leading=strides[0]),
                self.matrix(1, k, n, leading=strides[1]),
                self.matrix(2, m, n, leading=strides[2]),
            )
            for (m, n, k), strides in zip(
                groups, leading or itertools.repeat((None,) * 3), strict=False
            )
        ]
        a, b, out = ([group[operand].array for group in arrays] for operand in range(3))
        ckreg.grouped_gemm(a, b, out=out, instance=self.instance)
        results = [c.output() for _, _, c in arrays]
        for idx, (left, right, _) in enumerate(arrays):
            assert_product(left.input(), right.input(), results[idx], f"group {idx}")
        return results

    def grouped_gemm_fixed_nk(self, rows: int, ends: Sequence[int], n: int, k: int) -> NDArray[Any]:
        """Bad `ends` are expected to be clamped."""
        a, b, c = self.matrix(0, rows, k), self.matrix(1, len(ends), k, n), self.matrix(2, rows, n)
        offsets = Guarded(self.memory, [len(ends)], [self.spacing.step], 0, "i32", np.array(ends))
        ckreg.grouped_gemm_fixed_nk(
            a.array, b.array, offsets.array, out=c.array, instance=self.instance
        )
        left, right, result = a.input(), b.input(), c.output()
        bounds = [0, *np.maximum.accumulate(offsets.input().clip(0, rows))]
        for idx, (start, end) in enumerate(itertools.pairwise(bounds)):
            assert_product(left[start:end], right[idx], result[start:end], f"group {idx}")
        if not (result[bounds[-1] :] == 0).all():
            raise AssertionError("the rows past the last offset are not zero")
        return result


def check_tile_edges(instance: Instance[Any], memory: Memory = HOST) -> None:
    """Runs sizes at, below and above an instance's block, and empty ones, aligned and not."""
    m, n, k = (instance.params[f"block_{axis}"] for axis in "mnk")
    deep = (instance.params.get("stages", 1) + 3) * k  # reaches the steady part of a pipeline
    for spacing, free_letter in (ALIGNED, "R"), (ODD, "C"):
        layout = instance.layout.replace("*", free_letter)
        trial = Trial(instance.dtype, layout, spacing, memory, instance)
        try:
            if instance.op == "grouped_gemm":
                edges = [
                    (m - 1, n + 1, k - 1),
                    (m, n, deep),
                    (m + 1, n - 1, k + 1),
                    (8, 8, deep + 3),
                ]
                trial.grouped_gemm([*edges, (0, 3, 5), (3, 0, 5), (2, 3, 0), (1, 1, 1), (3, 4, k)])
            else:
                ends = list(itertools.accumulate((m - 1, 0, m, m + 1, 1)))
                sizes = [(n, deep), (n - 1, k + 1)] if spacing is ALIGNED else [(n + 1, k - 1)]
                for cols, depth in sizes:
                    trial.grouped_gemm_fixed_nk(ends[-1] + 2, ends, cols, depth)
        except ckreg.NoInstanceError:
            if spacing is ALIGNED:
                raise
