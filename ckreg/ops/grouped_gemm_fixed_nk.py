"""grouped_gemm_fixed_nk: runs of rows of one matrix, each times its own weights."""

from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from ckreg import dispatch, native
from ckreg.instance import Instance
from ckreg.operation import Operation
from ckreg.ops._gemm import GemmProblem, Size, Stride, product
from ckreg.signature import Signature

Array = TypeVar("Array")


class GroupedGemmFixedNK(GemmProblem):
    """`m` has the rows of each group. Strides are leading strides in elements, packed if absent.

    A real call keeps the rows on the device, so only their count and sum affect the choice.
    """

    m: tuple[Size, ...]
    n: Size
    k: Size
    stride_a: Stride | None = None
    stride_b: Stride | None = None
    stride_c: Stride | None = None

    @model_validator(mode="after")
    def _rows_fit(self) -> Self:
        if sum(self.m) >= 2**31:
            raise ValueError(f"m adds up to {sum(self.m)} rows, and the limit is 2**31 - 1")
        return self

    def signature(self) -> Signature:
        sizes = sum(self.m), self.n, self.k
        strides = self._strides(*sizes, self.stride_a, self.stride_b, self.stride_c)
        b_group_stride = max(abs(strides[2]) * self.k, abs(strides[3]) * self.n)
        shape = native.module().shape_of_rows(
            (sizes, strides), len(self.m), b_group_stride % 16, self._itemsizes()
        )
        return Signature.from_native(OPERATION.name, self.dtype, shape)


def reference(a: NDArray[Any], b: NDArray[Any], offsets: NDArray[Any]) -> NDArray[np.float64]:
    c = np.zeros((a.shape[0], b.shape[2]))
    start = 0
    for weights, end in zip(b, offsets, strict=True):
        if end > start:
            c[start:end] = product(a[start:end], weights)
            start = end
    return c


def grouped_gemm_fixed_nk(
    a: Array,
    b: Array,
    offsets: Array,
    *,
    out: Array | None = None,
    out_dtype: object = None,
    instance: Instance[Any] | str | None = None,
) -> Array:
    """Returns c, with c[offsets[g - 1] : offsets[g]] = a[offsets[g - 1] : offsets[g]] @ b[g].

    a is [M, K], b is [G, K, N], and offsets holds the G group ends as int32, on the same device.
    Rows past the last offset are zero. On the CPU, offsets that fall or pass M raise. On a GPU the
    host never reads them: each is clamped between the one before it and M.
    """
    result: Array = dispatch.dispatcher().grouped_gemm_fixed_nk(
        a, b, offsets, out, out_dtype, instance
    )
    return result


OPERATION = Operation("grouped_gemm_fixed_nk", GroupedGemmFixedNK, reference)
