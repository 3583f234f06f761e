"""gemm: one product, with an epilogue."""

from typing import Any, ClassVar, Unpack

from ckreg import dispatch
from ckreg.operation import Operation
from ckreg.ops._gemm import Array, GemmOptions, OneStride, Size, cases, example
from ckreg.ops._reference import Part, Values
from ckreg.signature import Signature


class Gemm(OneStride):
    op: ClassVar[str] = "gemm"

    m: Size
    n: Size
    k: Size

    def signature(self) -> Signature:
        return self._signature(self.op, [((self.m, self.n, self.k), self._leading)], "batch")


def reference(a: Values, b: Values, **options: Any) -> Values:
    return Part(a, b, options).result()


def gemm(a: Array, b: Array, **options: Unpack[GemmOptions]) -> Array:
    """Returns a @ b, where a is [M, K] and b is [K, N]. See GemmOptions for the epilogue."""
    result: Array = dispatch.dispatcher().gemm(a, b, options)
    return result


OPERATION = Operation(Gemm.op, Gemm, reference, cases, example)
