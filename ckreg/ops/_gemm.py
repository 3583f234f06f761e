"""Fields and arithmetic that the GEMM problems share."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from ckreg import dtypes, layouts
from ckreg.operation import Problem

Size = Annotated[int, Field(ge=0, lt=2**31)]
Stride = Annotated[int, Field(gt=-(2**48), lt=2**48)]
Layout = Annotated[str, BeforeValidator(layouts.parse)]
DTypes = Annotated[dtypes.Triple, BeforeValidator(dtypes.parse_triple)]


class GemmProblem(Problem):
    """Arrays are taken to start on 16 bytes, as every allocator's do."""

    dtype: DTypes
    layout: Layout = "RCR"

    def _itemsizes(self) -> list[int]:
        return [dtypes.DTYPES[name].numpy.itemsize for name in self.dtype]

    def _strides(self, m: int, n: int, k: int, *leading: int | None) -> list[int]:
        """The row and column strides of A, B and C. A leading stride of None means packed."""
        strides = []
        shapes = (m, k), (k, n), (m, n)
        for letter, (rows, cols), stride in zip(self.layout, shapes, leading, strict=True):
            if letter == "R":
                strides += [cols if stride is None else stride, 1]
            else:
                strides += [1, rows if stride is None else stride]
        return strides


def product(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
    return a.astype(np.float64) @ b.astype(np.float64)
