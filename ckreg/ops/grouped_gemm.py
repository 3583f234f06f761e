"""grouped_gemm: a list of products, each with its own sizes and strides."""

from collections.abc import Iterable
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


class GroupedGemm(GemmProblem):
    """Each list has an entry a group. Strides are leading strides in elements, packed if absent."""

    m: tuple[Size, ...]
    n: tuple[Size, ...]
    k: tuple[Size, ...]
    stride_a: tuple[Stride, ...] | None = None
    stride_b: tuple[Stride, ...] | None = None
    stride_c: tuple[Stride, ...] | None = None

    @model_validator(mode="after")
    def _one_entry_a_group(self) -> Self:
        for name in ("n", "k", "stride_a", "stride_b", "stride_c"):
            values = getattr(self, name)
            if values is not None and len(values) != len(self.m):
                raise ValueError(f"{name} has {len(values)} entries, but m has {len(self.m)}")
        return self

    def signature(self) -> Signature:
        leading = [s or [None] * len(self.m) for s in (self.stride_a, self.stride_b, self.stride_c)]
        groups = [
            ((m, n, k), self._strides(m, n, k, *strides))
            for m, n, k, *strides in zip(self.m, self.n, self.k, *leading, strict=True)
        ]
        shape = native.module().shape_of_list(groups, self._itemsizes())
        return Signature.from_native(OPERATION.name, self.dtype, shape)


def reference(a: Iterable[NDArray[Any]], b: Iterable[NDArray[Any]]) -> list[NDArray[np.float64]]:
    return [product(left, right) for left, right in zip(a, b, strict=True)]


def grouped_gemm(
    a: Iterable[Array],
    b: Iterable[Array],
    *,
    out: Iterable[Array] | None = None,
    out_dtype: object = None,
    instance: Instance[Any] | str | None = None,
) -> list[Array]:
    """Returns [a[i] @ b[i] for each i], where a[i] is [M, K] and b[i] is [K, N].

    The arrays decide the device, dtypes and layouts. `out` receives the results and must not
    overlap the inputs. `instance` overrides the factory's choice.
    """
    results: list[Array] = dispatch.dispatcher().grouped_gemm(a, b, out, out_dtype, instance)
    return results


OPERATION = Operation("grouped_gemm", GroupedGemm, reference)
